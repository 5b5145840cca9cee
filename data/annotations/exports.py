"""Labelled images as data sets for other tools."""

import math
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from partgraph.core.arrays import Array, Box
from partgraph.core.errors import InputError
from partgraph.core.picture import Picture
from partgraph.data.annotations.labelme import write_labelme
from partgraph.data.annotations.labels import Category, LabelledImage, Labels, keypoints
from partgraph.data.annotations.voc import write_class_list, write_image_set, write_voc
from partgraph.data.annotations.yolo import write_description, write_yolo
from partgraph.data.annotations.yolo_sets import label_path
from partgraph.data.files.names import printable, stem
from partgraph.data.inputs.images import decode_image, encode_jpeg, image_size, is_plain
from partgraph.data.inputs.video import write_video
from partgraph.data.report.drawing import draw_detections
from partgraph.data.store.outputs import EXPORT_MARKER

QUALITY = 95
"""Of the JPEG files written for crops, frames, and images that other tools would misread."""

MAX_FOLDER_NAME = 60
"""Characters of a class's name in its folder's: at 4 bytes each, within any system's limit."""

_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)

Original = bytes | Picture | None
"""An image's file, or a video's frame at full size, or None when only labels are wanted."""


def with_parts(labels: Labels) -> Labels:
    """The same labels, with the mined parts as further named points."""
    images = [
        replace(
            image,
            detections=tuple(
                replace(one, points=keypoints(one), parts=np.zeros((0, 3)))
                for one in image.detections
            ),
        )
        for image in labels.images
    ]
    categories = (Category(one.name, tuple(one.keypoint_names)) for one in labels.categories)
    return Labels(images, tuple(categories))


class DataSets:
    """Writes `yolo`, `yolo-pose`, `labelme`, `voc` and `crops` folders, one image at a time."""

    FORMATS = ("yolo", "yolo-pose", "labelme", "voc", "crops")

    def __init__(
        self, folder: Path, labels: Labels, formats: Collection[str], copies: bool = True
    ) -> None:
        """`copies` says whether the data sets hold their images."""
        self._folder, self._labels, self._formats, self._copies = folder, labels, formats, copies
        self._images = {image.name: image for image in labels.images}
        has_points = any(category.point_names for category in labels.categories)
        self._poses = labels if has_points or "yolo-pose" not in formats else with_parts(labels)
        self._posed_images = {image.name: image for image in self._poses.images}
        self._crop_folders = _crop_folders(labels)
        self._stems = _distinct_stems(self._images)
        for name in formats:
            self._write(f"{name}/{EXPORT_MARKER}", b"")
        if "yolo" in formats:
            self._write("yolo/data.yaml", write_description(labels, pose=False))
        if "yolo-pose" in formats:
            self._write("yolo-pose/data.yaml", write_description(self._poses, pose=True))
        if "voc" in formats:
            file, classes = write_class_list(list(labels.class_index))
            self._write(f"voc/{file}", classes)
            self._write("voc/ImageSets/Main/trainval.txt", write_image_set([*self._stems.values()]))

    def add(self, name: str, original: Original) -> None:
        """Write the labels of one image and, if it is given, the image and its crops."""
        image, base = self._images[name], self._stems[name]
        if original is not None:
            _check_size(image, original)
        if original is not None and "crops" in self._formats and image.detections:
            pixels = _pixels(original, name)
            for number, detection in enumerate(image.detections, 1):
                crop = encode_jpeg(_crop(pixels, detection.box), QUALITY)
                self._write(f"{self._crop_folders[detection.category]}/{base}_{number}.jpg", crop)
        if set(self._formats) == {"crops"}:
            return
        file, content = (
            _portable(original, name, base) if original and self._copies else (name, None)
        )
        for kind, labelled in (("yolo", image), ("yolo-pose", self._posed_images[name])):
            if kind in self._formats:
                self._write(f"{kind}/images/train/{file}", content)
                lines = write_yolo(labelled, self._poses, pose=kind == "yolo-pose")
                self._write(label_path(f"{kind}/images/train/{base}"), lines)
        if "labelme" in self._formats:
            shapes = write_labelme(image, posixpath.basename(file), self._labels)
            self._write(f"labelme/{file}", content)
            self._write(f"labelme/{base}.json", shapes)
        if "voc" in self._formats:
            self._write(f"voc/JPEGImages/{file}", content)
            self._write(f"voc/Annotations/{base}.xml", write_voc(image, file))

    def _write(self, name: str, content: bytes | None) -> None:
        if content is not None:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            with open(self._folder / name, "xb") as file:  # No image takes another's labels.
                file.write(content)


def _distinct_stems(names: Collection[str]) -> dict[str, str]:
    """Each name without its suffix, unless that leaves two alike, as with a.jpg and a.png."""
    for name in names:
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(f"The image {printable(name)} lies outside the input folder.")
    uses = Counter(key.casefold() for name in names for key in {name, stem(name)})
    return {name: stem(name) if uses[stem(name).casefold()] == 1 else name for name in names}


def _crop_folders(labels: Labels) -> dict[str, str]:
    """Each class's folder. Names are the user's text, so they are made safe on every system."""
    if len(labels.categories) == 1:
        return {labels.categories[0].name: "crops"}
    folders, taken = {}, set()
    for number, category in enumerate(labels.categories, 1):
        name = unicodedata.normalize("NFC", printable(category.name))[:MAX_FOLDER_NAME]
        name = _UNSAFE.sub("_", name)
        if not name or _DEVICE.match(name):
            name = f"_{name}"
        while name.casefold() in taken:
            name = f"{name}_{number}"
        taken.add(name.casefold())
        folders[category.name] = f"crops/{name}"
    return folders


def _check_size(image: LabelledImage, original: bytes | Picture) -> None:
    size = original.size if isinstance(original, Picture) else image_size(original, image.name)
    if size != image.size:
        raise changed(image.name)


def changed(name: str) -> InputError:
    """The error for an input that is no longer what was labelled."""
    return InputError(
        f"{printable(name)} has changed since it was labelled. Run the job again first."
    )


def _pixels(original: bytes | Picture, name: str) -> Array:
    return (
        original if isinstance(original, Picture) else decode_image(original, name, None)
    ).pixels


def _portable(original: bytes | Picture, name: str, base: str) -> tuple[str, bytes]:
    """The name and content of a file on which any tool puts the labels in the right place."""
    if isinstance(original, bytes) and is_plain(original, name):
        return base + posixpath.splitext(name)[1], original
    return f"{base}.jpg", encode_jpeg(_pixels(original, name), QUALITY)


def _crop(pixels: Array, box: Box) -> Array:
    x, y, width, height = box
    left = min(max(0, math.floor(x)), pixels.shape[1] - 1)
    top = min(max(0, math.floor(y)), pixels.shape[0] - 1)
    right, bottom = max(left + 1, math.ceil(x + width)), max(top + 1, math.ceil(y + height))
    return pixels[top:bottom, left:right]


def write_overlay(file: IO[bytes], labels: Labels, frames: Iterable[tuple[str, Picture]]) -> None:
    """An MP4 video of these frames, at their own times, with the detections drawn on them."""
    images = {image.name: image for image in labels.images}

    def drawn(name: str, picture: Picture) -> tuple[float, Array]:
        drawing = draw_detections(picture, images[name].detections, labels.categories)
        return images[name].time or 0, np.asarray(drawing)

    write_video(file, (drawn(*frame) for frame in frames))

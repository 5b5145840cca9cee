"""Labelled images as data sets for other tools."""

import math
import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from partgraph.core.arrays import Array, Box
from partgraph.core.errors import InputError
from partgraph.core.picture import Picture
from partgraph.data.annotations.deeplabcut import SCORER, DeepLabCutWriter, labelled_folders
from partgraph.data.annotations.entries import write_coco_part
from partgraph.data.annotations.labelme import write_labelme
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.png import write_class_names, write_masks
from partgraph.data.annotations.poses import with_parts
from partgraph.data.annotations.voc import write_class_list, write_image_set, write_voc
from partgraph.data.annotations.yolo import YoloWriter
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


class DataSets:
    """Writes a folder for each format: `add` each image, from any thread, and then `finish`."""

    FORMATS = (*YoloWriter.FORMATS, "coco", "png", "voc", "labelme", "deeplabcut", "crops")
    SPLIT = frozenset({*YoloWriter.FORMATS, "coco", "png", "voc"})
    NEED_MASKS = ("yolo-seg", "yolo-obb", "png")
    NEED_POINTS = ("yolo-pose", "deeplabcut")

    def __init__(
        self,
        folder: Path,
        labels: Labels,
        formats: Collection[str],
        copies: bool = True,
        val: Collection[str] = frozenset(),
        document: Mapping[str, Any] | None = None,
    ) -> None:
        """Nothing is written yet.

        Args:
            copies: Whether the data sets hold their images.
            val: The names of the validation images.
            document: The COCO file that the labels are from, for `coco`.
        """
        self._folder, self._labels, self._formats = os.fspath(folder), labels, formats
        self._copies, self._val, self._document = copies, val, document or {}
        self._images = {image.name: image for image in labels.images}
        unnamed = not any(category.point_names for category in labels.categories)
        self._poses = with_parts(labels) if unnamed and {*formats} & {*self.NEED_POINTS} else labels
        self._posed_images = {image.name: image for image in self._poses.images}
        self._yolo = {name: YoloWriter(name, self._poses) for name in YoloWriter.FORMATS}
        self._crop_folders = _crop_folders(labels)
        self._stems = _distinct_stems(self._images)
        top = "video" if labels.kind == "frame" else "images"
        self._projects = labelled_folders(self._images if "deeplabcut" in formats else (), top)
        self._files: dict[str, str] = {}
        self._made: set[str] = set()

    def add(self, name: str, original: Original, verified: bool = False) -> None:
        """Write the labels of one image and, if it is given, the image and its crops.

        Args:
            verified: Whether the image is known to be the one that was labelled.
        """
        image, posed, base = self._images[name], self._posed_images[name], self._stems[name]
        if original is not None and not verified:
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
        side = "val" if name in self._val else "train"
        for kind in self._formats:
            if kind in self.SPLIT and kind != "voc":
                self._write(f"{kind}/images/{side}/{file}", content)
            if kind in self._yolo:
                lines = self._yolo[kind].labels(posed)
                self._write(label_path(f"{kind}/images/{side}/{base}"), lines)
        if "png" in self._formats:
            classes, objects = write_masks(image, self._labels)
            self._write(f"png/masks/{side}/{base}.png", classes)
            self._write(f"png/instances/{side}/{base}.png", objects)
        if "labelme" in self._formats:
            shapes = write_labelme(image, posixpath.basename(file), self._labels)
            self._write(f"labelme/{file}", content)
            self._write(f"labelme/{base}.json", shapes)
        if "voc" in self._formats:
            self._write(f"voc/JPEGImages/{file}", content)
            self._write(f"voc/Annotations/{base}.xml", write_voc(image, file))
        if "deeplabcut" in self._formats:
            self._write(f"deeplabcut/{self._in_project(file)}", content)
        self._files[name] = file

    def finish(self) -> None:
        """Write the files that describe and list the images that were added."""
        files = {name: self._files[name] for name in self._images if name in self._files}
        val = {name: file for name, file in files.items() if name in self._val}
        train = {name: file for name, file in files.items() if name not in val}
        sides = {"train": train, "val": val} if val else {"train": train}
        for kind in self._formats:
            self._write(f"{kind}/{EXPORT_MARKER}", b"")
            if kind in self._yolo:
                self._write(f"{kind}/data.yaml", self._yolo[kind].description(bool(val)))
        for side, own in sides.items():
            if "coco" in self._formats:
                part = write_coco_part(self._document, self._labels, own)
                self._write(f"coco/annotations/instances_{side}.json", part)
            if "voc" in self._formats:
                listed = write_image_set([self._stems[name] for name in own])
                self._write(f"voc/ImageSets/Main/{side if val else 'trainval'}.txt", listed)
        if "voc" in self._formats:
            file, classes = write_class_list(list(self._labels.class_index))
            self._write(f"voc/{file}", classes)
        if "png" in self._formats:
            self._write("png/classes.txt", write_class_names(self._labels))
        if "deeplabcut" in self._formats:
            self._finish_project(files)

    def _in_project(self, file: str) -> str:
        folder, name = posixpath.split(file)
        return f"labeled-data/{self._projects[folder]}/{name}"

    def _finish_project(self, files: Mapping[str, str]) -> None:
        writer = DeepLabCutWriter(self._poses)
        folders: dict[str, dict[str, LabelledImage]] = {}
        for name, file in files.items():
            path = self._in_project(file)
            folders.setdefault(posixpath.dirname(path), {})[path] = self._posed_images[name]
        for folder, images in folders.items():
            self._write(f"deeplabcut/{folder}/CollectedData_{SCORER}.csv", writer.labelled(images))
        self._write("deeplabcut/predictions.csv", writer.predicted(self._poses.images))

    def _write(self, name: str, content: bytes | None) -> None:
        if content is None:
            return
        path = f"{self._folder}/{name}"
        if (folder := posixpath.dirname(path)) not in self._made:
            os.makedirs(folder, exist_ok=True)
            self._made.add(folder)
        with open(path, "xb") as file:  # No image takes another's labels.
            file.write(content)


def _distinct_stems(names: Collection[str]) -> dict[str, str]:
    """Each name without its suffix, unless that leaves two alike, as with a.jpg and a.png."""
    for name in names:
        if (path := Path(name)).anchor or ".." in path.parts:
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

"""Pascal VOC files: one XML file of boxes for each image. Corners count from 1, inclusive."""

import json
import posixpath
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Box
from partgraph.core.boxes import centre, extent
from partgraph.data.annotations.labels import LabelledImage
from partgraph.data.annotations.marked import (
    ImageAnnotations,
    faults_in,
    marked_object,
    named_points,
)
from partgraph.data.annotations.shapes import turned_box
from partgraph.data.files.names import base_name, printable, stem
from partgraph.data.files.text import to_number

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_POINTS = ("point", "keypoints")
"""Tags that VOC's variants add to an object, each in a way of its own."""


def voc_annotations(root: Element, name: str) -> ImageAnnotations:
    """A parsed VOC file. The middle of each of an object's `part`s is a named point."""
    with faults_in(name, "size", "VOC"):
        width, height = (to_number(_text(root, f"size/{key}") or 0) for key in ("width", "height"))
    # CVAT and Label Studio sign their files, and count from 0.
    by_cvat = _text(root, "source/annotation") == _text(root, "source/image") == "Unknown"
    origin = 0 if by_cvat or _text(root, "owner/name") == "Label Studio" else 1
    objects, left_out = [], []
    for number, element in enumerate(root.iterfind("object"), 1):
        with faults_in(name, f"object {number}", "VOC"):
            if _text(element, "deleted") != "1":  # LabelMe's own XML keeps what was erased.
                objects.append(_object(element, origin, (width, height)))
                left_out += [f"an object's <{one.tag}>" for one in element if one.tag in _POINTS]
    file = _text(root, "filename").replace("\\", "/")
    folder = "" if by_cvat else _text(root, "folder")  # CVAT's is the start of the file's name.
    hints = tuple(filter(None, (_text(root, "path"), folder and f"{folder}/{file}")))
    above = posixpath.dirname(posixpath.dirname(name))
    if by_cvat and _text(root, "segmented") == "1":
        left_out.append("a mask in SegmentationObject (CVAT's COCO export has those)")
    return ImageAnnotations(
        "Pascal VOC",
        name,
        tuple(filter(None, (file, base_name(file), stem(name)))),
        objects,
        (width, height),
        places=(*_places(name, file), *(posixpath.join(above, hint) for hint in hints)),
        hints=hints,
        left_out=left_out,
    )


def _places(name: str, file: str) -> tuple[str, ...]:
    """Tools pair by the XML file's own name, as `filename` stays behind when both are renamed."""
    root, found, below = name.replace("/annotations/", "/Annotations/").rpartition("/Annotations/")
    root = name[: len(root)]
    folders = [f"{root}/{images}" for images in ("JPEGImages", "images") if found]
    by_own_name = [stem(name), *(f"{folder}/{stem(below)}" for folder in folders)]
    by_filename = [f"{folder}/{file}" for folder in (posixpath.dirname(name), *folders) if file]
    own_stem, suffix = posixpath.splitext(base_name(file))
    suffix = suffix if suffix and own_stem == stem(base_name(name)) else ".*"
    return *(path + suffix for path in by_own_name), *by_filename


def _object(element: Element, origin: int, size: tuple[float, float]) -> Annotation:
    outline = [
        (to_number(_text(point, "x")), to_number(_text(point, "y")))
        for point in element.iterfind("polygon/pt")
    ]
    boxed = element.find("bndbox") is not None or not outline
    box = _box(element, origin) if boxed else extent(np.array(outline))
    rotation = _text(element, "attributes/attribute[name='rotation']/value")
    box = turned_box(box, to_number(rotation or 0), size)
    parts = element.findall("part")
    rows = np.array([(*centre(_box(part, origin)), 1) for part in parts])
    points = named_points(rows, [_text(part, "name") for part in parts])
    return marked_object(_text(element, "name") or "object", box, points)


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _box(element: Element, origin: int) -> Box:
    texts = [_text(element, f"bndbox/{corner}") for corner in _CORNERS]
    if not all(texts):
        raise ValueError(f"its bndbox has no {_CORNERS[texts.index('')]}")
    x0, y0, x1, y1 = map(to_number, texts)
    # Other tools count from 0 too, which shows only at the image's edge.
    left, top = max(0, min(x0, x1) - origin), max(0, min(y0, y1) - origin)
    return left, top, max(x0, x1) - left, max(y0, y1) - top


def write_class_list(classes: Sequence[str]) -> tuple[str, bytes]:
    """The name and content of the file from which CVAT and Datumaro take the classes.

    That is `labelmap.txt`, unless a name cannot be written in it.
    """
    names = list(dict.fromkeys(["background", *map(printable, classes)]))
    if any(":" in name or name.startswith("#") for name in names):
        return "dataset_meta.json", json.dumps({"labels": names}).encode()
    lines = ["# label:color_rgb:parts:actions", *(f"{name}:::" for name in names), ""]
    return "labelmap.txt", "\n".join(lines).encode()


def write_image_set(stems: Sequence[str]) -> bytes:
    """The list of a split's images. A line that starts with `#` would be a comment."""
    return "".join(f"{'./' * one.startswith('#')}{printable(one)}\n" for one in stems).encode()


def write_voc(image: LabelledImage, path: str) -> bytes:
    """The file for one image, whose `path` is within JPEGImages. Boxes are in whole pixels."""
    width, height = image.size
    root = Element("annotation")
    _add(root, folder="JPEGImages", filename=path)
    _add(SubElement(root, "size"), width=width, height=height, depth=3)
    _add(root, segmented=0)
    for detection in image.detections:
        x, y, w, h = detection.box
        cut = x <= 0 or y <= 0 or x + w >= width or y + h >= height
        element = SubElement(root, "object")
        _add(element, name=detection.category, pose="Unspecified", truncated=int(cut), difficult=0)
        left, top = min(width, max(1, round(x) + 1)), min(height, max(1, round(y) + 1))
        right, bottom = min(width, max(left, round(x + w))), min(height, max(top, round(y + h)))
        _add(SubElement(element, "bndbox"), xmin=left, ymin=top, xmax=right, ymax=bottom)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8")) + b"\n"


def _add(parent: Element, **children: Any) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = printable(str(value))

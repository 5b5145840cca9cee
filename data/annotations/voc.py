"""Pascal VOC files: one XML file of boxes for each image. Corners count from 1, inclusive."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from partgraph.core.arrays import Box
from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.labels import LabelledImage
from partgraph.data.annotations.marked import ImageAnnotations, marked_object
from partgraph.data.files.names import base_name, printable, stem
from partgraph.data.files.text import to_number

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def voc_annotations(root: Element, name: str) -> ImageAnnotations:
    """A parsed VOC file. The middle of each of an object's `part`s is a named point."""
    objects = []
    place = "size"
    try:
        width, height = (to_number(_text(root, f"size/{key}") or 0) for key in ("width", "height"))
        for number, element in enumerate(root.iterfind("object"), 1):
            place = f"object {number}"
            parts = {_text(part, "name"): _box(part) for part in element.iterfind("part")}
            points = {label: (x + w / 2, y + h / 2) for label, (x, y, w, h) in parts.items()}
            objects.append(marked_object(_text(element, "name") or "object", _box(element), points))
    except ValueError as error:
        raise UnreadableFile(name, f"{place}: {error}") from None
    file = _text(root, "filename")
    paths = (
        _text(root, "path"),
        f"{_text(root, 'folder')}/{file}",
        file,
        base_name(file),
        stem(name),
    )
    return ImageAnnotations("Pascal VOC", name, paths, objects, (width, height))


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _box(element: Element) -> Box:
    texts = [_text(element, f"bndbox/{corner}") for corner in _CORNERS]
    if not all(texts):
        raise ValueError(f"its bndbox has no {_CORNERS[texts.index('')]}")
    x0, y0, x1, y1 = map(to_number, texts)
    # Some tools count from 0, which shows only at the image's edge.
    left, top = max(0, min(x0, x1) - 1), max(0, min(y0, y1) - 1)
    return left, top, max(x0, x1) - left, max(y0, y1) - top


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

"""LabelMe files: one JSON file of shapes for each image."""

import json
import posixpath
from dataclasses import dataclass
from typing import Any

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.boxes import extent
from partgraph.core.errors import UnreadableFile
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.marked import ImageAnnotations, marked_object, named_points
from partgraph.data.files.names import base_name, stem
from partgraph.data.files.text import to_number

_KINDS = {"point", "points", "rectangle", "polygon", "circle", "line", "linestrip", "mask"}
_KINDS |= {"rotation", "oriented_rectangle"}


@dataclass(frozen=True)
class _Shape:
    label: str
    group: str | None
    corners: Array


def labelme_annotations(document: dict[str, Any], name: str) -> ImageAnnotations:
    """A parsed LabelMe file. Any shape but a point gives its extent as a box.

    A point belongs to the box of its group, or else to the nearest box.
    """
    outlines: list[_Shape] = []
    points: list[_Shape] = []
    place = "shapes"
    try:
        for number, entry in enumerate(document["shapes"], 1):
            place = f"shape {number}"
            kind = str(entry.get("shape_type") or "polygon").strip().lower()
            corners = np.array([(to_number(x), to_number(y)) for x, y in entry["points"]])
            if kind not in _KINDS:
                raise ValueError(f"the shape_type {kind!r} is unknown")
            if kind == "circle":
                radius = np.linalg.norm(corners[1] - corners[0])
                corners = np.array([corners[0] - radius, corners[0] + radius])
            group = None if entry.get("group_id") is None else str(entry["group_id"])
            label = str(entry.get("label") or "").strip()
            if kind in ("point", "points"):
                points += [_Shape(label, group, corner) for corner in corners]
            elif len(corners):
                outlines.append(_Shape(label or "object", group, corners))
        place = "the image's size"
        width, height = (to_number(document.get(key) or 0) for key in ("imageWidth", "imageHeight"))
    except (KeyError, TypeError, AttributeError, IndexError):
        raise UnreadableFile(name, f"{place} is not laid out as in LabelMe") from None
    except ValueError as error:
        raise UnreadableFile(name, f"{place}: {error}") from None
    path = str(document.get("imagePath") or base_name(stem(name)))
    beside = posixpath.join(posixpath.dirname(name), path.replace("\\", "/"))
    paths = beside, base_name(path), stem(name)
    return ImageAnnotations("LabelMe", name, paths, _objects(outlines, points), (width, height))


def _objects(outlines: list[_Shape], points: list[_Shape]) -> list[Annotation]:
    pieces: dict[Any, list[_Shape]] = {}
    for number, shape in enumerate(outlines):
        pieces.setdefault((shape.group or number, shape.label), []).append(shape)
    boxes = {key: extent(np.vstack([one.corners for one in same])) for key, same in pieces.items()}
    members: dict[Any, list[_Shape]] = {key: [] for key in boxes}
    for point in points:
        keys = [key for key in boxes if key[0] == point.group]
        keys = keys or [key for key in boxes if None in (point.group, pieces[key][0].group)]
        key = min(keys, key=lambda k: _remoteness(point.corners, boxes[k]), default=None)
        members.setdefault(key or (point.group, ""), []).append(point)
    objects = []
    for key, own in members.items():
        rows = np.array([(*point.corners, 1) for point in own])
        marks = named_points(rows, [point.label for point in own])
        objects.append(marked_object(key[1], boxes.get(key), marks))
    return objects


def _remoteness(point: Array, box: Box) -> tuple[float, float]:
    """The distance to the box, and then its area: of two round a point, the smaller has it."""
    nearest = np.clip(point, box[:2], np.add(box[:2], box[2:]))
    return float(np.linalg.norm(point - nearest)), box[2] * box[3]


def write_labelme(image: LabelledImage, path: str, labels: Labels) -> bytes:
    """The file for one image, which lies at `path` from it. Each object is one group."""
    shapes = []
    for group, detection in enumerate(image.detections, 1):
        x, y, width, height = detection.box
        corners, note = [(x, y), (x + width, y + height)], f"score {detection.score:.3f}"
        shapes.append(_shape(detection.category, "rectangle", corners, group, note))
        names = labels.category_of(detection).point_names
        for name, (x, y, flag) in zip(names, detection.points, strict=False):
            if flag:
                shapes.append(_shape(name, "point", [(x, y)], group, "hidden" * int(flag == 1)))
    document: dict[str, Any] = {
        "version": "5.5.0",
        "flags": {},
        "shapes": shapes,
        "imagePath": path,
        "imageData": None,
        "imageHeight": image.size[1],
        "imageWidth": image.size[0],
    }
    return json.dumps(document, indent=2).encode()


def _shape(label: str, kind: str, corners: Any, group: int, note: str) -> dict[str, Any]:
    return {
        "label": label,
        "points": np.round(corners, 2).tolist(),
        "group_id": group,
        "description": note,
        "shape_type": kind,
        "flags": {},
    }

"""LabelMe files: one JSON file of shapes for each image."""

import base64
import json
import posixpath
from typing import Any

import numpy as np

from partgraph.data.annotations.entries import point_scores
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.annotations.marked import ImageAnnotations, faults_in
from partgraph.data.annotations.masks import polygon_mask
from partgraph.data.annotations.shapes import Shape, join_shapes, painted_mask
from partgraph.data.files.names import base_name, stem
from partgraph.data.files.text import to_number
from partgraph.data.inputs.images import decode_mask

_KINDS = {"point", "points", "rectangle", "polygon", "circle", "line", "linestrip", "mask"}
_KINDS |= {"rotation", "oriented_rectangle"}


def labelme_annotations(document: dict[str, Any], name: str) -> ImageAnnotations:
    """A parsed LabelMe file. Any shape but a point gives its extent as a box."""
    outlines: list[Shape] = []
    points: list[Shape] = []
    with faults_in(name, "the file", "LabelMe"):
        entries = list(document["shapes"])
        width, height = (to_number(document.get(key) or 0) for key in ("imageWidth", "imageHeight"))
    for number, entry in enumerate(entries, 1):
        with faults_in(name, f"shape {number}", "LabelMe"):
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
                points += [Shape(label, group, corner) for corner in corners]
            elif len(corners):
                mask = polygon_mask([corners]) if kind == "polygon" else None
                if kind == "mask" and entry.get("mask"):
                    pixels = decode_mask(base64.b64decode(entry["mask"]), f"{name}, shape {number}")
                    mask = painted_mask(pixels, corners.min(axis=0), (width, height))
                outlines.append(Shape(label or "object", group, corners, mask))
    path = str(document.get("imagePath") or base_name(stem(name)))
    beside = posixpath.join(posixpath.dirname(name), path.replace("\\", "/"))
    return ImageAnnotations(
        "LabelMe",
        name,
        (beside, base_name(path), stem(name)),
        join_shapes(outlines, points),
        (width, height),
        places=(beside, stem(name) + (posixpath.splitext(path)[1] or ".*")),
    )


def write_labelme(image: LabelledImage, path: str, labels: Labels) -> bytes:
    """The file for one image, which lies at `path` from it. Each object is one group.

    One with a mask has no rectangle, which LabelMe's converters would add to the mask.
    """
    shapes = []
    for group, one in enumerate(image.detections, 1):
        x, y, width, height = one.box
        kind = "polygon" if one.mask else "rectangle"
        box = [(x, y), (x + width, y + height)]
        for corners in one.mask.outline() if one.mask else [box]:
            shape = _shape(one.category, kind, corners, group, f"score {one.score:.3f}")
            shapes.append(shape | {"flags": {"mirrored": True}} if one.mirrored else shape)
        points = labels.category_of(one).point_names, one.points.tolist(), point_scores(one)
        for name, (x, y, flag), score in zip(*points, strict=False):
            if flag:
                notes = ["hidden"] * (flag == 1) + ([] if score is None else [f"score {score:.3f}"])
                shapes.append(_shape(name, "point", [(x, y)], group, ", ".join(notes)))
    document: dict[str, Any] = {
        "version": "5.5.0",
        "flags": {},
        "shapes": shapes,
        "imagePath": path,
        "imageData": None,
        "imageHeight": image.size[1],
        "imageWidth": image.size[0],
    }
    return json.dumps(document).encode()


def _shape(label: str, kind: str, corners: Any, group: int, note: str) -> dict[str, Any]:
    return {
        "label": label,
        "points": np.round(corners, 6 if kind == "polygon" else 2).tolist(),
        "group_id": group,
        "description": note,
        "shape_type": kind,
        "flags": {},
    }

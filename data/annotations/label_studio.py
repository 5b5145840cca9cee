"""Label Studio: its own JSON and JSON-MIN, its way with points in COCO, and its file names."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.data.annotations.marked import ImageAnnotations, faults_in
from partgraph.data.annotations.masks import brush_box, polygon_mask
from partgraph.data.annotations.shapes import Shape, in_order, join_shapes, turned_box
from partgraph.data.files.names import IMAGE_SUFFIXES, base_name, has_suffix
from partgraph.data.files.text import to_number

FORMAT = "Label Studio"

UPLOAD_PREFIX = re.compile(r"(?:[0-9a-f]{8}(?:-|__))+(?=.)")
"""What is put before the name of a file that is uploaded, or fetched for an export."""

_POINTS_CATEGORY = "default"


def plain_name(path: str) -> str:
    """The path in the address under which an image was served."""
    return unquote(re.sub(r"^.*?[?&]d=([^&]*).*|\?.*", r"\1", path))


def upload_name(path: str) -> str:
    """What a file is called once it is uploaded, apart from the prefix."""
    return re.sub(r"[^-\w.]", "", base_name(path).strip().replace(" ", "_"))


def wrote_coco(document: dict[str, Any]) -> bool:
    """Whether a valid COCO file has its signature, or the category in which it keeps points."""
    info = document.get("info")
    return (isinstance(info, dict) and info.get("contributor") == FORMAT) or any(
        one.get("name") == one.get("supercategory") == _POINTS_CATEGORY and "part_count" not in one
        for one in document.get("categories") or ()
    )


def with_points_on_boxes(objects: Sequence[Annotation]) -> list[Annotation]:
    """Its COCO has all of an image's points as one object. Give each to the nearest box."""
    loose = [one for one in objects if one.category == _POINTS_CATEGORY and one.point_names]
    boxed = [one for one in objects if not (one.category == _POINTS_CATEGORY and one.point_names)]
    outlines = [
        Shape(one.category, None, np.array(boxes.corners(one.box)), one.mask)
        for one in boxed
        if one.box
    ]
    points = [
        Shape(label, None, place)
        for one in loose
        for label, place in zip(one.point_names, np.asarray(one.points), strict=True)
        if not np.isnan(place[0])
    ]
    if not points:
        return boxed
    return [in_order(one, loose[0].point_names) for one in join_shapes(outlines, points)]


def is_export(document: list[Any]) -> bool:
    """Whether these are tasks about images."""
    first = document[0] if document else None
    if not isinstance(first, dict):
        return False
    return bool(first.keys() & {"annotations", "annotation_id", "id"} and _image_paths(first))


def label_studio_annotations(tasks: list[Any], name: str) -> list[ImageAnnotations]:
    """A parsed export. Of several annotations of one task, the last counts."""
    said: dict[Any, ImageAnnotations] = {}
    for number, task in enumerate(tasks, 1):
        with faults_in(name, f"task {number}", FORMAT):
            for path, regions in _by_image(task):
                entry = _image(name, path, regions)
                if earlier := said.get(key := (str(task.get("id", number)), path)):
                    superseded = [*entry.left_out, "an earlier annotation of the same task"]
                    entry = earlier if entry.is_blank else replace(entry, left_out=superseded)
                if not entry.is_blank:
                    said[key] = entry
    return list(said.values())


def _image_paths(task: dict[str, Any]) -> dict[str, str]:
    data = task["data"] if isinstance(task.get("data"), dict) else task
    return {
        key: value
        for key, value in data.items()
        if isinstance(value, str) and has_suffix(base_name(plain_name(value)), IMAGE_SUFFIXES)
    }


def _by_image(task: dict[str, Any]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each annotation's regions on each image. A task may show several, each under its name."""
    if not (paths := _image_paths(task)):
        raise ValueError("it names no image")
    first, *others = set(paths.values())
    usual = paths.get("image") if others else first
    for regions in _annotations(task):
        targets = {region.get("to_name") for region in regions}
        own = defaultdict(list)
        for region in regions:
            path = paths.get(region.get("to_name", ""), usual)
            if not path or (others and len(targets) > 1 and region.get("to_name") not in paths):
                raise ValueError(f"a mark could be on any of its images, {', '.join(paths)}")
            own[path].append(region)
        yield from own.items()


def _annotations(task: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """The regions of each annotation, each as one table of its values."""
    if not isinstance(task.get("data"), dict):  # JSON-MIN has them so, under the tools' names.
        listed = [one for value in task.values() if isinstance(value, list) for one in value]
        return [[one for one in listed if isinstance(one, dict)]]
    annotations = []
    for annotation in task.get("annotations") or task.get("completions") or []:
        regions: dict[Any, dict[str, Any]] = {}
        for number, result in enumerate(annotation.get("result") or []):
            # A shape and its label are two results with one id, if separate tools made them.
            regions.setdefault(result.get("id") or number, {}).update(
                result | result.get("value", {})
            )
        if not annotation.get("was_cancelled"):
            annotations.append([one for one in regions.values() if "value" in one])
    return annotations


def _image(file: str, path: str, regions: list[dict[str, Any]]) -> ImageAnnotations:
    outlines, points, left_out, size = [], [], [], None
    parents = {region.get("parentID") for region in regions} - {None}
    for region in regions:
        labels = [value for key, value in region.items() if key.endswith("labels") and value]
        label = str(labels[0][0]) if labels else ""
        if not region.keys() & {"x", "points", "rle"}:
            left_out.append(f"a result of type {region.get('type', 'unknown')}")
            continue
        size = to_number(region["original_width"]), to_number(region["original_height"])
        if region.keys() & {"height", "radiusX", "points", "rle"}:
            group = region["id"] if region.get("id") in parents else None
            corners = _outline(region, size)
            mask = polygon_mask([corners]) if "points" in region else None
            outlines.append(Shape(label, group, corners, mask))
        else:
            points.append(Shape(label, region.get("parentID"), _pixels(region, "x", "y", size)))
    objects = join_shapes(outlines, points)
    return ImageAnnotations(FORMAT, file, (path,), objects, size, left_out=left_out)


def _outline(region: dict[str, Any], size: tuple[float, float]) -> Array:
    if "points" in region:
        return np.array([_pixels(corner, 0, 1, size) for corner in region["points"]]).reshape(-1, 2)
    if "rle" in region:
        return np.array(boxes.corners(brush_box(region["rle"], int(size[0]))))
    middle, degrees = _pixels(region, "x", "y", size), to_number(region.get("rotation") or 0)
    if ellipse := "radiusX" in region:
        half = _pixels(region, "radiusX", "radiusY", size)
    else:  # A rectangle turns clockwise about the corner that x and y give.
        half = _pixels(region, "width", "height", size) / 2
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        middle += np.array([[cosine, -sine], [sine, cosine]]) @ half
    box = boxes.from_corners(middle - half, middle + half)
    return np.array(boxes.corners(turned_box(box, degrees, size, ellipse))).round(6)


def _pixels(values: Any, x: str | int, y: str | int, size: tuple[float, float]) -> Array:
    """Two of these values, which are percentages of the width and the height."""
    return np.array([to_number(values[x]), to_number(values[y])]) * size / 100

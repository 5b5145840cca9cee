"""CVAT's own XML, for images and for video: one file for a whole task."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.errors import UnreadableFile
from partgraph.core.mask import Mask
from partgraph.data.annotations.marked import NOT_PLACED, ImageAnnotations, faults_in, tidy
from partgraph.data.annotations.masks import polygon_mask
from partgraph.data.annotations.shapes import (
    Shape,
    in_order,
    join_shapes,
    painted_mask,
    turned_box,
    with_shapes,
)
from partgraph.data.files.text import to_number
from partgraph.data.inputs.decoders import MAX_PIXELS
from partgraph.data.inputs.video import frame_name

_CUBOID = [
    (f"x{corner}{face}", f"y{corner}{face}") for corner in ("tl", "bl", "tr", "br") for face in "12"
]
_USED = {"box", "ellipse", "mask", "cuboid", "polygon", "polyline", "points", "skeleton"}

Drawn = tuple[Element, dict[str, str]]
"""A shape, and its attributes together with those of its track."""


def cvat_annotations(root: Element, name: str) -> list[ImageAnnotations]:
    """A parsed file. A track has a shape on each of its frames, interpolated ones too."""
    declared: dict[str, list[str]] = defaultdict(list)
    for label in root.iterfind("meta//label[parent]"):
        declared[tidy(label.findtext("parent", ""))].append(tidy(label.findtext("name", "")))
    said = []
    for number, image in enumerate(root.iterfind("image"), 1):
        with faults_in(name, f"image {number}", "CVAT"):
            sides = image.get("width"), image.get("height")
            drawn = [(shape, shape.attrib) for shape in image]
            entry = _image(name, image.attrib["name"], sides, drawn, declared)
            folder = f"{name.rpartition('/')[0]}/images"
            folders = f"{folder}/{image.get('subset', 'default')}", folder
            said.append(replace(entry, places=tuple(f"{at}/{entry.paths[0]}" for at in folders)))
    if len({track.get("task_id") for track in root.iterfind("track")}) > 1:
        raise UnreadableFile(name, "it has tracks of several tasks; export one task on its own")
    frames: dict[int, list[Drawn]] = defaultdict(list)
    for number, track in enumerate(root.iterfind("track"), 1):
        with faults_in(name, f"track {number}", "CVAT"):
            for shape in track.iterfind("*[@frame]"):
                frames[int(shape.attrib["frame"])].append((shape, track.attrib | shape.attrib))
    size = "meta//original_size"
    sides = root.findtext(f"{size}/width"), root.findtext(f"{size}/height")
    for number, drawn in sorted(frames.items()):
        with faults_in(name, f"frame {number}", "CVAT"):
            said.append(_image(name, frame_name(number), sides, drawn, declared))
    return said


def _image(
    file: str,
    path: str,
    sides: tuple[str | None, str | None],
    drawn: Iterable[Drawn],
    declared: dict[str, list[str]],
) -> ImageAnnotations:
    size = to_number(sides[0] or 0), to_number(sides[1] or 0)
    outlines, points, figures, left_out = [], [], [], []
    for shape, facts in (one for one in drawn if one[1].get("outside") != "1"):
        label, group = facts.get("label", ""), facts.get("group_id")
        group = None if group == "0" else group
        if shape.tag not in _USED:
            left_out.append(f"the {shape.tag} '{label}'")
        elif shape.tag not in ("points", "skeleton"):
            mask = _mask(shape.tag, facts, size)
            outlines.append(Shape(label, group, _outline(shape.tag, facts, size), mask))
        elif shape.tag == "points" and len(corners := _pairs(facts)) == 1:
            points.append(Shape(label, group, corners[0]))
        else:
            figures.append((label, group, _figure(shape, group, declared.get(tidy(label), []))))
    boxed = {shape.group for shape in outlines} - {None}
    alone: list[Annotation] = []
    for label, group, own in figures:
        if group in boxed:
            points += own
        elif not all(np.isnan(point.corners[0]) for point in own):
            alone.append(with_shapes(label, None, own))
    joined = join_shapes(outlines, points)
    objects = [in_order(one, declared.get(one.category, ())) for one in (*joined, *alone)]
    return ImageAnnotations("CVAT", file, (path,), objects, size, left_out=left_out)


def _figure(shape: Element, group: str | None, declared: list[str]) -> list[Shape]:
    """The points of a skeleton in their declared order, or those of a set of points as drawn."""
    if shape.tag == "points":
        return [Shape("", group, corner) for corner in _pairs(shape.attrib)]
    places = dict.fromkeys(declared, np.array(NOT_PLACED))
    for point in shape.iterfind("points"):
        place = NOT_PLACED if point.get("outside") == "1" else _pairs(point.attrib)[0]
        places[tidy(point.attrib["label"])] = np.array(place)
    return [Shape(label, group, place) for label, place in places.items()]


def _outline(kind: str, facts: dict[str, str], size: tuple[float, float]) -> Array:
    def values(*keys: str) -> Array:
        return np.array([to_number(facts[key]) for key in keys])

    if "points" in facts:
        return _pairs(facts)
    if kind == "cuboid":
        return np.array([values(*keys) for keys in _CUBOID])
    if kind == "mask":
        box = boxes.of_row(values("left", "top", "width", "height"))
    elif kind == "ellipse":
        middle, radii = values("cx", "cy"), values("rx", "ry")
        box = boxes.from_corners(middle - radii, middle + radii)
    else:
        box = boxes.extent(values("xtl", "ytl", "xbr", "ybr").reshape(2, 2))
    rotation = to_number(facts.get("rotation", 0))
    return np.array(boxes.corners(turned_box(box, rotation, size, kind == "ellipse")))


def _mask(kind: str, facts: dict[str, str], size: tuple[float, float]) -> Mask | None:
    """A mask's runs go along the rows of its own box."""
    if kind != "mask" or not facts.get("rle"):
        return polygon_mask([_pairs(facts)]) if kind == "polygon" else None
    left, top, width, height = (
        int(to_number(facts[k])) for k in ("left", "top", "width", "height")
    )
    runs = [int(run) for run in facts["rle"].split(",")]
    if min(runs) < 0 or not sum(runs) <= width * height <= MAX_PIXELS:
        raise ValueError("the mask's rle does not fit its size")
    start = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    pixels = np.pad(start, (0, width * height - len(start))).reshape(height, width)
    return painted_mask(pixels, np.array([left, top]), size)


def _pairs(facts: dict[str, str]) -> Array:
    pairs = (pair.split(",") for pair in facts["points"].split(";"))
    return np.array([(to_number(x), to_number(y)) for x, y in pairs])

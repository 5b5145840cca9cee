"""Shapes that tools draw one by one, joined into objects; and objects as such shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.detected import Detection
from partgraph.core.mask import Mask
from partgraph.core.outlines import MaskWindow, bridged, fill, trace
from partgraph.data.annotations.marked import marked_object, named_points, with_points
from partgraph.data.annotations.masks import polygon_mask
from partgraph.data.inputs.decoders import MAX_PIXELS


@dataclass(frozen=True)
class Shape:
    """An outline with its class, or a point with its name.

    Attributes:
        group: What the shapes of one object share, if the user grouped them.
        corners: (k, 2) for an outline, and (2,) for a point, which is NaN if it is not placed.
        mask: What it covers, if it was drawn as a polygon or painted.
    """

    label: str
    group: str | None
    corners: Array
    mask: Mask | None = None


def join_shapes(outlines: Sequence[Shape], points: Sequence[Shape]) -> list[Annotation]:
    """A box round the outlines of each group and class, with their mask.

    A point belongs to the box of its group, or else to the nearest box. With no box to go to, the
    points of a group are an object that has no class.
    """
    pieces: dict[Any, list[Shape]] = {}
    for number, shape in enumerate(outlines):
        pieces.setdefault((shape.group or number, shape.label), []).append(shape)
    extents = {
        key: boxes.extent(np.vstack([s.corners for s in own])) for key, own in pieces.items()
    }
    members: dict[Any, list[Shape]] = {key: [] for key in extents}
    for point in points:
        keys = [key for key in extents if key[0] == point.group]
        keys = keys or [key for key in extents if point.group is None or isinstance(key[0], int)]
        key = min(keys, key=lambda k: remoteness(point.corners, extents[k]), default=None)
        members.setdefault(key or (point.group, ""), []).append(point)
    return [
        replace(with_shapes(key[1], extents.get(key), own), mask=_union(pieces.get(key, ())))
        for key, own in members.items()
    ]


def _union(shapes: Sequence[Shape]) -> Mask | None:
    masks = [shape.mask for shape in shapes if shape.mask]
    painted = [mask for mask in masks if mask.runs is not None]
    if not painted:
        return polygon_mask([polygon for mask in masks for polygon in mask.polygons])
    if len(masks) == 1:
        return masks[0]
    pixels = np.zeros(painted[0].size[::-1], bool)
    for mask in masks:
        replace(mask, size=painted[0].size).window().paint(pixels, True)
    return Mask.of(pixels)


def painted_mask(pixels: Array, corner: Array, size: tuple[float, float]) -> Mask | None:
    """Pixels that start at this corner, as far as they lie in the image, if its size is known."""
    (left, top), (width, height) = map(int, corner), map(int, size)
    if width * height > MAX_PIXELS:
        raise ValueError(f"its image is over the limit of {MAX_PIXELS:,} pixels")
    inside = pixels[max(0, -top) : max(0, height - top), max(0, -left) : max(0, width - left)]
    window = MaskWindow(inside, max(0, left), max(0, top))
    return Mask.of_window(window, (width, height)) if inside.any() else None


def with_shapes(category: str, box: Box | None, points: Sequence[Shape]) -> Annotation:
    """An object that has these points."""
    rows = np.array([(*point.corners, 1) for point in points])
    return marked_object(category, box, named_points(rows, [point.label for point in points]))


def in_order(one: Annotation, declared: Sequence[str]) -> Annotation:
    """The object with all the declared points, and then any others of its own."""
    return with_points(one, tuple(dict.fromkeys([*declared, *one.point_names])))


def remoteness(point: Array, box: Box) -> tuple[float, float]:
    """The distance to the box, and then its area: of two round a point, the smaller has it."""
    return float(np.linalg.norm(point - np.clip(point, *boxes.corners(box)))), boxes.area(box)


def turned_box(box: Box, degrees: float, size: tuple[float, float], ellipse: bool = False) -> Box:
    """The extent of a box, or of the ellipse in it, once that is turned about its centre.

    What the turn takes out of an image of this `size` is cut off. A side of 0 is not known.
    """
    if not degrees % 180:
        return box
    cosine, sine = (abs(wave(math.radians(degrees))) for wave in (math.cos, math.sin))
    spans = np.array([[cosine, sine], [sine, cosine]]) * box[2:]
    half = np.linalg.norm(spans, 2 if ellipse else 1, axis=1) / 2
    corners = boxes.centre(box) + np.array([-half, half])
    return boxes.extent(corners.clip(0, [side or np.inf for side in size]).round(6))


def mask_or_box(one: Detection, size: tuple[int, int]) -> Mask:
    """An object's mask in an image of this size, or else its box as one."""
    if one.mask:
        return one.mask
    (left, top), (right, bottom) = boxes.corners(one.box)
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)
    return Mask(size, polygons=(corners,))


def outline_of(one: Detection, size: tuple[int, int]) -> Array:
    """One polygon for all of an object, within its image."""
    mask = mask_or_box(one, size)
    pieces = mask.outline()
    if mask.polygons and (len(pieces) > 1 or (pieces[0] != pieces[0].clip(0, size)).any()):
        pieces = trace(fill(pieces, size)) or pieces  # They may overlap, or leave the image.
    return np.asarray(bridged(pieces).clip(0, size))

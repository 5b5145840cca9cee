"""Shapes that tools draw one by one, joined into objects: a box with its named points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.data.annotations.marked import marked_object, named_points, with_points


@dataclass(frozen=True)
class Shape:
    """An outline with its class, or a point with its name.

    Attributes:
        group: What the shapes of one object share, if the user grouped them.
        corners: (k, 2) for an outline, and (2,) for a point, which is NaN if it is not placed.
    """

    label: str
    group: str | None
    corners: Array


def join_shapes(outlines: Sequence[Shape], points: Sequence[Shape]) -> list[Annotation]:
    """A box round the outlines of each group and class.

    A point belongs to the box of its group, or else to the nearest box. With no box to go to, the
    points of a group are an object that has no class.
    """
    pieces: dict[Any, list[Array]] = {}
    for number, shape in enumerate(outlines):
        pieces.setdefault((shape.group or number, shape.label), []).append(shape.corners)
    extents = {key: boxes.extent(np.vstack(corners)) for key, corners in pieces.items()}
    members: dict[Any, list[Shape]] = {key: [] for key in extents}
    for point in points:
        keys = [key for key in extents if key[0] == point.group]
        keys = keys or [key for key in extents if point.group is None or isinstance(key[0], int)]
        key = min(keys, key=lambda k: remoteness(point.corners, extents[k]), default=None)
        members.setdefault(key or (point.group, ""), []).append(point)
    return [with_shapes(key[1], extents.get(key), own) for key, own in members.items()]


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

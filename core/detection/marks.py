"""The user's marks are final: they replace what the model found in their images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation, AnnotationSet
from partgraph.core.arrays import Array, Box
from partgraph.core.detected import VISIBLE, Detection
from partgraph.core.model import ClassModel, Model
from partgraph.core.pattern import DUMMY

SAME_OBJECT = 0.5
"""The overlap from which two boxes, such as a detection and a mark, are about the same thing."""


def with_marks(found: Sequence[Detection], marks: AnnotationSet, model: Model) -> list[Detection]:
    """One image's `marks` as drawn, and then the detections that they leave standing.

    A mark takes its parts from the detection on it, and its box too if it has only points.
    """
    classes = {one.name: one for one in model.classes}
    others = np.reshape([one.box for one in found], (-1, 4))
    names = np.array([one.category for one in found], str)
    labels, left = [], np.full(len(found), not marks.complete)
    for mark in (one for one in marks.objects if one.nodes is None):
        on_it = _on(mark, others)
        own = np.flatnonzero(on_it & (names == mark.category))
        labels.append(_label(mark, found[own[0]] if len(own) else None, classes.get(mark.category)))
        left &= boxes.overlaps(np.array([labels[-1].box]), others)[0] <= SAME_OBJECT
    for mark in marks.rejected:
        left &= ~(_on(mark, others) & ((names == mark.category) | (not mark.category)))
    if any(one.nodes is not None for one in marks.objects):  # Their match is their only label.
        left[:1] = True
    return labels + [one for one, kept in zip(found, left, strict=True) if kept]


def _on(mark: Annotation, others: Array) -> Array:
    """(n,) whether each box is on the marked object."""
    if mark.box is not None:
        return boxes.overlaps(np.array([mark.box]), others)[0] > SAME_OBJECT
    middle = np.nanmedian(mark.points, axis=0) if mark.points is not None else np.nan
    inside = (others[:, :2] <= middle) & (middle <= others[:, :2] + others[:, 2:])
    return np.asarray(inside.all(axis=1))


def _label(mark: Annotation, match: Detection | None, model: ClassModel | None) -> Detection:
    blank = unmatched(model or mark.category, (0, 0, 0, 0), 1.0)
    drawn = np.full((len(blank.points), 2), np.nan) if mark.points is None else mark.points
    placed = np.isfinite(drawn).all(axis=1)
    box = mark.box or (match.box if match else boxes.extent(drawn[placed], 1))
    points = np.column_stack([np.nan_to_num(drawn), VISIBLE * placed])
    return replace(
        match or blank, box=box, score=1.0, points=points, source="user", keypoint_scores=None
    )


def unmatched(model: ClassModel | str, box: Box, score: float) -> Detection:
    """A box with none of its points and parts placed. A class that is only a name has none."""
    name, points, parts = (
        (model, 0, 0)
        if isinstance(model, str)
        else (model.name, model.point_count, model.part_count)
    )
    places = np.zeros((points, 3)), np.zeros((parts, 3))
    nodes, scores = np.full(parts, DUMMY), np.zeros(points + parts)
    return Detection(box, score, *places, nodes, 0.0, category=name, keypoint_scores=scores)

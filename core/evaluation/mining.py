"""Scores for mined objects: boxes, points, parts (Zhang et al., 5.5.2), and presence."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from partgraph.core.arrays import Array, Box
from partgraph.core.boxes import area, extent, intersection

MIN_IOU = 0.5
PCK_RADIUS = 0.1
"""As a share of the longer side of the true points' extent."""


def iou(box: Box, others: Sequence[Box]) -> Array:
    """Intersection over union of `box` with each of `others`."""
    return np.asarray(iou_matrix([box], others)[0])


def iou_matrix(boxes: ArrayLike, others: ArrayLike) -> Array:
    """(n, m) intersection over union of n boxes with m others."""
    first, second = np.reshape(boxes, (-1, 1, 4)), np.reshape(others, (1, -1, 4))
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = (high - low).clip(0).prod(axis=2)
    union = first[..., 2:].prod(axis=2) + second[..., 2:].prod(axis=2) - shared
    return np.asarray(shared / np.maximum(union, 1e-9))


def localised(box: Box, true_boxes: Sequence[Box]) -> bool:
    """Whether `box` counts for CorLoc."""
    return bool((iou(box, true_boxes) >= MIN_IOU).any())


def pck(points: Array, true_points: Array) -> float:
    """The share of (k, 2) `points` within `PCK_RADIUS` of the true ones. NaN rows are unknown."""
    known = np.isfinite(true_points).all(1)
    if not known.any():
        return np.nan
    errors = np.linalg.norm(points[known] - true_points[known], axis=1)
    return float((errors <= PCK_RADIUS * np.ptp(true_points[known], axis=0).max()).mean())


def span(points: Array, true_box: Box) -> float:
    """The share of the true box's area that the extent of `points` covers."""
    if not len(points):
        return 0.0
    return float(intersection(extent(points), true_box) / max(area(true_box), 1e-9))


def on_object(points: Array, boxes: ArrayLike, mask: Array | None = None) -> Array:
    """(boxes, points) whether each point lies in each box, and on the mask if there is one."""
    corners = np.reshape(boxes, (-1, 1, 4))
    offsets = points - corners[..., :2]
    inside = ((offsets >= 0) & (offsets <= corners[..., 2:])).all(2)
    if mask is not None:
        column, row = np.clip(points, 0, np.subtract(mask.shape[::-1], 1)).astype(int).T
        inside &= mask[row, column]
    return np.asarray(inside)


def corresponds(points: Array, layout: Array, landmarks: Array, true_landmarks: Array) -> Array:
    """Whether each part is within `PCK_RADIUS` of where true landmarks say that it should be.

    `layout` and `landmarks` are in the template's image; `points` and `true_landmarks` in the
    other. A part follows the landmarks' affine motion, plus what its nearest ones add to it.
    """
    known = np.isfinite(landmarks + true_landmarks).all(1)
    source, target = landmarks[known], true_landmarks[known]
    centre = source.mean(0)
    affine = np.linalg.lstsq(source - centre, target - target.mean(0))[0]
    nearness = 1 / (np.square(layout[:, None] - source).sum(2) + 1e-6) ** 2
    proposals = target + (layout[:, None] - source) @ affine
    expected = np.einsum("pl,plc->pc", nearness / nearness.sum(1, keepdims=True), proposals)
    radius = PCK_RADIUS * np.ptp(target, axis=0).max()
    return np.asarray(np.linalg.norm(points - expected, axis=1) <= radius)


def energy_ratio(positive_energies: ArrayLike, negative_energies: ArrayLike) -> float:
    """Mean energy in images with the object over that in images without. Lower is better."""
    positive, negative = (np.asarray(e, float) for e in (positive_energies, negative_energies))
    positive, negative = positive[np.isfinite(positive)], negative[np.isfinite(negative)]
    if not len(positive) or negative.sum() <= 0:
        return np.nan
    return float(positive.mean() / negative.mean())


def precision_recall(labelled: ArrayLike, present: ArrayLike) -> tuple[float, float]:
    """Precision and recall by image. Precision is NaN when nothing is labelled."""
    said, true = np.asarray(labelled, bool), np.asarray(present, bool)
    hits = int((said & true).sum())
    return (
        float(hits / said.sum()) if said.any() else np.nan,
        float(hits / true.sum()) if true.any() else np.nan,
    )


def average_precision(
    found: Sequence[Sequence[tuple[Box, float]]], true_boxes: Sequence[Sequence[Box]]
) -> float:
    """COCO's 101-point average precision at `MIN_IOU`, from each image's (box, score) pairs."""
    _, hits = ranked_hits(found, true_boxes, [MIN_IOU])
    return ranked_average_precision(hits[:, 0], sum(map(len, true_boxes)))


def ranked_hits(
    found: Sequence[Sequence[tuple[Box, float]]],
    true_boxes: Sequence[Sequence[Box]],
    min_ious: ArrayLike,
    limit: int | None = None,
) -> tuple[Array, Array]:
    """Match as COCO does: best first, each detection takes the free true box that it overlaps most.

    Args:
        found: Each image's (box, score) pairs, of which only the best `limit` count.
        min_ious: (t,) the least overlaps that make a hit. Each has its own matching.

    Returns:
        (n,) the scores of all images, best first, and (n, t) whether each detection is a hit.
    """
    least = np.asarray(min_ious, float)
    scores: list[float] = []
    hits = [np.zeros((0, len(least)), bool)]
    for detections, boxes in zip(found, true_boxes, strict=True):
        best = sorted(detections, key=lambda detection: -detection[1])[:limit]
        scores += (score for _, score in best)
        hits.append(_match(iou_matrix([box for box, _ in best], boxes), least))
    order = np.argsort(np.negative(scores), kind="stable")
    return np.array(scores)[order], np.concatenate(hits)[order]


def _match(overlaps: Array, least: Array) -> Array:
    overlaps = overlaps[:, ::-1]  # Of true boxes that tie, COCO takes the last.
    free = np.ones((len(least), overlaps.shape[1]), bool)
    hits = np.zeros((len(overlaps), len(least)), bool)
    for row in np.flatnonzero(overlaps.max(axis=1, initial=0) >= least.min()):
        offered = overlaps[row] * free
        hits[row] = hit = offered.max(axis=1) >= least
        free[hit, offered.argmax(axis=1)[hit]] = False
    return hits


def ranked_average_precision(hits: Array, instances: int) -> float:
    """Mean precision at 101 recalls, from (n,) hits best first. NaN if there are no instances."""
    if not instances:
        return np.nan
    correct = np.cumsum(hits)
    precision = correct / np.arange(1, len(correct) + 1)
    envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return float(envelope[np.searchsorted(correct / instances, np.linspace(0, 1, 101))].mean())

"""In a video, check each point against where the frames before and after have it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.detected import UNLABELLED, VISIBLE, Detection

MIN_OVERLAP = 0.4
"""With less, a box in the next frame is another object, or one that moves too fast to follow."""

MAX_STEP = 0.12
"""A point that moves further from the frame before to the frame after says nothing of the one
between. Like the next two, it is a share of the box's longer side."""

NEAR, FAR = 0.05, 0.4
"""From the middle of its neighbours. They confirm a point within the first, and overrule it beyond
the second, as when head and tail trade places. Less undoes true moves at low frame rates."""


def with_neighbours(frames: Sequence[Sequence[Detection]]) -> list[tuple[Detection, ...]]:
    """The labels of a video's frames, in order. Marks lend their points, and never change."""
    padded: list[Sequence[Detection]] = [(), *frames, ()]
    return [
        tuple(_between(_same(one, before, own), one, _same(one, after, own)) for one in own)
        for before, own, after in zip(padded, frames, padded[2:], strict=False)
    ]


def _same(
    one: Detection, others: Sequence[Detection], beside: Sequence[Detection]
) -> Detection | None:
    """The object among `others`, if each is the other's best overlap in its class."""
    if not len(one.points):
        return None

    def best(among: Sequence[Detection], box: Detection) -> Detection | None:
        own = (each for each in among if each.category == one.category)
        return max(own, key=lambda each: boxes.overlap(each.box, box.box), default=None)

    other = best(others, one)
    near = other is not None and boxes.overlap(other.box, one.box) >= MIN_OVERLAP
    return other if other and near and best(beside, other) is one else None


def _between(before: Detection | None, one: Detection, after: Detection | None) -> Detection:
    if not (before and after) or one.source == "user" or one.keypoint_scores is None:
        return one
    side, ends = max(*one.box[2:], 1), np.array([before.points, after.points])
    middle, points = ends[:, :, :2].mean(axis=0), one.points.copy()
    known = (ends[:, :, 2] == VISIBLE).all(axis=0)
    known &= np.linalg.norm(ends[1, :, :2] - ends[0, :, :2], axis=1) < MAX_STEP * side
    offsets, flags = np.linalg.norm(points[:, :2] - middle, axis=1) / side, one.points[:, 2]
    moved = known & (offsets > FAR)
    confirmed = known & (offsets <= NEAR) & (flags == UNLABELLED)
    points[moved, :2] = middle[moved]
    overruled, scores = moved & (flags == VISIBLE), one.keypoint_scores.copy()
    points[overruled, 2], points[confirmed, 2] = UNLABELLED, VISIBLE
    own = scores[: len(points)]
    own[overruled] /= 2
    own[confirmed] = np.minimum(_point_scores(before), _point_scores(after))[confirmed]
    return replace(one, points=points, keypoint_scores=scores)


def _point_scores(one: Detection) -> Array:
    count = len(one.points)
    return np.ones(count) if one.keypoint_scores is None else one.keypoint_scores[:count]

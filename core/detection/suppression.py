"""From many scored boxes on each object to one."""

from typing import Protocol

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.tuning import CandidateSettings

MEMBER_AREA, MEMBER_OVERLAP = 0.45, 0.1
"""The most of a group's area that one member has, and the most that two members overlap."""


class Voters(Protocol):
    """An image's candidates."""

    @property
    def boxes(self) -> Array:
        """(n, 4)."""

    @property
    def votes(self) -> Array:
        """(n,) above 0, each box's weight in a mean, apart from its score."""


def suppress(
    candidates: Voters, scores: Array, settings: CandidateSettings, most: int, least: float = 0.0
) -> tuple[Array, Array]:
    """Non-maximum suppression, in which the classes compete for each object.

    Args:
        scores: (n, C) for each class.
        most, least: It stops at this many objects, or at one that scores no more than this.

    Returns:
        (k, 4) boxes, each the mean of those that agree with it, and (k, C) scores; best first.
    """
    best = scores.max(axis=1)
    kept = best > least
    found, scores, best = candidates.boxes[kept], scores[kept], best[kept]
    weights = candidates.votes[kept] * best.astype(float) ** settings.vote_power
    limits = [settings.nested_share, settings.nested_decay, settings.group_share]
    limits += [settings.vote_overlap, settings.max_overlap, least]
    found, best, weights = (np.array(one, np.float64, order="C") for one in (found, best, weights))
    voted, rows, shares = _suppress(
        found, best, weights, min(most, len(found)), *map(float, limits)
    )
    return voted, scores[rows] * shares[:, None].astype(scores.dtype)


@kernel
def _suppress(
    found: Array,
    best: Array,
    weights: Array,
    most: int,
    nested_share: float,
    nested_decay: float,
    group_share: float,
    vote_overlap: float,
    max_overlap: float,
    least: float,
) -> tuple[Array, Array, Array]:
    """The objects' boxes, their rows, and what is left of each one's scores."""
    voted, rows, shares = np.zeros((most, 4)), np.zeros(most, np.int64), np.zeros(most)
    left, checked, count = best.copy(), np.full(len(best), group_share == 0), 0
    while count < most and left.max() > least:
        top = int(left.argmax())
        if not checked[top]:
            checked[top] = True
            if _is_group(found, best, top, nested_share, group_share):
                left[top] *= nested_decay
                continue
        rows[count], shares[count], total = top, left[top] / best[top], 0.0
        for k in range(len(found)):
            shared, overlap = _shared(found, top, k)
            if k == top or overlap > vote_overlap:
                total += weights[k]
                for column in range(4):
                    voted[count, column] += weights[k] * found[k, column]
            if k == top or overlap > max_overlap:
                left[k] = 0
            elif shared > nested_share * min(_area(found, k), _area(found, top)):
                left[k] *= nested_decay
        for column in range(4):
            voted[count, column] /= total
        count += 1
    return voted[:count], rows[:count], shares[:count]


@kernel
def _is_group(found: Array, best: Array, top: int, nested_share: float, group_share: float) -> bool:
    """Whether a box holds smaller ones, of which any lies apart from the best."""
    members, count, first = np.empty(len(found), np.int64), 0, 0
    for k in range(len(found)):
        area = _area(found, k)
        small = area < MEMBER_AREA * _area(found, top) and best[k] > group_share * best[top]
        if small and _shared(found, top, k)[0] > nested_share * area:
            first = k if not count or best[k] > best[first] else first
            members[count], count = k, count + 1
    apart = False
    for k in members[:count]:
        apart |= _shared(found, first, k)[1] < MEMBER_OVERLAP
    return apart


@kernel
def _area(found: Array, k: int) -> float:
    return float(found[k, 2] * found[k, 3] + 1e-6)


@kernel
def _shared(found: Array, a: int, b: int) -> tuple[float, float]:
    """The intersection of two boxes, and that over their union."""
    shared = 1.0
    for axis in range(2):
        end = min(found[a, axis] + found[a, axis + 2], found[b, axis] + found[b, axis + 2])
        shared *= max(end - max(found[a, axis], found[b, axis]), 0.0)
    return shared, shared / (_area(found, a) + _area(found, b) - shared)

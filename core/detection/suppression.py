"""From many scored boxes on each object to one."""

from typing import Protocol

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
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
    left, areas = best.copy(), found[:, 2] * found[:, 3] + 1e-6
    checked = np.full(len(left), not settings.group_share)
    voted, rows = [np.empty((0, 4))], [scores[:0]]
    while len(rows) <= most and left.max(initial=0) > least:
        top = left.argmax()
        shared = boxes.intersections(found[top, None], found)[0]
        if not checked[top]:
            checked[top] = True
            members = (shared > settings.nested_share * areas) & (areas < MEMBER_AREA * areas[top])
            if _two_apart(found, best, members & (best > settings.group_share * best[top])):
                left[top] *= settings.nested_decay
                continue
        overlap = shared / (areas + areas[top] - shared)
        overlap[top] = 1
        votes = (overlap > settings.vote_overlap) * weights
        voted.append((votes @ found / votes.sum())[None])
        rows.append(scores[top, None] * left[top] / best[top])
        left[shared > settings.nested_share * np.minimum(areas, areas[top])] *= (
            settings.nested_decay
        )
        left[overlap > settings.max_overlap] = 0
    return np.concatenate(voted), np.concatenate(rows)


def _two_apart(found: Array, best: Array, members: Array) -> bool:
    """Whether any of the `members` lies apart from the best of them."""
    if np.count_nonzero(members) < 2:
        return False
    own = found[members]
    return bool(boxes.overlaps(own[best[members].argmax(), None], own).min() < MEMBER_OVERLAP)

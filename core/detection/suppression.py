"""From many scored boxes on each object to one."""

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.tuning import CandidateSettings


def suppress(
    found: Array, scores: Array, settings: CandidateSettings, most: int, least: float = 0.0
) -> tuple[Array, Array]:
    """Non-maximum suppression, in which the classes compete for each object.

    Args:
        found: (n, 4) boxes.
        scores: (n, C) for each class.
        most, least: It stops at this many objects, or at one that scores no more than this.

    Returns:
        (k, 4) boxes, each the mean of those that agree with it, and (k, C) scores; best first.
    """
    best = scores.max(axis=1)
    kept = best > least
    found, scores, best = found[kept], scores[kept], best[kept]
    left, areas = best.copy(), found[:, 2] * found[:, 3] + 1e-6
    voted, rows = [np.empty((0, 4))], [scores[:0]]
    while len(rows) <= most and left.max(initial=0) > least:
        top = left.argmax()
        shared = boxes.intersections(found[top, None], found)[0]
        overlap = shared / (areas + areas[top] - shared)
        overlap[top] = 1
        votes = (overlap > settings.vote_overlap) * best**2
        voted.append((votes @ found / votes.sum())[None])
        rows.append(scores[top, None] * left[top] / best[top])
        left[shared > settings.nested_share * np.minimum(areas, areas[top])] *= (
            settings.nested_decay
        )
        left[overlap > settings.max_overlap] = 0
    return np.concatenate(voted), np.concatenate(rows)

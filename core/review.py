"""The order in which to review labelled images: by what a correction would teach."""

from collections.abc import Sequence

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.detected import Detection
from partgraph.core.detection.marks import SAME_OBJECT
from partgraph.core.ragged import Ragged

REASONS = "doubtful boxes", "likely misses", "classes confused", "objects may be merged"
NOTHING_FOUND, NO_DOUBT = "nothing found", "no doubt"

MIN_SCORE = 0.15
"""Weaker candidates are nearly all background."""

SURE_WORTH = 0.2
"""What a sure label teaches once it is confirmed, against 1 for one at the threshold."""

SIZE_STEP, SIZE_SHARE = 2.0, 0.5
"""Objects whose sides differ by this factor are of different kinds, and how much such variety
counts beside that of the classes."""

VARIED = 60
"""Each of this many first images is chosen as if those before it had been corrected."""

DOUBT = np.dtype([("category", "<i2"), ("size", "<i2"), ("marked", "?"), ("worth", "<f8")])
"""An object's class, its step in size, whether it is a mark, and what checking it is worth."""


def image_doubts(
    detections: Sequence[Detection], classes: Sequence[str], threshold: float
) -> tuple[Array, str]:
    """One image's rows of type `DOUBT`, and the main reason to look at it.

    Args:
        detections: Its marks and all its candidates, best first.
    """
    own = [one for k, one in enumerate(detections) if one.score >= MIN_SCORE or not k]
    rows = np.zeros(len(own), DOUBT)
    rows["worth"], reason = _doubts(own, threshold)
    rows["category"] = [classes.index(one.category) for one in own]
    rows["size"] = np.rint(np.log([boxes.area(one.box) + 1 for one in own]) / 2 / np.log(SIZE_STEP))
    rows["marked"] = [one.source == "user" for one in own]
    return rows, reason


def review_order(doubts: Ragged) -> list[int]:
    """The images' indices, starting with those whose correction would teach most.

    Each doubtful object counts for its class and its size, by the log of the factor by which it
    would raise the marks of that kind. So rare kinds come first, and the first images differ.

    Args:
        doubts: Each image's rows from `image_doubts`.
    """
    rows, count = doubts.rows, len(doubts)
    classes = rows["category"].astype(np.int64)
    # A kind is a whole class, as a negative number, or one size of a class.
    both = np.concatenate([-1 - classes, classes << 16 | rows["size"].astype(np.uint16)])
    kinds, of_row = np.unique(both, return_inverse=True)
    known = np.bincount(of_row, np.tile(rows["marked"], 2), len(kinds)) + 1.0
    cells, cell = np.unique(np.tile(doubts.groups, 2) * len(kinds) + of_row, return_inverse=True)
    image, kind = np.divmod(cells, max(len(kinds), 1))
    worths = np.bincount(cell, np.tile(rows["worth"], 2), len(cells))
    shares = np.where(kinds < 0, 1, SIZE_SHARE)[kind]

    def gains() -> Array:
        return np.bincount(image, shares * np.log1p(worths / known[kind]), count)

    first: list[int] = []
    for _ in range(min(VARIED, count)):
        left = gains()
        left[first] = -1
        first.append(int(left.argmax()))
        own = slice(*np.searchsorted(image, (first[-1], first[-1] + 1)))
        known[kind[own]] += worths[own]
    rest = np.argsort(-gains(), kind="stable")
    return [*first, *rest[~np.isin(rest, first)].tolist()]


def _doubts(detections: Sequence[Detection], threshold: float) -> tuple[Array, str]:
    """(n,) what each of an image's detections is worth checking, and the main reason."""
    if not detections:
        return np.empty(0), NOTHING_FOUND
    found = np.array([one.box for one in detections], float)
    scores = np.array([one.score for one in detections])
    guessed = np.array([one.source == "model" for one in detections])
    kept = scores >= threshold
    nearness = np.interp(scores, (0, threshold, 1), (0, 0.5, 1))
    doubts = (4 * nearness * (1 - nearness) + SURE_WORTH * nearness) * guessed

    shared, areas = boxes.intersections(found[kept], found), found[:, 2] * found[:, 3]
    rival = ~kept & (boxes.overlaps(found[kept], found) > SAME_OBJECT).any(axis=0)
    within = (shared > 0.8 * areas) & (areas < 0.5 * areas[kept, None]) & guessed[kept, None]
    merged = within[within.sum(axis=1) > 1].any(axis=0)
    causes = np.select([rival, merged, kept], [2, 3, 0], 1)
    if not kept.any():
        doubts[0] = max(doubts[0], 1)
        return doubts, NOTHING_FOUND
    totals = np.bincount(causes, doubts)
    return doubts, REASONS[totals.argmax()] if totals.max() > 2 * SURE_WORTH else NO_DOUBT

"""The order in which to review labelled images: by what a correction would teach."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.detected import Detection
from partgraph.core.detection.marks import SAME_OBJECT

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


@dataclass(frozen=True)
class Doubt:
    """An image, by its index, and the main reason to look at it."""

    image: int
    reason: str


def review_order(images: Sequence[Sequence[Detection]], threshold: float) -> list[Doubt]:
    """The images, starting with those whose correction would teach most.

    Each doubtful object counts for its class and its size, by the log of the factor by which it
    would raise the marks of that kind. So rare kinds come first, and the first images differ.

    Args:
        images: Each one's marks and all its candidates, best first.
    """
    from scipy.sparse import coo_array

    kinds: dict[tuple[str, float | None], int] = {}
    rows, columns, worths, marked, reasons = [], [], [], [], []
    for number, detections in enumerate(images):
        own = [one for k, one in enumerate(detections) if one.score >= MIN_SCORE or not k]
        doubts, reason = _doubts(own, threshold)
        reasons.append(reason)
        for one, doubt in zip(own, doubts, strict=True):
            size = np.rint(np.log(boxes.area(one.box) + 1) / 2 / np.log(SIZE_STEP))
            both = [kinds.setdefault((one.category, key), len(kinds)) for key in (None, size)]
            rows += [number] * 2
            columns += both
            worths += [doubt] * 2
            marked += both * (one.source == "user")
    table = coo_array((worths, (rows, columns)), shape=(len(images), len(kinds) + 1)).tocsr()
    known = np.bincount(marked, minlength=len(kinds) + 1) + 1.0
    shares = np.array([1 if size is None else SIZE_SHARE for _, size in kinds] + [0])

    def gains() -> Array:
        terms = table.copy()
        terms.data = np.log1p(table.data / known[table.indices])
        return np.asarray(terms @ shares)

    first: list[int] = []
    for _ in range(min(VARIED, len(images))):
        left = gains()
        left[first] = -1
        first.append(int(left.argmax()))
        known += table[first[-1:]].toarray()[0]
    order = dict.fromkeys([*first, *np.argsort(-gains(), kind="stable").tolist()])
    return [Doubt(number, reasons[number]) for number in order]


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

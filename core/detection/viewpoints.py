"""Find among a class's sure objects the viewpoints that its marks do not show."""

from collections.abc import Sequence

import numpy as np

from partgraph.core.detection.crops import Crop
from partgraph.core.detection.samples import spaced

MAX_VIEWPOINTS = 3
"""Marked and found together. Time and the number of parts are in proportion."""

MIN_GAIN, MIN_SHARE, MIN_OBJECTS = 0.08, 0.2, 4
"""An object starts a pattern if its tiles are this much more like those of others than any
example's are, in this share and number of the sure objects. Less follows mistakes."""

MIN_LIKENESS = 0.5
"""Its tiles must also be this like a mark's. A pattern vouches for boxes that have its parts, so
one that grew from a stranger would let strangers pass."""

PARTS = 24
"""The tiles that stand for an object's pattern."""


def other_viewpoints(crops: Sequence[Crop], marked: int) -> list[int]:
    """The indices of the crops that should start a pattern, beside the first `marked`."""
    if marked >= MAX_VIEWPOINTS or len(crops) - marked <= MIN_OBJECTS:
        return []
    tokens = [one.tokens() for one in crops]
    parts = np.array([one[spaced(np.arange(PARTS * len(one)), PARTS) // PARTS] for one in tokens])
    rows = parts.reshape(-1, parts.shape[2])
    best = np.array([(one @ rows.T).max(axis=0) for one in tokens[marked:]])
    likeness = best.reshape(len(best), -1, PARTS).mean(axis=2).T
    np.fill_diagonal(likeness[marked:], 0)
    explained = likeness[:marked].max(axis=0)
    likeness[marked:][explained < MIN_LIKENESS] = 0
    chosen: list[int] = []
    least = max(MIN_SHARE * len(explained), MIN_OBJECTS)
    while marked + len(chosen) < MAX_VIEWPOINTS:
        gains = likeness - explained
        seed = int(gains.clip(0).sum(axis=1).argmax())
        if np.count_nonzero(gains[seed] > MIN_GAIN) < least:
            break
        chosen.append(seed)
        explained = np.maximum(explained, likeness[seed])
    return chosen

"""From marks to boxes that the classifier can learn from, also where the user drew none."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.candidates import Candidates
from partgraph.core.detection.samples import RAMP, nearest

MIN_FIT = 0.5
"""A mark that no candidate overlaps by this much is on a fragment, or on what OWL-ViT misses."""

GOOD_FIT, FRAGMENT_GAP = 0.75, 2.0
"""A mark inside a candidate that has this much more objectness than its own needs this fit."""

SMALL = 0.1
"""Under this share of the image's longer side, any fit will do that teaches at all. So small an
object has too few tiles for its parts to find it."""

POINT_SLACK = 0.05
"""A box holds a point that lies within this share of its sides."""

OBJECTNESS_WORTH = 0.025
"""The overlap that a candidate may lose for each unit of objectness that it gains."""


def with_box(mark: Annotation, candidates: Candidates) -> Annotation:
    """The mark or, if it has only points, the mark with the clearest object that holds them."""
    if mark.box is not None or mark.points is None:
        return mark
    points, found = mark.points[np.isfinite(mark.points).all(axis=1)], candidates.boxes
    offsets = np.abs(points[:, None] - found[:, :2] - found[:, 2:] / 2)
    holding = found[(offsets <= (0.5 + POINT_SLACK) * found[:, 2:]).all(axis=(0, 2))]
    return replace(mark, box=boxes.of_row(holding[0])) if len(holding) else mark


def is_proposed(mark: Annotation, candidates: Candidates, size: tuple[int, int]) -> bool:
    """Whether some candidate stands for the marked object, in an image of this size."""
    if mark.box is None:
        return False
    drawn = np.array([mark.box])
    fits = boxes.overlaps(drawn, candidates.boxes)[0]
    if boxes.area(mark.box) < (SMALL * max(size)) ** 2:
        return bool(fits.max() > RAMP[0])
    holds = boxes.intersections(drawn, candidates.boxes)[0] > 0.9 * boxes.area(mark.box)
    whole = candidates.objectness[holds & (fits > 0.1) & (fits < MIN_FIT)].max(initial=-np.inf)
    own = candidates.objectness[nearest(candidates.boxes, drawn)].max(initial=-np.inf)
    return bool(fits.max() > (GOOD_FIT if whole - own > FRAGMENT_GAP else MIN_FIT))


def clearest_fit(candidates: Candidates, drawn: Array) -> Array:
    """For each of (k, 4) boxes, the index of the candidate that fits it and is a clear object."""
    merit = boxes.overlaps(drawn, candidates.boxes) + OBJECTNESS_WORTH * candidates.objectness
    return np.asarray(merit.argmax(axis=1))

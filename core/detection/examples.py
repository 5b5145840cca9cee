"""From marks to boxes that the classifier can learn from, also where the user drew none."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array
from partgraph.core.classifier import FeatureSpace
from partgraph.core.detection.candidates import Candidates
from partgraph.core.detection.samples import RAMP
from partgraph.core.detection.suppression import suppress

MIN_FIT = 0.5
"""A mark that no candidate overlaps by this much is on a fragment, or on what OWL-ViT misses."""

SMALL = 0.1
"""Under this share of the image's longer side, any fit will do that teaches at all. So small an
object has too few tiles for its parts to find it."""

POINT_SLACK = 0.05
"""A box holds a point that lies within this share of its sides."""

OFFERS = 3
"""With no example, each image offers this many of its clearest objects."""

PRESENT = 0.5
"""An offer is judged on this share of the other images, since some may lack the object."""

TWINS = 0.7
"""Similarity counts only up to this, so that near copies of a picture do not outvote the rest."""

CUT_OFF = 0.06
"""What an offer loses, as a share, for each side on which it touches the image's edge."""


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
    small = boxes.area(mark.box) < (SMALL * max(size)) ** 2
    fit = boxes.overlaps(np.array([mark.box]), candidates.boxes).max(initial=0)
    return bool(fit > (RAMP[0] if small else MIN_FIT))


def typical_object(
    images: Mapping[str, tuple[Candidates, tuple[int, int]]], space: FeatureSpace
) -> Annotation:
    """The whole, clear object that recurs most in images of these candidates and sizes."""
    offers = {name: _offers(candidates, space) for name, (candidates, _) in images.items()}
    found, embedded = map(np.concatenate, zip(*offers.values(), strict=True))
    counts = [len(one) for one, _ in offers.values()]
    owners, starts = np.repeat(np.arange(len(counts)), counts), np.cumsum([0, *counts[:-1]])
    weights = embedded[:, -1] / embedded[:, -1].max()
    alike = np.minimum(space.similarity(embedded, embedded), TWINS) * weights
    recurs = np.maximum.reduceat(alike * (owners[:, None] != owners), starts, axis=1)
    merit = np.sort(recurs, axis=1)[:, -max(1, round(PRESENT * len(counts))) :].mean(axis=1)
    sizes = np.array([size for _, size in images.values()])[owners]
    gaps = np.hstack([found[:, :2], sizes - found[:, :2] - found[:, 2:]]) / np.tile(sizes, 2)
    best = int(np.argmax(merit * weights * (1 - CUT_OFF) ** (gaps < 0.01).sum(axis=1)))
    return Annotation(list(images)[owners[best]], boxes.of_row(found[best]), source="model")


def _offers(candidates: Candidates, space: FeatureSpace) -> tuple[Array, Array]:
    """The boxes and embeddings of an image's clearest objects."""
    odds = np.exp(candidates.objectness - candidates.objectness.max())[:, None]
    found, _ = suppress(candidates.boxes, odds, space.settings, OFFERS)
    fits = candidates.take(boxes.overlaps(found, candidates.boxes).argmax(axis=1))
    return found, space.embed(fits.features, fits.objectness)

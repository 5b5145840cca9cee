"""Train the namer on the marks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, unit
from partgraph.core.detection.regression import held_out
from partgraph.core.detection.samples import TrainingImage, spaced
from partgraph.core.keypoints import Keypoints, agreements
from partgraph.core.naming import Namer
from partgraph.core.tuning import NamingSettings

MAX_MARKS, MAX_KEYPOINTS = 1000, 16_000
"""That the namer keeps, shared evenly among the classes. Naming time is in proportion. The other
marks reach it through the classifier's outputs."""

RIDGE = 0.2
"""More generalises further from each mark; less holds closer to it."""

BALANCE = 0.25
"""A class's votes are raised by this power of the factor by which it has fewer marks than the most
marked. Without that, the common classes win every doubtful object."""

MARKS_WITHOUT_PRINT = 8
"""A class of which this many marks share no print is taken to have none, which saves matching."""

MARKS_AT_ONCE = 8
"""Whose keypoints are compared with all the others."""


class NameTraining:
    """The namer of these images' marks. A box that is not of one class votes for all the others."""

    def __init__(self, images: Sequence[TrainingImage], classes: int) -> None:
        numbers, drawn, targets = _marks(images, classes)
        own = [images[number] for number in numbers]
        pairs = list(zip(own, drawn, strict=True))
        tokens = np.array(
            [one.tokens[boxes.nearest(box[None], one.boxes)[0]] for one, box in pairs]
        )
        prints = [one.keypoints.take(one.keypoints.rows_in(box)) for one, box in pairs]
        kinds, settings = targets.argmax(axis=1), NamingSettings()
        prints = _within_budget(prints, kinds)
        agreeing = _among(prints)
        shared = (agreeing >= settings.half_agreement) & (numbers != numbers[:, None])
        kept = _printed(kinds, np.array([len(one) > 0 for one in prints]), shared.any(axis=1))
        agreeing *= np.outer(kept, kept)

        counts = np.array([len(one) for one in prints]) * kept
        keypoints = Keypoints.joined([prints[k] for k in np.flatnonzero(kept)])
        namer = Namer(unit(tokens), keypoints, counts, targets, settings)
        # Counts of matches make no true kernel, and a negative eigenvalue could cancel the ridge.
        values, vectors = np.linalg.eigh(namer.kernel(tokens, agreeing))
        self._inverse, self._images = vectors / (np.abs(values) + RIDGE) @ vectors.T, numbers
        marked = (targets == 1).sum(axis=0)
        targets *= (marked > 0) * (marked.max() / np.maximum(marked, 1)) ** BALANCE
        self.namer = replace(namer, coefficients=self._inverse @ targets)

    def without(self, image: int) -> Namer:
        """The namer that the marks of all other images give."""
        rows = np.flatnonzero(self._images == image)
        return replace(
            self.namer, coefficients=held_out(self._inverse, self.namer.coefficients, rows)
        )


def _marks(images: Sequence[TrainingImage], classes: int) -> tuple[Array, Array, Array]:
    """Up to `MAX_MARKS` image indices, boxes and targets. The classes take turns."""
    numbers: list[int] = []
    drawn, kinds = [], []
    for number, marks in enumerate(one.marks for one in images):
        refused = marks.rejected_classes >= 0
        drawn += [*marks.boxes, *marks.rejected[refused]]
        kinds += [*marks.classes, *(classes + marks.rejected_classes[refused])]
        numbers += [number] * (len(drawn) - len(numbers))
    groups = [np.flatnonzero(np.equal(kinds, kind)) for kind in np.unique(kinds)]
    rows = np.concatenate([spaced(group, -(-MAX_MARKS // len(groups))) for group in groups])
    own = np.eye(classes, dtype=np.float32)
    targets = np.vstack([own, (1 - own) / (classes - 1)])
    return np.array(numbers)[rows], np.array(drawn)[rows], targets[np.array(kinds)[rows]]


def _printed(kinds: Array, compared: Array, shared: Array) -> Array:
    """(M,) whether each mark's class may have prints. One with few marks goes by the others.

    Keypoints take a share of a mark's vote, which would weaken rare classes among plain ones.
    """
    printed = np.bincount(kinds, shared) > 0
    plain = ~printed & (np.bincount(kinds, compared) >= MARKS_WITHOUT_PRINT)
    return np.asarray((~plain if printed.any() or not plain.any() else printed)[kinds])


def _within_budget(prints: Sequence[Keypoints], kinds: Array) -> list[Keypoints]:
    """Those of each class's first marks, and none for the rest."""
    share, used, kept = MAX_KEYPOINTS / len(set(kinds)), np.zeros(kinds.max() + 1), []
    for one, kind in zip(prints, kinds, strict=True):
        kept.append(one if used[kind] < share else Keypoints.joined())
        used[kind] += len(one)
    return kept


def _among(prints: Sequence[Keypoints]) -> Array:
    """(M, M) the agreements of the marks with each other."""
    agreeing = np.zeros((len(prints), len(prints)), np.float32)
    counts, rows = np.array([len(one) for one in prints]), Keypoints.joined(prints)
    own = np.split(np.arange(len(rows)), np.cumsum(counts)[:-1])
    for start in range(0, len(prints), MARKS_AT_ONCE):
        some, later = slice(start, start + MARKS_AT_ONCE), rows.take(np.concatenate(own[start:]))
        agreeing[some, start:] = agreements(rows, own[some], later, counts[start:])
    return np.asarray(np.triu(agreeing) + np.triu(agreeing, 1).T)

"""What the classifier learns from: the candidates on and round boxes whose class is known."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.keypoints import Keypoints

RAMP = 0.3, 0.8
"""Between these overlaps with an object, a candidate's target rises from 0 to 1."""

NESTED = 0.6
"""A candidate that shares this much of the smaller box with an object is a part of it, or a group.
Any other may be an unmarked object, and teaches nothing unless its image is complete."""

NEAR_BEST = 0.9
"""The candidates whose overlap with an object is this near the best always teach."""


@dataclass(frozen=True)
class ImageMarks:
    """What is known of one image.

    Attributes:
        boxes, classes: (k, 4) objects, and (k,) the index of each one's class.
        rejected, rejected_classes: (r, 4) boxes, and (r,) the class that each is not, or -1 if it
            is no object.
    """

    boxes: Array = field(default_factory=lambda: np.empty((0, 4)))
    classes: Array = field(default_factory=lambda: np.empty(0, int))
    rejected: Array = field(default_factory=lambda: np.empty((0, 4)))
    rejected_classes: Array = field(default_factory=lambda: np.empty(0, int))
    complete: bool = False


@dataclass(frozen=True)
class TrainingImage:
    """One image's marks, its candidates (boxes, votes, embeddings, mean tokens) and keypoints."""

    marks: ImageMarks
    boxes: Array
    votes: Array
    embedded: Array
    tokens: Array
    keypoints: Keypoints = field(default_factory=Keypoints.joined)

    def take(self, rows: Array) -> "TrainingImage":
        """With only these candidates."""
        columns = self.boxes[rows], self.votes[rows], self.embedded[rows], self.tokens[rows]
        return TrainingImage(self.marks, *columns, self.keypoints)


@dataclass(frozen=True)
class Samples:
    """Rows of the regression.

    Attributes:
        embedded: (N, d + 1), from `FeatureSpace.embed`.
        targets: (N, C) from 0 to 1.
        weights: (N,) 1 for what the user said.
        images: (N,) the image to hold each row out with, or -1.
        said: (N,) whether each row comes from a mark.
    """

    embedded: Array
    targets: Array
    weights: Array
    images: Array
    said: Array

    def __len__(self) -> int:
        return len(self.targets)

    @classmethod
    def of(
        cls, embedded: Array, targets: Array, weight: float, image: int = -1, said: bool = False
    ) -> "Samples":
        """Rows of one image, of equal weight."""
        columns = (np.full(len(embedded), one) for one in (np.float32(weight), image, said))
        return cls(embedded, targets.astype(np.float32), *columns)

    @classmethod
    def joined(cls, many: Sequence["Samples"]) -> "Samples":
        """All their rows."""
        return cls(*map(np.concatenate, zip(*(vars(one).values() for one in many), strict=True)))

    def take(self, rows: Array) -> "Samples":
        """Only these rows."""
        return Samples(*(values[rows] for values in vars(self).values()))

    def representatives(self, most: int) -> Array:
        """The indices of up to `most` rows of objects, shared among classes, and of background."""
        classes = self.targets.shape[1]
        kinds = np.where(self.targets.any(axis=1), self.targets.argmax(axis=1), classes)
        rows = [spaced(np.flatnonzero(kinds == k), -(-most // classes)) for k in range(classes)]
        background = np.flatnonzero(kinds == classes)
        hardest = np.argsort(-self.embedded[background, -1], kind="stable")[:most]
        return np.concatenate([*rows, background[hardest]])


def spaced(rows: Array, most: int) -> Array:
    """Up to `most` of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)]


def nearest(found: Array, known: Array) -> Array:
    """(n,) whether each candidate is among the best fits to one of the `known` boxes."""
    overlaps = boxes.overlaps(found, known)
    return np.asarray(((overlaps >= NEAR_BEST * overlaps.max(axis=0)) & (overlaps > 0)).any(axis=1))


def labelled(found: Array, marks: ImageMarks, classes: int) -> tuple[Array, Array]:
    """The indices of the (n, 4) candidates that the marks speak of, and their (k, C) targets."""
    shared, overlaps = boxes.intersections(found, marks.boxes), boxes.overlaps(found, marks.boxes)
    full = np.clip(overlaps.max(axis=0), 0.5, RAMP[1])
    ramp = np.clip((overlaps - RAMP[0]) / (full - RAMP[0]), 0, 1)
    targets = [ramp[:, marks.classes == k].max(axis=1, initial=0) for k in range(classes)]
    smaller = np.minimum(found[:, 2:].prod(axis=1)[:, None], marks.boxes[:, 2:].prod(axis=1))
    used = marks.complete | (shared > NESTED * smaller).any(axis=1) | nearest(found, marks.boxes)
    background = marks.rejected[marks.rejected_classes < 0]
    used |= (boxes.overlaps(found, background) > 0.5).any(axis=1)
    return np.flatnonzero(used), np.transpose(targets)[used]

"""SIFT keypoints, and how many of two objects' keypoints agree in look and in layout (after Lowe).

Tokens say what kind of thing an object is. Keypoints say whether it bears the same print, which is
all that tells cards, packages or signs of one kind apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, kernel
from partgraph.core.features.common import working_grey
from partgraph.core.picture import Picture

VERSION = 1
"""Part of the cache key; raise it when `extract` changes its result. Models hold keypoints too."""

SIDE, MAX_KEYPOINTS = 640, 2000
"""The longer side at which a window's keypoints are found, and their number. Time is in proportion
to the pixels."""

MIN_CONTRAST = 0.02
"""Half of OpenCV's default, so that dim and blurred prints keep some keypoints."""

WIDTH, LENGTH = 128, 512
"""Of a RootSIFT descriptor, in bytes."""

MAX_IN_BOX = 250
"""The keypoints that stand for an object."""

MIN_COSINE = 0.85
"""Of two descriptors that may show the same thing."""

MAX_OFFSET, MAX_TURN = 0.3, 0.4
"""Two matches agree if each predicts the other's place to this share of their distance, and their
turns and scales differ by no more than this, in radians or as a share. More allows for a slant."""


@dataclass(frozen=True)
class Keypoints:
    """The strongest come first.

    Attributes:
        frames: (n, 4) float32 x and y, and a vector of each one's size and direction; in pixels.
        descriptors: (n, `WIDTH`) uint8.
    """

    frames: Array
    descriptors: Array

    def __len__(self) -> int:
        return len(self.frames)

    @classmethod
    def joined(cls, many: Sequence["Keypoints"] = ()) -> "Keypoints":
        """All their rows."""
        frames = np.concatenate([np.empty((0, 4), np.float32), *(one.frames for one in many)])
        descriptors = np.empty((0, WIDTH), np.uint8), *(one.descriptors for one in many)
        return cls(frames, np.concatenate(descriptors))

    def take(self, rows: Array) -> "Keypoints":
        """Only these rows."""
        return Keypoints(self.frames[rows], self.descriptors[rows])

    def rows_in(self, box: Array) -> Array:
        """The indices of those that stand for a box."""
        return np.flatnonzero(boxes.contains(boxes.of_row(box), self.frames[:, :2]))[:MAX_IN_BOX]


def extract(picture: Picture, scale: int = 1) -> Keypoints:
    """Those of an image that has `scale` windows along its longer side."""
    import cv2

    grey, zoom = working_grey(picture, min(SIDE * scale, max(picture.size)))
    detector = cv2.SIFT.create(MAX_KEYPOINTS * scale**2, contrastThreshold=MIN_CONTRAST)
    found, values = detector.detectAndCompute(grey, None)
    if not found:
        return Keypoints.joined()
    x, y, degrees, size, response = np.transpose(
        [(*p.pt, p.angle, p.size, p.response) for p in found]
    )
    across, down = size * np.cos(np.radians(degrees)), size * np.sin(np.radians(degrees))
    frames = np.column_stack([x + 0.5, y + 0.5, across, down]) * np.tile(zoom, 2)
    roots = LENGTH * np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1))
    whole = Keypoints(frames.astype(np.float32), np.rint(roots).clip(0, 255).astype(np.uint8))
    return whole.take(np.lexsort((degrees, x, y, -response * size)))


def agreements(
    keypoints: Keypoints, objects: Sequence[Array], references: Keypoints, counts: Array
) -> Array:
    """(n, M) the size of the largest group of matches that agree with one of them.

    Args:
        objects: For each, its rows of `keypoints`.
        references, counts: The keypoints of M other objects in turn, and how many each has.
    """
    if not objects or not len(references):
        return np.zeros((len(objects), len(counts)), np.float32)
    used, rows = np.unique(np.concatenate(objects), return_inverse=True)
    own, ends = keypoints.take(used), np.cumsum([0, *map(len, objects)])
    cosines = own.descriptors.astype(np.float32) @ references.descriptors.T.astype(np.float32)
    ours, theirs = (
        np.ascontiguousarray(one.frames).view(np.complex64) for one in (own, references)
    )
    limits = MIN_COSINE * LENGTH**2, MAX_OFFSET, MAX_TURN
    return _agreements(cosines, ours, theirs, rows, ends, np.cumsum([0, *counts]), *limits)


@kernel
def _agreements(
    cosines: Array,
    frames: Array,
    others: Array,
    rows: Array,
    ends: Array,
    other_ends: Array,
    least: float,
    offset: float,
    turn: float,
) -> Array:
    """Frames are pairs of complex numbers, so that a product turns and scales."""
    sizes = np.zeros((len(ends) - 1, len(other_ends) - 1), np.float32)
    nearest, partner = np.empty(len(cosines), np.int64), np.empty(len(others), np.int64)
    for other in range(len(other_ends) - 1):
        low, high = other_ends[other], other_ends[other + 1]
        for row in range(len(cosines)):
            best, nearest[row] = least, -1
            for column in range(low, high):
                if cosines[row, column] > best:
                    best, nearest[row] = cosines[row, column], column
        for one in range(len(ends) - 1):
            partner[low:high] = -1
            for row in rows[ends[one] : ends[one + 1]]:
                column = nearest[row]
                if column >= 0:
                    rival = partner[column]
                    if rival < 0 or cosines[row, column] > cosines[rival, column]:
                        partner[column] = row
            columns = low + np.flatnonzero(partner[low:high] >= 0)
            sizes[one, other] = _largest_group(
                frames[partner[columns]], others[columns], offset, turn
            )
    return sizes


@kernel
def _largest_group(first: Array, second: Array, offset: float, turn: float) -> int:
    maps, sizes = second[:, 1] / first[:, 1], np.zeros(len(first), np.int64)
    for a in range(len(first)):
        for b in range(a):
            if _square(maps[a] - maps[b]) < turn**2 * min(_square(maps[a]), _square(maps[b])):
                step, wanted = first[b, 0] - first[a, 0], second[b, 0] - second[a, 0]
                error = max(_square(wanted - maps[a] * step), _square(wanted - maps[b] * step))
                if error < offset**2 * _square(wanted):
                    sizes[a] += 1
                    sizes[b] += 1
    return sizes.max() if len(first) else 0


@kernel
def _square(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag

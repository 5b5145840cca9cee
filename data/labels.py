"""A labelled set of images, as plain data: what is exported, reported and read back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array, Box
from partgraph.core.detection import Detection


@dataclass(frozen=True)
class LabelledImage:
    """One image or video frame, and the objects in it.

    Attributes:
        name: Its path within the input.
        size: Width and height.
        detections: Best first.
        frame: Its number in a video, from 0.
        time: Seconds from the video's first frame.
        best_score: The score of the best guess, also when that was too low to keep.
    """

    name: str
    size: tuple[int, int]
    detections: tuple[Detection, ...] = ()
    frame: int | None = None
    time: float | None = None
    best_score: float | None = None


@dataclass(frozen=True)
class Labels:
    """Images labelled with one kind of object.

    Attributes:
        point_names: One for each row of a detection's `points`.
        part_count: The number of rows of a detection's `parts`.
    """

    images: Sequence[LabelledImage]
    point_names: tuple[str, ...] = ()
    part_count: int = 0
    category: str = "object"

    @property
    def keypoint_names(self) -> list[str]:
        """The names of the user's points, then of the mined parts."""
        return [*self.point_names, *(f"part_{n + 1}" for n in range(self.part_count))]


def keypoints(detection: Detection) -> Array:
    """(k + m, 3) the user's points, then the mined parts."""
    rows = [np.reshape(detection.points, (-1, 3)), np.reshape(detection.parts, (-1, 3))]
    return np.concatenate(rows, dtype=np.float64)


def labelled_object(box: Box, points: Array | None = None, score: float = 1.0) -> Detection:
    """An object known from a label and not from a match. `points` is (k, 3)."""
    rows = np.zeros((0, 3)) if points is None else points
    return Detection(box, score, rows, np.zeros((0, 3)), np.zeros(0, int), energy=0.0)


def extent(points: Array) -> Box:
    """The smallest box round (k, 2) points."""
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return left, top, right - left, bottom - top

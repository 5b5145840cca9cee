"""A labelled set of images, as plain data: what is exported, reported and read back."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partgraph.core.annotation import DEFAULT_CATEGORY
from partgraph.core.arrays import Array, Box
from partgraph.core.detected import VISIBLE, Detection
from partgraph.data.inputs.graphs import is_graph_name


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

    @property
    def score(self) -> float:
        """The best score in this image, kept or not."""
        return float(max((one.score for one in self.detections), default=self.best_score or 0))


@dataclass(frozen=True)
class Category:
    """One class of object.

    Attributes:
        point_names: One for each row of its detections' `points`.
        part_count: The number of rows of its detections' `parts`.
    """

    name: str = DEFAULT_CATEGORY
    point_names: tuple[str, ...] = ()
    part_count: int = 0

    @property
    def part_names(self) -> list[str]:
        """The names of the mined parts."""
        return [f"part_{n + 1}" for n in range(self.part_count)]

    @property
    def keypoint_names(self) -> list[str]:
        """The names of the user's points, then of the mined parts."""
        return [*self.point_names, *self.part_names]


@dataclass(frozen=True)
class Labels:
    """Labelled images. Each detection's `category` is the name of one of `categories`."""

    images: Sequence[LabelledImage]
    categories: tuple[Category, ...] = (Category(),)

    @cached_property
    def class_index(self) -> dict[str, int]:
        """Each class's place in `categories`, by its name."""
        return {category.name: number for number, category in enumerate(self.categories)}

    def category_of(self, detection: Detection) -> Category:
        """The class that a detection names."""
        return self.categories[self.class_index[detection.category]]

    def counts(self) -> dict[str, int]:
        """The number of objects of each class."""
        counts = Counter(one.category for image in self.images for one in image.detections)
        return {category.name: counts[category.name] for category in self.categories}

    def where(self, keep: Callable[[Detection], bool]) -> "Labels":
        """The same images, with only the detections that pass a test."""
        images = [replace(i, detections=tuple(filter(keep, i.detections))) for i in self.images]
        return replace(self, images=images)

    @property
    def kind(self) -> str:
        """What was labelled: "image", "frame" or "graph"."""
        for image in self.images[:1]:
            if image.frame is not None:
                return "frame"
            if is_graph_name(image.name):
                return "graph"
        return "image"


def keypoints(detection: Detection) -> Array:
    """(k + m, 3) the user's points, then the mined parts."""
    rows = [np.reshape(detection.points, (-1, 3)), np.reshape(detection.parts, (-1, 3))]
    return np.concatenate(rows, dtype=np.float64)


def labelled_object(
    box: Box, points: Array | None = None, category: str = DEFAULT_CATEGORY
) -> Detection:
    """An object known from a label and not from a match. `points` is (k, 3)."""
    rows, parts = np.zeros((0, 3)) if points is None else points, np.zeros((0, 3))
    return Detection(box, 1.0, rows, parts, np.zeros(0, int), 0.0, category=category, source="user")


def padded_rows(rows: Array, count: int) -> Array:
    """(k, 3) points, followed by points that are not placed, up to `count` in all."""
    return rows if len(rows) == count else np.vstack([rows, np.zeros((count - len(rows), 3))])


def flagged(points: Array) -> Array:
    """(k, 2) points, with NaN for those not placed, as (k, 3) x, y and visibility."""
    return np.column_stack([np.nan_to_num(points), VISIBLE * np.isfinite(points[:, 0])])

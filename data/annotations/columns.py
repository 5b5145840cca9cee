"""Labels as a row an image and a row an object: enough to count, rank and compare them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import isnan
from typing import Any

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.detected import VISIBLE
from partgraph.core.ragged import Ragged
from partgraph.data.annotations.labels import Category, LabelledImage, keypoints

IMAGE = np.dtype(
    [("width", "<i8"), ("height", "<i8"), ("frame", "<i8"), ("time", "<f8"), ("best_score", "<f8")]
)
"""An image's row. For None, it has a frame of -1, and NaN in the last two."""

BATCH = 1000
"""Rows that are turned into Python objects at a time."""


@lru_cache(maxsize=16)
def object_type(categories: tuple[Category, ...]) -> np.dtype[Any]:
    """An object's row: its class by index, the user's points, and a bit for each seen keypoint."""
    points = max((len(one.point_names) for one in categories), default=0)
    bits = max((len(one.keypoint_names) for one in categories), default=0)
    return np.dtype(
        [
            *[("category", "<i4"), ("marked", "?"), ("score", "<f8"), ("box", "<f8", 4)],
            *[("points", "<f8", (points, 3)), ("visible", "u1", (bits // 8 + 1,))],
        ]
    )


def image_row(image: LabelledImage) -> bytes:
    """Of type `IMAGE`."""
    frame = -1 if image.frame is None else image.frame
    time, best = (np.nan if one is None else one for one in (image.time, image.best_score))
    return np.array((*image.size, frame, time, best), IMAGE).tobytes()


def object_rows(image: LabelledImage, categories: tuple[Category, ...]) -> bytes:
    """Of `object_type`."""
    rows = np.zeros(len(image.detections), object_type(categories))
    names = [one.name for one in categories]
    for row, one in zip(rows, image.detections, strict=True):
        row["category"], row["marked"] = names.index(one.category), one.source == "user"
        row["score"], row["box"] = one.score, one.box
        row["points"][: len(one.points)] = np.reshape(one.points, (-1, 3))
        visible = np.packbits(keypoints(one)[:, 2] == VISIBLE)
        row["visible"][: len(visible)] = visible
    return rows.tobytes()


@dataclass(frozen=True)
class LabelColumns:
    """For each image its name, its row of type `IMAGE`, and its group of `objects`."""

    categories: tuple[Category, ...]
    names: Sequence[str]
    images: Array
    objects: Ragged

    @cached_property
    def scores(self) -> Array:
        """Each image's `LabelledImage.score`."""
        scores = np.where(self.objects.counts, -np.inf, np.nan_to_num(self.images["best_score"]))
        np.maximum.at(scores, self.objects.groups, self.objects.rows["score"])
        return scores

    def counts(self) -> dict[str, int]:
        """The number of objects of each class."""
        counts = np.bincount(self.objects.rows["category"], minlength=len(self.categories))
        return {one.name: int(count) for one, count in zip(self.categories, counts, strict=True)}

    def image(self, number: int) -> LabelledImage:
        """One image, without its detections."""
        return _image(self.names[number], *self.images[number].item())

    def batches(self) -> Iterator[list[LabelledImage]]:
        """All the images in order, without their detections."""
        for start in range(0, len(self.names), BATCH):
            names, rows = self.names[start : start + BATCH], self.images[start : start + BATCH]
            yield [_image(name, *row) for name, row in zip(names, rows.tolist(), strict=True)]


def _image(
    name: str, width: int, height: int, frame: int, time: float, best: float
) -> LabelledImage:
    known = None if frame < 0 else frame, None if isnan(time) else time
    return LabelledImage(name, (width, height), (), *known, None if isnan(best) else best)

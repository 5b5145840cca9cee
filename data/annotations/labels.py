"""A labelled set of images, as plain data: what is exported, reported and read back."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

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
    def kind(self) -> str:
        """What was labelled: "image", "frame" or "graph"."""
        for image in self.images[:1]:
            if image.frame is not None:
                return "frame"
            if is_graph_name(image.name):
                return "graph"
        return "image"

    @property
    def keypoint_names(self) -> list[str]:
        """The names of the user's points, then of the mined parts."""
        return [*self.point_names, *(f"part_{n + 1}" for n in range(self.part_count))]


@dataclass(frozen=True)
class Marked:
    """One object as an annotation file has it.

    Attributes:
        points: x and y by name; NaN for a point that is named but not placed.
    """

    category: str
    box: Box | None
    points: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "category", tidy(self.category))


@dataclass(frozen=True)
class Sheet:
    """What one annotation file says about one image.

    Attributes:
        file: The annotation file.
        image: Paths that the image may have, most trusted first.
        size: The width and height that the file states, if it does.
        relative: Whether coordinates are shares of the width and height.
    """

    format: str
    file: str
    image: tuple[str, ...]
    objects: Sequence[Marked]
    size: tuple[float, float] | None = None
    relative: bool = False


def least_certain(images: Sequence[LabelledImage], threshold: float) -> list[int]:
    """The images' indices, starting with those whose scores are nearest the threshold."""
    return sorted(range(len(images)), key=lambda number: abs(images[number].score - threshold))


def keypoints(detection: Detection) -> Array:
    """(k + m, 3) the user's points, then the mined parts."""
    rows = [np.reshape(detection.points, (-1, 3)), np.reshape(detection.parts, (-1, 3))]
    return np.concatenate(rows, dtype=np.float64)


def labelled_object(box: Box, points: Array | None = None, score: float = 1.0) -> Detection:
    """An object known from a label and not from a match. `points` is (k, 3)."""
    rows = np.zeros((0, 3)) if points is None else points
    return Detection(box, score, rows, np.zeros((0, 3)), np.zeros(0, int), energy=0.0)


def named_points(rows: Array, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """(k, 3) points as `Marked` holds them. Repeated names are numbered."""
    points: dict[str, tuple[float, float]] = {}
    for name, (x, y, flag) in zip(point_labels(names, len(rows)), rows.tolist(), strict=True):
        points[name] = (x, y) if flag else (np.nan, np.nan)
    return points


def tidy(label: str) -> str:
    """A typed label, with its spaces and accents in one spelling."""
    return unicodedata.normalize("NFC", " ".join(label.split()))


def point_labels(names: Sequence[str], count: int) -> list[str]:
    """`count` different names: the given ones, then `point_N`."""
    labels: list[str] = []
    for number in range(count):
        label = (tidy(names[number]) if number < len(names) else "") or f"point_{number + 1}"
        while label in labels:
            label = f"{label}_{number + 1}"
        labels.append(label)
    return labels


def flagged(points: Array) -> Array:
    """(k, 2) points, with NaN for those not placed, as (k, 3) x, y and visibility."""
    return np.column_stack([np.nan_to_num(points), VISIBLE * np.isfinite(points[:, 0])])

"""The result of evaluating scene sets: folders with many objects of several classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.detected import Detection
from partgraph.core.evaluation.mining import PCK_RADIUS, iou
from partgraph.core.evaluation.scenes import Scores, overall

SCENE_METRICS = {
    "ap50": "AP50",
    "ap": "AP",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "pck": "PCK",
}
"""Each score's key, and its name in tables."""

Figures = dict[str, float]
"""Those of `SCENE_METRICS` that are defined, and the counts `instances`, `found` and `hits`."""


@dataclass(frozen=True)
class SetScores:
    """One set, mined into one model.

    Attributes:
        images: The names of those that were scored.
        threshold: The model's, at which precision, recall and F1 are taken.
        point_hits: For each class that carries points, whether each true point was placed rightly.
    """

    images: tuple[str, ...]
    threshold: float
    classes: dict[str, Scores]
    point_hits: Mapping[str, Array]

    def by_class(self) -> dict[str, Figures]:
        """The figures of each class that is found or true."""
        return {
            name: _figures(scores, self.point_hits.get(name, np.zeros(0)))
            for name, scores in self.classes.items()
        }

    def overall(self) -> Figures:
        """APs are means over the classes. The other figures pool all objects."""
        return _figures(overall(self.classes), np.concatenate([[], *self.point_hits.values()]))


@dataclass(frozen=True)
class SceneEvaluation:
    """The scores of each set, by its name."""

    sets: dict[str, SetScores]

    def by_dataset(self) -> dict[str, Figures]:
        """The overall figures of each set."""
        return {name: scores.overall() for name, scores in self.sets.items()}

    def by_class(self) -> dict[tuple[str, str], Figures]:
        """The figures of each set and class."""
        return {
            (name, category): figures
            for name, scores in self.sets.items()
            for category, figures in scores.by_class().items()
        }


def point_hits(found: Sequence[Detection], truth: Sequence[Detection]) -> list[bool]:
    """Whether each labelled point is placed within `PCK_RADIUS` of its true box's longer side.

    Of as many of the best detections as there are true objects, each object takes the one that
    overlaps it most. So a lone object is judged on the best guess, wherever that lies. A point
    counts whatever its flag, unless it has no position.

    Args:
        found, truth: The objects of one class in one image, with their points in the same order.
    """
    best = sorted(found, key=lambda one: -one.score)[: len(truth)]
    hits: list[bool] = []
    for true in truth:
        points = np.zeros_like(true.points)
        if best:
            points = best[iou(true.box, [one.box for one in best]).argmax()].points
        errors = np.linalg.norm(points[:, :2] - true.points[:, :2], axis=1)
        right = points.any(axis=1) & (errors <= PCK_RADIUS * max(true.box[2:]))
        hits += right[true.points[:, 2] > 0].tolist()
    return hits


def _figures(scores: Scores, points: Array) -> Figures:
    keys = [key for key in SCENE_METRICS if key != "pck"]
    figures = {key: float(getattr(scores, key)) for key in keys}
    figures["pck"] = float(points.mean()) if len(points) else np.nan
    counts = {"instances": scores.instances, "found": scores.found, "hits": scores.hits}
    return {key: value for key, value in figures.items() if np.isfinite(value)} | counts

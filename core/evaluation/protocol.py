"""The mining protocol: what the miner is told of the truth, and how its results are scored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal, TypeVar

import numpy as np

from partgraph.core import boxes
from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Array, Box
from partgraph.core.detected import Detection
from partgraph.core.evaluation import mining as metrics

Start = Literal["box", "quarter", "points", "none"]
Scores = dict[str, float]
Image = TypeVar("Image")

METRICS = {
    "corloc": "CorLoc",
    "pck": "PCK",
    "ap": "AP",
    "matching_rate": "matching rate",
    "selection_rate": "selection rate",
    "error_rate": "error rate",
    "span": "span",
    "parts": "parts",
    "energy_ratio": "energy ratio",
    "precision": "precision",
    "recall": "recall",
}
"""Each score's key, and its name in tables."""


@dataclass(frozen=True)
class ImageTruth:
    """The labels of one image.

    Attributes:
        points: (k, 2) of the first object, with NaN rows for those that are not labelled.
        mask: (height, width) bool.
    """

    boxes: tuple[Box, ...] = ()
    points: Array | None = None
    mask: Array | None = None


def examples_for(start: Start, image: str, truth: ImageTruth) -> list[Annotation]:
    """All that the miner learns of the truth, which is that of one image's first object."""
    if start == "box":
        return [Annotation(image, truth.boxes[0], truth.points)]
    if start == "quarter":
        return [Annotation(image, boxes.scaled(truth.boxes[0], 0.5))]
    if start == "points":
        return [Annotation(image, points=three_points(truth))]
    return []


def three_points(truth: ImageTruth) -> Array:
    """The object's innermost point, and two far from it that are at least half as deep inside."""
    from scipy.ndimage import distance_transform_edt

    low, high = (np.maximum(corner, 0).astype(int) for corner in boxes.corners(truth.boxes[0]))
    region = np.ones(np.maximum(high - low, 1)[::-1], bool)
    if truth.mask is not None and truth.mask[low[1] : high[1], low[0] : high[0]].any():
        region = truth.mask[low[1] : high[1], low[0] : high[0]]
    depth = distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    deep = np.argwhere(depth >= depth.max() / 2)
    chosen = [deep[depth[*deep.T].argmax()]]
    for _ in range(2):
        chosen.append(deep[np.linalg.norm(deep[:, None] - chosen, axis=2).min(1).argmax()])
    return np.asarray(np.array(chosen)[:, ::-1] + low + 0.5)


def split(images: Sequence[Image], seed: int) -> tuple[list[Image], list[Image]]:
    """Two thirds of `images` to mine and a third to test, at random (section 5.1.3)."""
    tested = np.random.default_rng(seed).permutation(len(images)) < len(images) / 3
    return list(compress(images, ~tested)), list(compress(images, tested))


@dataclass(frozen=True)
class Origin:
    """One pattern as it lies on its example.

    Attributes:
        parts: Its rows in a detection's parts.
        layout: Their (m, 2) positions.
        landmarks: The example's true points, if it has any.
        carried: Whether the miner was given those points, to carry into the other images.
    """

    parts: slice
    layout: Array
    landmarks: Array | None
    carried: bool = False


def score_image(
    best: Detection | None, truth: ImageTruth, nodes: Array, origins: Sequence[Origin]
) -> Scores:
    """The scores of an image that holds the object. `nodes` are its graph's (n, 2) positions."""
    known = truth.points is not None and np.isfinite(truth.points).all(1).sum() > 1
    asked = known and origins[0].carried and origins[0].landmarks is not None
    if best is None:
        missed = ["corloc", "matching_rate", "selection_rate", "span", *["pck"] * asked]
        return dict.fromkeys(missed, 0.0)
    scores = {"corloc": float(metrics.localised(best.box, truth.boxes))}
    if asked and truth.points is not None:
        carried = len(best.points) == len(truth.points)
        scores["pck"] = metrics.pck(best.points[:, :2], truth.points) if carried else 0.0

    origin = max(origins, key=lambda one: np.count_nonzero(best.parts[one.parts, 2]))
    found = best.parts[origin.parts, 2] > 0
    matched = best.parts[origin.parts][found, :2]
    on_objects = metrics.on_object(matched, truth.boxes, truth.mask)
    instance = int(on_objects.sum(1).argmax())
    box, right = truth.boxes[instance], on_objects[instance]
    available = metrics.on_object(nodes, box, truth.mask).sum()
    scores["selection_rate"] = float(min(1, right.sum() / max(available, 1)))
    scores["span"] = metrics.span(matched, box)
    if len(matched):
        scores["error_rate"] = float(1 - on_objects.any(0).mean())
    here, there = origin.landmarks, truth.points
    if here is not None and there is not None and np.isfinite(here + there).all(1).sum() > 2:
        right = metrics.corresponds(matched, origin.layout[found], here, there)
    scores["matching_rate"] = float(right.sum() / max(len(found), 1))
    return scores


def mean_scores(rows: Iterable[Mapping[str, float]]) -> Scores:
    """Each score's mean over the rows that have it."""
    rows = list(rows)
    columns = {
        key: [row[key] for row in rows if np.isfinite(row.get(key, np.nan))] for key in METRICS
    }
    return {key: float(np.mean(values)) for key, values in columns.items() if values}

"""Scores for scenes with many objects of several classes, as COCO defines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.detected import Detection
from partgraph.core.evaluation.mining import MIN_IOU, ranked_average_precision, ranked_hits

MIN_IOUS = np.linspace(MIN_IOU, 0.95, 10)
"""The overlaps over which AP is averaged."""

MAX_DETECTIONS = 500
"""Of one class in one image. COCO's usual 100 is too few for crowds."""


@dataclass(frozen=True)
class Scores:
    """How well one class, or all of them, was found.

    Attributes:
        ap50, ap: Average precision at an overlap of 0.5, and its mean over `MIN_IOUS`. NaN where
            there is no true object.
        hits: The labels that match a true object at an overlap of 0.5.
        found: The labels: detections that reach the threshold.
        instances: The true objects.
    """

    ap50: float
    ap: float
    hits: int
    found: int
    instances: int

    @property
    def precision(self) -> float:
        """The share of labels that are right; 0 if there are none."""
        return self.hits / max(self.found, 1)

    @property
    def recall(self) -> float:
        """The share of true objects that are labelled; 0 if there are none."""
        return self.hits / max(self.instances, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.hits / max(self.found + self.instances, 1)


def scores_by_class(
    found: Sequence[Sequence[Detection]],
    truth: Sequence[Sequence[Detection]],
    threshold: float = 0.0,
) -> dict[str, Scores]:
    """The scores of each class that is found or true, in the order of their names.

    Args:
        found, truth: The objects of each image, in the same order of images.
        threshold: The least score that counts for precision, recall and F1. AP ranks all.
    """
    names = sorted({one.category for image in (*found, *truth) for one in image})
    return {name: _class_scores(found, truth, name, threshold) for name in names}


def overall(by_class: dict[str, Scores]) -> Scores:
    """APs averaged over the classes that have true objects, and counts summed over all."""
    classes = by_class.values()
    known = [(one.ap50, one.ap) for one in classes if one.instances]
    ap50, ap = np.mean(known, axis=0).tolist() if known else (np.nan, np.nan)
    hits, found = sum(one.hits for one in classes), sum(one.found for one in classes)
    return Scores(ap50, ap, hits, found, sum(one.instances for one in classes))


def _class_scores(
    found: Sequence[Sequence[Detection]],
    truth: Sequence[Sequence[Detection]],
    name: str,
    threshold: float,
) -> Scores:
    pairs = [[(one.box, one.score) for one in image if one.category == name] for image in found]
    boxes = [[one.box for one in image if one.category == name] for image in truth]
    scores, hits = ranked_hits(pairs, boxes, MIN_IOUS, MAX_DETECTIONS)
    instances, kept = sum(map(len, boxes)), scores >= threshold
    aps = [ranked_average_precision(column, instances) for column in hits.T]
    return Scores(aps[0], float(np.mean(aps)), int(hits[kept, 0].sum()), int(kept.sum()), instances)

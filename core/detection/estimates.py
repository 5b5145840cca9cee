"""Estimate precision and recall by labelling each marked image without its own marks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core import boxes
from partgraph.core.classifier import Classifier, as_drawn
from partgraph.core.detection.name_training import NameTraining
from partgraph.core.detection.regression import Regression
from partgraph.core.detection.samples import TrainingImage
from partgraph.core.detection.suppression import suppress
from partgraph.core.evaluation.mining import MIN_IOU, ranked_hits

MIN_COUNT = 10
"""A share of fewer marks or labels than this says too little."""


@dataclass(frozen=True)
class Estimate:
    """One class's counts in the images that were held out.

    Attributes:
        marks, found: The marks, and those of them that got a label.
        labels, right: The labels in complete images, and those of them that lie on a mark. In any
            other image, a label beside the marks may be right too.
    """

    marks: int = 0
    found: int = 0
    labels: int = 0
    right: int = 0

    @property
    def precision(self) -> float | None:
        """None if there are too few labels to tell."""
        return self.right / self.labels if self.labels >= MIN_COUNT else None

    @property
    def recall(self) -> float | None:
        """None if there are too few marks to tell."""
        return self.found / self.marks if self.marks >= MIN_COUNT else None


def estimate(
    regression: Regression,
    classifier: Classifier,
    images: Sequence[TrainingImage],
    names: NameTraining | None,
) -> tuple[Estimate, ...]:
    """For each class. One that is marked in only one image has nothing left to be found by."""
    settings, count = classifier.space.settings, len(classifier.thresholds)
    spread = sum(np.bincount(one.marks.classes, minlength=count) > 0 for one in images)
    totals, testable = np.zeros((count, 4), int), np.flatnonzero(np.greater(spread, 1))
    for number, image in enumerate(images):
        marks = image.marks
        if not len(testable) or not (marks.complete or len(marks.boxes)):
            continue
        outputs = regression.outputs(image.embedded, number, marks_too=True)
        least = classifier.thresholds.min()
        found, outputs = suppress(image, outputs, settings, settings.max_objects, least)
        if names:
            tokens = image.tokens[boxes.nearest(found, image.boxes)]
            outputs = names.without(number).named(outputs, tokens, image.keypoints, found)
        # With its only marks held out, a class's objects would count against its look-alikes.
        unknown = marks.boxes[~np.isin(marks.classes, testable)]
        fair = ~(boxes.overlaps(found, unknown) >= MIN_IOU).any(axis=1)
        for k in testable:
            own = fair & (outputs.argmax(axis=1) == k) & (outputs[:, k] >= classifier.thresholds[k])
            drawn = as_drawn(found[own], classifier.box_offsets[k]).tolist()
            true = marks.boxes[marks.classes == k].tolist()
            _, hits = ranked_hits([[*zip(drawn, outputs[own, k], strict=True)]], [true], [MIN_IOU])
            totals[k] += len(true), hits.sum(), *(marks.complete * np.r_[len(hits), hits.sum()])
    return tuple(Estimate(*row) for row in totals.tolist())

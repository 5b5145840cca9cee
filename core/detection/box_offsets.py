"""Learn how the user draws each class's boxes, against the network's."""

from collections.abc import Sequence

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.classifier import Classifier, pooled
from partgraph.core.detection.samples import TrainingImage
from partgraph.core.detection.suppression import suppress

USUAL = np.array([0, 0, 0.02, 0.04])
"""People draw a little more loosely than the network."""

DOUBT = np.array([np.inf, 10, 4, 4])
"""For each offset, the marks that it takes to be half believed. A mark may be carelessly drawn, or
on a cropped object; and a sideways shift flips with the object."""

ISOTROPY = 0.5
"""The share of what one side of a mark says that is taken to hold for both."""


def box_offsets(classifier: Classifier, images: Sequence[TrainingImage]) -> Array:
    """`Classifier.box_offsets`, from what it finds at the marks, shrunk by their noise.

    Each class starts from what all the marks say of the user.
    """
    settings, classes, rows = classifier.space.settings, [], []
    for image in (one for one in images if len(one.marks.boxes)):
        outputs = pooled(classifier.outputs(image.embedded), settings)
        found, _ = suppress(image, outputs, settings, settings.max_objects, 0.01)
        if not len(found):
            continue
        overlaps = boxes.overlaps(image.marks.boxes, found)
        near = overlaps.max(axis=1) > 0.4
        drawn, found = image.marks.boxes[near], found[overlaps.argmax(axis=1)[near]]
        shifts = (drawn[:, :2] - found[:, :2] + (drawn[:, 2:] - found[:, 2:]) / 2) / found[:, 2:]
        rows += np.hstack([shifts, np.log(drawn[:, 2:] / found[:, 2:])]).tolist()
        classes += image.marks.classes[near].tolist()
    seen = np.reshape(rows, (-1, 4))
    seen[:, 2:] += ISOTROPY * (seen[:, 2:].mean(axis=1, keepdims=True) - seen[:, 2:])
    shared, count = _updated(USUAL, seen), len(classifier.thresholds)
    return np.array([_updated(shared, seen[np.equal(classes, k)]) for k in range(count)])


def _updated(expected: Array, seen: Array) -> Array:
    if not len(seen):
        return expected
    return np.asarray(expected + (np.median(seen, axis=0) - expected) / (1 + DOUBT / len(seen)))

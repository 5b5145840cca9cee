"""Train the classifier on the marks, and then on the sure objects of the unlabelled images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.classifier import Classifier, FeatureSpace, as_drawn
from partgraph.core.detection import sure_objects
from partgraph.core.detection.box_offsets import box_offsets
from partgraph.core.detection.estimates import Estimate, estimate
from partgraph.core.detection.name_training import NameTraining
from partgraph.core.detection.regression import Regression
from partgraph.core.detection.samples import (
    ImageMarks,
    Samples,
    TrainingImage,
    labelled,
    nearest,
    spaced,
)
from partgraph.core.detection.sure_objects import Offer
from partgraph.core.naming import Namer
from partgraph.core.scene import Mapper, serial

MAX_SAMPLES = 600
"""The rows from marks that are taken at first, of objects and of background each. As many again are
then taken where those leave the largest errors. Time grows with the cube."""

UNKNOWN_SAMPLES, UNKNOWN_WEIGHT = 200, 0.005
"""Most candidates are background, so this many from the unlabelled images count as that, weakly."""

FIRST_SURE, MAX_SURE = 3, 300
"""The sure objects of a class double in each round from the first, up to the second in all."""

SURE_SAMPLES, SURE_WEIGHT = 8, 0.15
"""The rows from each sure object, and their weight against a mark's. More drifts faster."""

RESCORED = 120
"""After the first round, only this many of an image's candidates can become sure objects."""

THRESHOLD_SHARE, THRESHOLDS = 0.58, (0.15, 0.4)
"""The output that scores 0.5 is this share of what a class's objects usually get when they are held
out, within these limits. A class whose objects all look the same then refuses its look-alikes."""

NEGATIVES_REFUSED = 0.98
"""The threshold rises above this share of the images that are given as negatives."""


class Trained(NamedTuple):
    """A classifier, its plausible offers, best first and as the user draws, and its estimates."""

    classifier: Classifier
    offers: list[Offer]
    estimates: tuple[Estimate, ...]


def train(
    space: FeatureSpace,
    images: Sequence[TrainingImage],
    classes: int,
    rounds: int,
    negatives: Sequence[Array] = (),
    mapper: Mapper = serial,
) -> Trained:
    """Train for this many rounds of sure objects.

    Only the last offers go by the namer: its choices, fed back, let look-alike classes drift.

    Args:
        negatives: The embedded candidates of images that hold no object.
        mapper: Shares out the images of each round.
    """
    given = _given(space, images, classes, negatives)
    regression = Regression(space, given)
    if refused := _not_of_class(regression, images):
        refusals = Samples.joined(refused)
        given = Samples.joined([given, refusals.take(refusals.representatives(MAX_SAMPLES))])
        regression = Regression(space, given)
    anchor, names = regression, None
    if len({k for one in images for k in one.marks.classes}) > 1:
        names = NameTraining(images, classes)
        names = names if len(names.namer.keypoints) else None
    namer = names.namer if names else None
    marked = [one.take(nearest(one.boxes, one.marks.boxes)) for one in images]
    open_images = {k: image for k, image in enumerate(images) if not image.marks.complete}
    for number in range(rounds + 1):
        score = partial(_scored, regression, namer if number == rounds else None)
        scored = mapper(score, list(open_images.items()))
        open_images = {k: image for k, (image, _) in zip(open_images, scored, strict=True)}
        offers = sure_objects.plausible([one for _, own in scored for one in own], marked, space)
        if number < rounds:
            quota = min(FIRST_SURE * 2**number, -(-MAX_SURE // classes))
            sure = sure_objects.sure(offers, quota, marked, space)
            samples = Samples.joined([given, *_guessed(sure, images, classes)])
            regression = Regression(space, samples, anchor if number == rounds - 1 else None)

    thresholds = _thresholds(offers, classes)
    if negatives:
        numbered = enumerate(negatives, len(images))
        best = [regression.outputs(embedded, k).max(axis=0) for k, embedded in numbered]
        thresholds = np.maximum(thresholds, np.quantile(best, NEGATIVES_REFUSED, axis=0))
    support, offsets = regression.samples.embedded, np.zeros((classes, 4))
    classifier = Classifier(space, support, regression.coefficients(), thresholds, offsets, namer)
    offsets = box_offsets(classifier, images)
    found = [replace(one, box=as_drawn(one.box[None], offsets[one.category])[0]) for one in offers]
    classifier = replace(classifier, box_offsets=offsets)
    return Trained(classifier, found, estimate(regression, classifier, images, names))


def _scored(
    regression: Regression, namer: Namer | None, numbered: tuple[int, TrainingImage]
) -> tuple[TrainingImage, list[Offer]]:
    """An image with only its best candidates, and its offers."""
    number, image = numbered
    outputs = regression.outputs(image.embedded, number)
    best = np.argsort(-outputs.max(axis=1), kind="stable")[:RESCORED]
    return image.take(best), sure_objects.offers_of(number, image, outputs, regression.space, namer)


def _given(
    space: FeatureSpace, images: Sequence[TrainingImage], classes: int, negatives: Sequence[Array]
) -> Samples:
    """The rows that every round has."""
    said, unknown = [], []
    for number, image in enumerate(images):
        rows, targets = labelled(image.boxes, image.marks, classes)
        said.append(Samples.of(image.embedded[rows], targets, 1, number, said=True))
        if not image.marks.complete:
            some = spaced(np.arange(len(image.boxes)), 2 + -(-UNKNOWN_SAMPLES // len(images)))[1:-1]
            blank = np.zeros((len(some), classes))
            unknown.append(Samples.of(image.embedded[some], blank, UNKNOWN_WEIGHT))
    for k, embedded in enumerate(negatives, len(images)):
        some = embedded[: 3 * SURE_SAMPLES : 3]
        said.append(Samples.of(some, np.zeros((len(some), classes)), 1, k))
    return Samples.joined([_telling(space, Samples.joined(said)), *unknown])


def _telling(space: FeatureSpace, said: Samples) -> Samples:
    """Some rows of each kind, and those that they fail to explain. So every mark is heard."""
    chosen = said.representatives(MAX_SAMPLES)
    rest = np.setdiff1d(np.arange(len(said)), chosen)
    if len(rest) > MAX_SAMPLES:
        first, others = said.take(chosen), said.take(rest)
        coefficients = Regression(space, first).coefficients()
        outputs = space.expansion(others.embedded, first.embedded, coefficients)
        errors = np.abs(outputs.clip(0, 1) - others.targets).max(axis=1)
        rest = rest[np.argsort(-errors, kind="stable")[:MAX_SAMPLES]]
    return said.take(np.concatenate([chosen, rest]))


def _not_of_class(regression: Regression, images: Sequence[TrainingImage]) -> list[Samples]:
    """Rows for the boxes that are not of some class. For the others they keep their outputs."""
    samples = []
    for number, image in enumerate(images):
        marks = image.marks
        on = (boxes.overlaps(image.boxes, marks.rejected) > 0.5) & (marks.rejected_classes >= 0)
        rows, columns = np.nonzero(on)
        if len(rows):
            targets = regression.outputs(image.embedded, number).clip(0, 1)
            targets[rows, marks.rejected_classes[columns]] = 0
            rows = np.unique(rows)
            samples.append(Samples.of(image.embedded[rows], targets[rows], 1, number, said=True))
    return samples


def _thresholds(offers: Sequence[Offer], classes: int) -> Array:
    """(C,) from the outputs of each class's plausible offers."""
    outputs = [[one.output for one in offers if one.category == k] for k in range(classes)]
    usual = [THRESHOLD_SHARE * np.median(own) if own else np.mean(THRESHOLDS) for own in outputs]
    return np.asarray(np.clip(usual, *THRESHOLDS))


def _guessed(sure: Sequence[Offer], images: Sequence[TrainingImage], classes: int) -> list[Samples]:
    """The rows from sure objects."""
    samples = []
    for number in dict.fromkeys(one.image for one in sure):
        image, own = images[number], [one for one in sure if one.image == number]
        marks = ImageMarks(np.array([o.box for o in own]), np.array([o.category for o in own]))
        rows, targets = labelled(image.boxes, marks, classes)
        fits = spaced(np.flatnonzero(nearest(image.boxes, marks.boxes)[rows]), 2 * len(own))
        some = np.union1d(spaced(np.arange(len(rows)), SURE_SAMPLES * len(own)), fits)
        samples.append(Samples.of(image.embedded[rows[some]], targets[some], SURE_WEIGHT, number))
    return samples

"""Train the classifier on the marks, and then on the sure objects of the unlabelled images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.classifier import Classifier, FeatureSpace, as_drawn, pooled
from partgraph.core.detection import sure_objects
from partgraph.core.detection.samples import (
    ImageMarks,
    Samples,
    TrainingImage,
    labelled,
    nearest,
    spaced,
)
from partgraph.core.detection.suppression import suppress
from partgraph.core.detection.sure_objects import Offer

RIDGE = 0.3
"""More generalises further from each mark; less holds closer to it."""

MAX_SAMPLES = 1500
"""From the marks, of objects and of background each. Time grows with the cube."""

UNKNOWN_SAMPLES, UNKNOWN_WEIGHT = 200, 0.02
"""Most candidates are background, so this many from the unlabelled images count as that, weakly."""

FIRST_SURE, MAX_SURE = 3, 300
"""The sure objects of a class double in each round from the first, up to the second in all."""

SURE_SAMPLES, SURE_WEIGHT = 12, 0.15
"""The rows from each sure object, and their weight against a mark's. More drifts faster."""

ANCHOR_SHARE = 0.4
"""The final share of the regression on the marks alone. It keeps look-alike classes from trading
objects, and more learns less from the folder."""

RESCORED = 120
"""After the first round, only this many of an image's candidates can become sure objects."""

THRESHOLD_SHARE, THRESHOLDS = 0.58, (0.15, 0.4)
"""The output that scores 0.5 is this share of what a class's objects usually get when they are held
out, within these limits. A class whose objects all look the same then refuses its look-alikes."""

NEGATIVES_REFUSED = 0.98
"""The threshold rises above this share of the images that are given as negatives."""

OFFSET_NOISE, ODD_MARK = 0.12, 0.4
"""How far a box's side differs between the user and the network by chance, as a share, and how
far the variance grows with the difference: one mark may be on a cropped or hidden object."""


class _Regression:
    """Kernel ridge regression, whose outputs can leave out an image's own rows exactly.

    Args:
        anchor: The regression on the first of these samples, which this one is averaged with.
    """

    def __init__(
        self, space: FeatureSpace, samples: Samples, anchor: "_Regression | None" = None
    ) -> None:
        from scipy.linalg import inv

        self._space, self.samples = space, samples
        kernel = space.kernel(samples.embedded, samples.embedded)
        kernel[np.diag_indices(len(kernel))] += RIDGE / samples.weights
        self._inverse = inv(kernel, overwrite_a=True, check_finite=False)
        self._own = self._inverse @ samples.targets * (1 - ANCHOR_SHARE if anchor else 1)
        self._anchor = anchor

    def coefficients(self, without: int | None = None) -> Array:
        """(N, C). With its own rows left in, an image's mistakes would confirm themselves."""
        rows = np.flatnonzero(self.samples.images == without)
        columns = self._inverse[rows].T
        coefficients = self._own - columns @ np.linalg.solve(columns[rows], self._own[rows])
        if self._anchor:
            anchored = self._anchor.coefficients(without)
            coefficients[: len(anchored)] += ANCHOR_SHARE * anchored
        return np.asarray(coefficients)

    def outputs(self, embedded: Array, without: int) -> Array:
        """(n, C) for the candidates of the image of this index."""
        outputs = self._space.kernel(embedded, self.samples.embedded) @ self.coefficients(without)
        return pooled(outputs, self._space.settings)


def train(
    space: FeatureSpace,
    images: Sequence[TrainingImage],
    classes: int,
    rounds: int,
    negatives: Sequence[Array] = (),
) -> tuple[Classifier, list[Offer]]:
    """The classifier, and its plausible offers, best first, with boxes as the user draws them.

    Args:
        negatives: The embedded candidates of images that hold no object.
    """
    given = _given(images, classes, negatives)
    regression = _Regression(space, given)
    if refused := _not_of_class(regression, images):
        given = Samples.joined([given, Samples.joined(refused).thinned(MAX_SAMPLES // 3)])
        regression = _Regression(space, given)
    anchor = regression
    marked = [one.take(nearest(one.boxes, one.marks.boxes)) for one in images]
    open_images = {k: image for k, image in enumerate(images) if not image.marks.complete}
    for number in range(rounds + 1):
        offers = []
        for k, image in open_images.items():
            outputs = regression.outputs(image.embedded, k)
            offers += sure_objects.offers_of(k, image, outputs, space)
            open_images[k] = image.take(np.argsort(-outputs.max(axis=1), kind="stable")[:RESCORED])
        offers = sure_objects.plausible(offers, marked, space)
        if number < rounds:
            quota = min(FIRST_SURE * 2**number, -(-MAX_SURE // classes))
            sure = sure_objects.sure(offers, quota, marked, space)
            samples = Samples.joined([given, *_guessed(sure, images, classes)])
            regression = _Regression(space, samples, anchor if number == rounds - 1 else None)

    thresholds = _thresholds(offers, classes)
    if negatives:
        numbered = enumerate(negatives, len(images))
        best = [regression.outputs(embedded, k).max(axis=0) for k, embedded in numbered]
        thresholds = np.maximum(thresholds, np.quantile(best, NEGATIVES_REFUSED, axis=0))
    support, offsets = regression.samples.embedded, np.zeros((classes, 4))
    classifier = Classifier(space, support, regression.coefficients(), thresholds, offsets)
    offsets = _box_offsets(classifier, images)
    found = [replace(one, box=as_drawn(one.box[None], offsets[one.category])[0]) for one in offers]
    return replace(classifier, box_offsets=offsets), found


def _given(images: Sequence[TrainingImage], classes: int, negatives: Sequence[Array]) -> Samples:
    """The rows that every round has."""
    said, unknown = [], []
    for image in images:
        rows, targets = labelled(image.boxes, image.marks, classes)
        said.append(Samples.of(image.embedded[rows], targets, 1))
        if not image.marks.complete:
            some = spaced(np.arange(len(image.boxes)), 2 + -(-UNKNOWN_SAMPLES // len(images)))[1:-1]
            blank = np.zeros((len(some), classes))
            unknown.append(Samples.of(image.embedded[some], blank, UNKNOWN_WEIGHT))
    for k, embedded in enumerate(negatives, len(images)):
        some = embedded[: 3 * SURE_SAMPLES : 3]
        said.append(Samples.of(some, np.zeros((len(some), classes)), 1, k))
    return Samples.joined([Samples.joined(said).thinned(MAX_SAMPLES), *unknown])


def _not_of_class(regression: _Regression, images: Sequence[TrainingImage]) -> list[Samples]:
    """Rows for the boxes that are not of some class. For the others they keep their outputs."""
    samples = []
    for number, image in enumerate(images):
        marks = image.marks
        on = (boxes.overlaps(image.boxes, marks.rejected) > 0.5) & (marks.rejected_classes >= 0)
        rows, columns = np.nonzero(on)
        if len(rows):
            targets = regression.outputs(image.embedded, number).clip(0, 1)
            targets[rows, marks.rejected_classes[columns]] = 0
            samples.append(Samples.of(image.embedded[on.any(axis=1)], targets[on.any(axis=1)], 1))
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


def _box_offsets(classifier: Classifier, images: Sequence[TrainingImage]) -> Array:
    """`Classifier.box_offsets`, from what it finds at the marks, shrunk by their noise."""
    settings, classes, rows = classifier.space.settings, [], []
    for image in (one for one in images if len(one.marks.boxes)):
        outputs = pooled(classifier.outputs(image.embedded), settings)
        found, _ = suppress(image.boxes, outputs, settings, settings.max_objects, 0.01)
        if not len(found):
            continue
        overlaps = boxes.overlaps(image.marks.boxes, found)
        near = overlaps.max(axis=1) > 0.4
        drawn, found = image.marks.boxes[near], found[overlaps.argmax(axis=1)[near]]
        shifts = (drawn[:, :2] - found[:, :2] + (drawn[:, 2:] - found[:, 2:]) / 2) / found[:, 2:]
        rows += np.hstack([shifts, np.log(drawn[:, 2:] / found[:, 2:])]).tolist()
        classes += image.marks.classes[near].tolist()
    offsets = np.zeros_like(classifier.box_offsets)
    for k in set(classes):
        own = np.array(rows)[np.equal(classes, k)]
        usual = np.median(own, axis=0) * (0, 1, 1, 1)  # A sideways shift flips with the object.
        size = np.square(usual * (2, 2, 1, 1))
        offsets[k] = usual * size / (size + (OFFSET_NOISE**2 + ODD_MARK * size) / len(own))
    return offsets

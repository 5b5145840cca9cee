"""Train the classifier on the marks, and then on the sure objects of the unlabelled images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array
from partgraph.core.classifier import Classifier, FeatureSpace, as_drawn, pooled
from partgraph.core.detection.samples import ImageMarks, Samples, labelled, nearest, spaced
from partgraph.core.detection.suppression import suppress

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

MIN_SURE = 0.4
"""A sure object has this share of the output that the folder's clearer images reach. It keeps a
rare class from filling its quota with background."""

DUPLICATE = 0.85
"""An object this like one that already teaches adds nothing, and leaves its place to another."""

MIN_LIKENESS = 0.35
"""A sure object's mean token has this cosine with one that already teaches. The outputs alone
would admit any clear object, once a folder runs out of the marked class."""

RESCORED = 120
"""After the first round, only this many of an image's candidates can become sure objects."""

THRESHOLD = 0.3
"""The output that scores 0.5."""

NEGATIVES_REFUSED = 0.98
"""The threshold rises above this share of the images that are given as negatives."""

OFFSET_NOISE, ODD_MARK = 0.12, 0.4
"""How far a box's side differs between the user and the network by chance, as a share, and how
far the variance grows with the difference: one mark may be on a cropped or hidden object."""


@dataclass(frozen=True)
class TrainingImage:
    """One image's marks, and its candidates: boxes, embeddings and mean tokens."""

    marks: ImageMarks
    boxes: Array
    embedded: Array
    tokens: Array

    def take(self, rows: Array) -> "TrainingImage":
        """With only these candidates."""
        return TrainingImage(self.marks, self.boxes[rows], self.embedded[rows], self.tokens[rows])


@dataclass(frozen=True)
class SureObject:
    """An unmarked object that the classifier learned from. `image` is an index."""

    image: int
    category: int
    box: Array
    output: float
    embedded: Array
    token: Array


class _Regression:
    """Kernel ridge regression, whose outputs can leave out an image's own rows exactly."""

    def __init__(self, space: FeatureSpace, samples: Samples) -> None:
        from scipy.linalg import inv

        self._space, self.samples = space, samples
        kernel = space.kernel(samples.embedded, samples.embedded)
        kernel[np.diag_indices(len(kernel))] += RIDGE / samples.weights
        self._inverse = inv(kernel, overwrite_a=True, check_finite=False)
        self.coefficients = self._inverse @ samples.targets

    def outputs(self, embedded: Array, without: int) -> Array:
        """(n, C). With its own rows left in, an image's mistakes would confirm themselves."""
        own = np.flatnonzero(self.samples.images == without)
        columns = self._inverse[own].T
        others = self.coefficients - columns @ np.linalg.solve(columns[own], self.coefficients[own])
        outputs = self._space.kernel(embedded, self.samples.embedded) @ others
        return pooled(outputs, self._space.settings)


def train(
    space: FeatureSpace,
    images: Sequence[TrainingImage],
    classes: int,
    rounds: int,
    negatives: Sequence[Array] = (),
) -> tuple[Classifier, list[SureObject]]:
    """The classifier, and the sure objects of its last round, with boxes as the user draws them.

    Args:
        negatives: The embedded candidates of images that hold no object.
    """
    given = _given(images, classes, negatives)
    regression, sure = _Regression(space, given), list[SureObject]()
    marked = [one.take(nearest(one.boxes, one.marks.boxes)) for one in images]
    open_images = {k: image for k, image in enumerate(images) if not image.marks.complete}
    for number in range(rounds):
        offers = []
        for k, image in open_images.items():
            outputs = regression.outputs(image.embedded, k)
            offers += _offers(k, image, outputs, space)
            rows = np.argsort(-outputs.max(axis=1), kind="stable")[:RESCORED]
            open_images[k] = image.take(rows)
        quota = min(FIRST_SURE * 2**number, -(-MAX_SURE // classes))
        sure = _choose(offers, quota, marked, space)
        regression = _Regression(space, Samples.joined([given, *_guessed(sure, images, classes)]))

    thresholds = np.full(classes, THRESHOLD)
    if negatives:
        numbered = enumerate(negatives, len(images))
        best = [regression.outputs(embedded, k).max(axis=0) for k, embedded in numbered]
        thresholds = np.maximum(thresholds, np.quantile(best, NEGATIVES_REFUSED, axis=0))
    support, offsets = regression.samples.embedded, np.zeros((classes, 4))
    classifier = Classifier(space, support, regression.coefficients, thresholds, offsets)
    offsets = _box_offsets(classifier, images)
    sure = [replace(one, box=as_drawn(one.box[None], offsets[one.category])[0]) for one in sure]
    return replace(classifier, box_offsets=offsets), sure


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


def _offers(
    number: int, image: TrainingImage, outputs: Array, space: FeatureSpace
) -> list[SureObject]:
    """The image's best unmarked object of each class."""
    marks = image.marks
    found, scores = suppress(image.boxes, outputs, space.settings, 20 + len(marks.boxes), 0.01)
    classes = scores.argmax(axis=1)
    refused = (marks.rejected_classes < 0) | (marks.rejected_classes == classes[:, None])
    taken = (boxes.overlaps(found, marks.boxes) > 0.3).any(axis=1)
    taken |= (refused & (boxes.overlaps(found, marks.rejected) > 0.5)).any(axis=1)
    free = np.flatnonzero(~taken)
    rows = free[np.unique(classes[free], return_index=True)[1]]
    fits = boxes.overlaps(found[rows], image.boxes).argmax(axis=1)
    return [
        SureObject(
            number,
            int(classes[k]),
            found[k],
            float(scores[k].max()),
            image.embedded[fit],
            _unit(image.tokens[fit]),
        )
        for k, fit in zip(rows, fits, strict=True)
    ]


def _choose(
    offers: Sequence[SureObject], quota: int, marked: Sequence[TrainingImage], space: FeatureSpace
) -> list[SureObject]:
    """Up to `quota` offers of each class, best first."""
    distinct: list[SureObject] = []
    known = np.vstack([one.embedded for one in marked])
    tokens = _unit(np.vstack([one.tokens for one in marked]))
    for offer in sorted(offers, key=lambda one: -one.output):
        new = space.similarity(offer.embedded[None], known).max() < DUPLICATE
        if new and (tokens @ offer.token).max() > MIN_LIKENESS:
            distinct.append(offer)
            known, tokens = np.vstack([known, offer.embedded]), np.vstack([tokens, offer.token])
    best = sorted({one.image: one.output for one in reversed(distinct)}.values(), reverse=True)
    least = MIN_SURE * best[min(len(best) // 2, 10)] if best else 0
    by_class = defaultdict(list)
    for one in distinct:
        if one.output > least:
            by_class[one.category].append(one)
    return [one for each in by_class.values() for one in each[:quota]]


def _unit(tokens: Array) -> Array:
    tokens = tokens.astype(np.float32)
    return np.asarray(tokens / np.linalg.norm(tokens, axis=-1, keepdims=True))


def _guessed(
    sure: Sequence[SureObject], images: Sequence[TrainingImage], classes: int
) -> list[Samples]:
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

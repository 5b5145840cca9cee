"""Choose the unmarked objects that the classifier may learn from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, unit
from partgraph.core.classifier import FeatureSpace
from partgraph.core.detection.samples import TrainingImage
from partgraph.core.detection.suppression import suppress
from partgraph.core.naming import Namer

MAX_OFFERS = 30
"""From one image. All count for the threshold, which is therefore lower in crowds."""

MIN_SURE, MIN_OUTPUT = 0.4, 0.08
"""A sure object has this share of what the best third of the images reach, and at least this
output. They keep a rare class from filling its quota with background."""

MIN_IMAGES = 12
"""A class's quota is spread over at least this many images. Fewer lets one scene's look prevail."""

DUPLICATE = 0.85
"""An object this like one that already teaches adds nothing, and leaves its place to another."""

MIN_LIKENESS, MAX_WITNESSES = 0.35, 200
"""A sure object's mean token has this cosine with a mark's, or with one of this many better offers.
The outputs alone would admit any clear object, once a folder runs out of the marked class."""

CLOSE_LIKENESS = 0.72
"""With this cosine an image's best offer passes even if it is weak, since the output falls steeply
where an object is much smaller than its mark. Among several classes it may as well be another's."""


@dataclass(frozen=True)
class Offer:
    """An unmarked object that may be of a class. `image` and `category` are indices."""

    image: int
    category: int
    box: Array
    output: float
    embedded: Array
    token: Array


def offers_of(
    number: int, image: TrainingImage, outputs: Array, space: FeatureSpace, namer: Namer | None
) -> list[Offer]:
    """The offers of the image of this index, given its candidates' outputs."""
    marks = image.marks
    found, scores = suppress(
        image, outputs, space.settings, MAX_OFFERS + len(marks.boxes), MIN_OUTPUT
    )
    fits = image.take(boxes.nearest(found, image.boxes))
    if namer:
        scores = namer.named(scores, fits.tokens, image.keypoints, found)
    classes, tokens = scores.argmax(axis=1), unit(fits.tokens)
    refused = (marks.rejected_classes < 0) | (marks.rejected_classes == classes[:, None])
    taken = (boxes.overlaps(found, marks.boxes) > 0.3).any(axis=1)
    taken |= (refused & (boxes.overlaps(found, marks.rejected) > 0.5)).any(axis=1)
    return [
        Offer(
            number, int(classes[k]), found[k], float(scores[k].max()), fits.embedded[k], tokens[k]
        )
        for k in np.flatnonzero(~taken)
    ]


def plausible(
    offers: Sequence[Offer], marked: Sequence[TrainingImage], space: FeatureSpace
) -> list[Offer]:
    """The offers that may be right, best first. `marked` holds each image's candidates on marks."""
    offers = sorted(offers, key=lambda one: -one.output)
    firsts = {one.image: one for one in reversed(offers)}
    copies = _copies([one for one in offers if one is firsts[one.image]], marked, space)
    offers = [one for one in offers if one.image not in copies or one is not firsts[one.image]]
    best = sorted((one.output for one in firsts.values() if one.image not in copies), reverse=True)
    least = MIN_SURE * best[len(best) // 3] if best else np.inf
    several = len({k for one in marked for k in one.marks.classes}) > 1
    tokens, kept = unit(np.vstack([one.tokens for one in marked])), []
    for offer in offers:
        likeness = (tokens @ offer.token).max()
        strong = offer.output > least and likeness > MIN_LIKENESS
        alone = not several and offer is firsts[offer.image] and not len(marked[offer.image].boxes)
        if strong or (alone and likeness > CLOSE_LIKENESS):
            kept.append(offer)
            tokens = np.vstack([tokens, offer.token]) if len(kept) <= MAX_WITNESSES else tokens
    return kept


def sure(
    offers: Sequence[Offer], quota: int, marked: Sequence[TrainingImage], space: FeatureSpace
) -> list[Offer]:
    """The first `quota` offers of each class that are no near copies, few from any one image."""
    known, each = np.vstack([one.embedded for one in marked]), max(quota // MIN_IMAGES, 1)
    by_class: dict[int, list[Offer]] = defaultdict(list)
    for offer in offers:
        own = by_class[offer.category]
        room = len(own) < quota and sum(one.image == offer.image for one in own) < each
        if room and space.similarity(offer.embedded[None], known).max() < DUPLICATE:
            own.append(offer)
            known = np.vstack([known, offer.embedded])
    return [one for own in by_class.values() for one in own]


def _copies(
    firsts: Sequence[Offer], marked: Sequence[TrainingImage], space: FeatureSpace
) -> set[int]:
    """The images whose best offers repeat a mark or a better one, in look and in place.

    A burst of one picture would otherwise set the bar for the whole folder.
    """
    known = np.vstack([one.embedded for one in marked])
    places, copies = np.vstack([one.boxes for one in marked]), set()
    for offer in firsts:
        alike = space.similarity(offer.embedded[None], known) > DUPLICATE
        if (alike & (boxes.overlaps(offer.box[None], places) > 0.5)).any():
            copies.add(offer.image)
        known, places = np.vstack([known, offer.embedded]), np.vstack([places, offer.box])
    return copies

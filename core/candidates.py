"""An image's candidates: its likelier proposals, each with features from both networks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array, kernel, lengths
from partgraph.core.proposals import Proposals
from partgraph.core.tiles import TileSums
from partgraph.core.tuning import CandidateSettings

LOG_SIZES, SIZE_WIDTH = np.linspace(-4, 0, 6), 0.8
"""The centres and the width of the bumps that code a box's side, as a log share of its image's."""


@dataclass(frozen=True)
class Candidates:
    """Boxes that may hold an object, the likeliest first.

    Attributes:
        boxes: (n, 4) in pixels.
        features: Three (n, D) blocks: OWL-ViT's embedding, the mean token towards the box's
            centre, and the contrast between the tokens in the box and those round it.
        objectness: (n,) log odds of being an object of any class, up to a constant.
        places: (n, 10) a code of each box's size and position in its image.
        votes: (n,) each box's weight where those on one object are averaged.
    """

    boxes: Array
    features: tuple[Array, ...]
    objectness: Array
    places: Array
    votes: Array

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def tokens(self) -> Array:
        """(n, D) the block of mean tokens."""
        return self.features[1]

    @classmethod
    def joined(cls, many: Sequence["Candidates"]) -> "Candidates":
        """All their rows."""
        columns = (
            (one.boxes, one.objectness, one.places, one.votes, *one.features) for one in many
        )
        found, objectness, places, votes, *features = map(
            np.concatenate, zip(*columns, strict=True)
        )
        return cls(found, tuple(features), objectness, places, votes)

    def take(self, rows: Array | slice) -> "Candidates":
        """Only these rows."""
        features = tuple(block[rows] for block in self.features)
        others = (column[rows] for column in (self.objectness, self.places, self.votes))
        return Candidates(self.boxes[rows], features, *others)


def describe(proposals: Proposals, tiles: TileSums, settings: CandidateSettings) -> Candidates:
    """All of an image's proposals, as candidates."""
    found = proposals.boxes
    centres, sides = found[:, :2] + found[:, 2:] / 2, np.maximum(found[:, 2:], tiles.tile / 2)
    inside, area = tiles.means(centres, sides)
    wide, whole = tiles.means(
        centres, np.maximum(settings.ring * sides, found[:, 2:] + settings.ring * tiles.tile)
    )
    # The half tile more takes the contrast to 0 where a box fills the image and has no ring.
    contrast = np.subtract(inside, wide, out=wide)[:, :-1]
    contrast *= whole / (whole - area + 0.5)
    cues = [
        proposals.objectness,
        *_neighbourhood(proposals),
        lengths(contrast),
    ]
    objectness = np.array(settings.cue_weights, np.float32) @ np.array(cues, np.float32)
    order = np.argsort(-objectness, kind="stable")
    embeddings = proposals.embeddings[order].astype(np.float32)
    embeddings -= settings.image_share * embeddings[: -(-len(order) // 2)].mean(axis=0)
    tokens = tiles.means(centres[order], settings.core * sides[order])[0]
    tokens += inside[order]
    features = embeddings, tokens[:, :-1] / 2, contrast[order]
    places = _places(found[order], tiles.graph.size)
    votes = np.exp(settings.vote_objectness * (proposals.objectness - proposals.objectness.max()))
    return Candidates(found[order], features, objectness[order], places, votes[order])


def likelier(candidates: Candidates, settings: CandidateSettings) -> Candidates:
    """Those that are worth a score."""
    return candidates.take(slice(int(np.ceil(settings.kept_share * len(candidates)))))


def _places(found: Array, size: tuple[int, int]) -> Array:
    shares = found[:, 2:] / size
    log_sizes = np.log(shares.prod(axis=1, keepdims=True) + 1e-9) / 2
    bumps = np.exp(-0.5 * np.square((log_sizes.clip(LOG_SIZES[0]) - LOG_SIZES) / SIZE_WIDTH))
    centres = found[:, :2] / size + shares / 2 - 0.5
    return np.hstack([bumps, centres, np.square(centres)], dtype=np.float32)


def _neighbourhood(proposals: Proposals) -> tuple[Array, Array]:
    """The best objectness among the boxes that agree with each, and the log of their number."""
    columns = np.array([*proposals.boxes.T, proposals.objectness], np.float32)
    best, counts = _agreeing(columns)
    return best, np.log(np.maximum(counts, 1))


@kernel
def _agreeing(columns: Array) -> tuple[Array, Array]:
    """Of boxes and their objectness, as five rows. Two agree if they overlap by more than half."""
    x, y, width, height, objectness = columns[0], columns[1], columns[2], columns[3], columns[4]
    best, counts, zero = objectness.copy(), np.zeros(len(x), np.int32), np.float32(0)
    for i in range(len(x)):
        left, top, right, bottom = x[i], y[i], x[i] + width[i], y[i] + height[i]
        area, own = width[i] * height[i], objectness[i]
        for j in range(len(x)):
            across = max(min(right, x[j] + width[j]) - max(left, x[j]), zero)
            down = max(min(bottom, y[j] + height[j]) - max(top, y[j]), zero)
            agree = np.float32(3) * across * down > area + width[j] * height[j]
            best[j] = max(best[j], own) if agree else best[j]
            counts[j] += agree
    return best, counts

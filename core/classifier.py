"""The classifier of candidates: kernel ridge regression, with one output for each class."""

from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array, kernel, lengths
from partgraph.core.candidates import Candidates
from partgraph.core.naming import Namer
from partgraph.core.tuning import CandidateSettings

ROWS_AT_ONCE = 256
"""Of the kernel matrix, which then stays in the processor's cache."""


@dataclass(frozen=True)
class FeatureSpace:
    """Where candidates are compared. It is learned from the folder, without its marks.

    Attributes:
        centre: (D,) the mean of the blocks of features, side by side.
        trend: (10, E) what a box's size and position add to the first block. OWL-ViT's embedding
            says as much of those as of the object, and would tie a class to its marks' sizes.
        projection: (D, d) onto the principal components.
        objectness: That of the marked objects. Candidates with less weigh less.
    """

    centre: Array
    trend: Array
    projection: Array
    objectness: float
    settings: CandidateSettings

    def standardised(self, candidates: Candidates) -> Array:
        """(n, D) the blocks centred, and each at the length of its weight."""
        ends = np.cumsum([block.shape[1] for block in candidates.features])
        rows = np.hstack(candidates.features, dtype=np.float32)
        rows -= self.centre
        rows[:, : self.trend.shape[1]] -= candidates.places @ self.trend
        blocks = np.split(rows, ends[:-1], axis=1)
        for block, weight in zip(blocks, self.settings.block_weights, strict=True):
            block *= weight / (lengths(block)[:, None] + 1e-9)
        return rows

    def embed(self, candidates: Candidates) -> Array:
        """(n, d + 1) each candidate's coordinates, and then its weight."""
        gain = candidates.objectness - self.objectness
        gain = np.minimum(gain, self.settings.max_objectness_gain)
        weights = np.exp(self.settings.objectness_power * gain, dtype=np.float32)
        return np.column_stack([self.standardised(candidates) @ self.projection, weights])

    def similarity(self, first: Array, second: Array) -> Array:
        """(n, m) from 0 to 1, how alike embedded candidates look.

        A narrow Gaussian tells classes apart, and one of twice its width reaches from a single
        mark to the rest of its class.
        """
        return self._gaussians(first, second, np.ones(len(first)), np.ones(len(second)))

    def kernel(self, first: Array, second: Array) -> Array:
        """(n, m) the similarity, times both candidates' weights."""
        return self._gaussians(first, second, first[:, -1], second[:, -1])

    def expansion(self, embedded: Array, support: Array, coefficients: Array) -> Array:
        """(n, C) the kernel with the (N, d + 1) support, times (N, C) coefficients."""
        chunks = np.array_split(embedded, len(embedded) // ROWS_AT_ONCE + 1)
        return np.concatenate([self.kernel(chunk, support) @ coefficients for chunk in chunks])

    def _gaussians(self, first: Array, second: Array, *weights: Array) -> Array:
        first, second, rate = first[:, :-1], second[:, :-1], self.settings.sharpness / 4
        values = np.asarray((2 * rate * first) @ second.T, np.float32)
        np.exp(values, out=values)  # The squared lengths follow as factors.
        factors = [np.exp(-rate * np.einsum("nd,nd->n", one, one)) for one in (first, second)]
        rows, columns, own, other = (np.array(one, np.float32) for one in (*factors, *weights))
        _mix(values, rows, columns, own, other, np.float32(self.settings.wide_share))
        return values


@kernel
def _mix(
    values: Array, rows: Array, columns: Array, first: Array, second: Array, share: np.float32
) -> None:
    """In place. Times `rows` and `columns`, the values are the wide Gaussian, whose fourth power is
    the narrow one. `first` and `second` are the weights."""
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            wide = values[i, j] * rows[i] * columns[j]
            narrow = (wide * wide) * (wide * wide)
            values[i, j] = (narrow + share * (wide - narrow)) * first[i] * second[j]


@dataclass(frozen=True)
class Classifier:
    """Gives a candidate about 1 for its class if it is like a mark, and 0 if it is like none.

    Attributes:
        support: (N, d + 1) the embedded candidates that it learned from.
        coefficients: (N, C) a column for each of the model's classes.
        thresholds: (C,) the output that scores 0.5.
        box_offsets: (C, 4) how the user draws each class against the network: the centre's shift
            as a share of each side, and the log of each side's ratio.
        namer: Has the last word on the class of an object whose print it knows.
    """

    space: FeatureSpace
    support: Array
    coefficients: Array
    thresholds: Array
    box_offsets: Array
    namer: Namer | None = None

    def outputs(self, embedded: Array) -> Array:
        """(n, C) for embedded candidates."""
        return self.space.expansion(embedded, self.support, self.coefficients)

    def scores(self, outputs: Array) -> Array:
        """(n, C) outputs on the scale of 0 to 1."""
        odds = (np.maximum(outputs, 0) / self.thresholds) ** self.space.settings.score_power
        return np.asarray(odds / (1 + odds))


def pooled(outputs: Array, settings: CandidateSettings) -> Array:
    """(n, C) positive outputs, raised where look-alike classes have split an object's evidence."""
    own = np.maximum(outputs, 1e-4)
    total = np.maximum(outputs.sum(axis=1, keepdims=True), 1e-4)
    return np.asarray(own * (total / own.max(axis=1, keepdims=True)) ** settings.pooling)


def as_drawn(found: Array, offsets: Array) -> Array:
    """(n, 4) the network's boxes as the user would draw them, by `Classifier.box_offsets`."""
    sides = found[:, 2:] * np.exp(offsets[..., 2:])
    return np.hstack([found[:, :2] + found[:, 2:] * (0.5 + offsets[..., :2]) - sides / 2, sides])

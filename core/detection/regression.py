"""Kernel ridge regression, whose outputs can leave out an image's own rows exactly."""

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.classifier import FeatureSpace, pooled
from partgraph.core.detection.samples import Samples

RIDGE = 0.3
"""More generalises further from each mark; less holds closer to it."""

ANCHOR_SHARE = 0.55
"""The final share of the regression on the marks alone. It keeps look-alike classes from trading
objects, and more learns less from the folder."""


class Regression:
    """The regression on some samples.

    Args:
        anchor: The regression on the first of these samples, which this one is averaged with.
    """

    def __init__(
        self, space: FeatureSpace, samples: Samples, anchor: "Regression | None" = None
    ) -> None:
        self.space, self.samples = space, samples
        kernel = space.kernel(samples.embedded, samples.embedded)
        kernel[np.diag_indices(len(kernel))] += RIDGE / samples.weights
        self._inverse = _inverse(kernel)
        self._own = self._inverse @ samples.targets * (1 - ANCHOR_SHARE if anchor else 1)
        self._anchor = anchor

    def coefficients(self, without: int | None = None, marks_too: bool = False) -> Array:
        """(N, C), without the rows of the image of this index, or only without its guesses.

        With those left in, an image's mistakes would confirm themselves.
        """
        rows = np.flatnonzero((self.samples.images == without) & (marks_too | ~self.samples.said))
        coefficients = held_out(self._inverse, self._own, rows)
        if self._anchor:
            anchored = self._anchor.coefficients(without, marks_too)
            coefficients[: len(anchored)] += ANCHOR_SHARE * anchored
        return np.asarray(coefficients)

    def outputs(self, embedded: Array, without: int, marks_too: bool = False) -> Array:
        """(n, C) for the candidates of the image of this index."""
        coefficients = self.coefficients(without, marks_too)
        outputs = self.space.expansion(embedded, self.samples.embedded, coefficients)
        return pooled(outputs, self.space.settings)


def held_out(inverse: Array, coefficients: Array, rows: Array) -> Array:
    """The coefficients that a regression would have without these rows, from its inverse kernel."""
    columns = inverse[rows].T
    return np.asarray(coefficients - columns @ np.linalg.solve(columns[rows], coefficients[rows]))


def _inverse(matrix: Array) -> Array:
    """Of a positive definite float32 matrix, which it overwrites."""
    from scipy.linalg import lapack

    factor, failed = lapack.spotrf(matrix.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
    half, _ = lapack.spotri(factor, overwrite_c=True)
    whole = np.add(half, half.T, order="C")
    whole[np.diag_indices(len(whole))] /= 2
    return np.asarray(whole)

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
        from scipy.linalg import inv

        self.space, self.samples = space, samples
        kernel = space.kernel(samples.embedded, samples.embedded)
        kernel[np.diag_indices(len(kernel))] += RIDGE / samples.weights
        self._inverse = inv(kernel, overwrite_a=True, check_finite=False)
        self._own = self._inverse @ samples.targets * (1 - ANCHOR_SHARE if anchor else 1)
        self._anchor = anchor

    def coefficients(self, without: int | None = None, marks_too: bool = False) -> Array:
        """(N, C), without the rows of the image of this index, or only without its guesses.

        With those left in, an image's mistakes would confirm themselves.
        """
        rows = np.flatnonzero((self.samples.images == without) & (marks_too | ~self.samples.said))
        columns = self._inverse[rows].T
        coefficients = self._own - columns @ np.linalg.solve(columns[rows], self._own[rows])
        if self._anchor:
            anchored = self._anchor.coefficients(without, marks_too)
            coefficients[: len(anchored)] += ANCHOR_SHARE * anchored
        return np.asarray(coefficients)

    def outputs(self, embedded: Array, without: int, marks_too: bool = False) -> Array:
        """(n, C) for the candidates of the image of this index."""
        coefficients = self.coefficients(without, marks_too)
        outputs = self.space.expansion(embedded, self.samples.embedded, coefficients)
        return pooled(outputs, self.space.settings)

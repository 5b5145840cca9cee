"""Which class an object with a known print is of: a regression on the marked objects alone.

The classifier goes by outline and texture, which cards, packages or signs of one kind share. The
namer compares their keypoints too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array, unit
from partgraph.core.keypoints import Keypoints, agreements
from partgraph.core.tuning import NamingSettings


@dataclass(frozen=True)
class Namer:
    """What it keeps of M marks.

    Attributes:
        tokens: (M, D) each mark's mean token, at unit length.
        keypoints, counts: Those of each mark in turn, and (M,) how many each has.
        coefficients: (M, C) a column for each of the model's classes.
    """

    tokens: Array
    keypoints: Keypoints
    counts: Array
    coefficients: Array
    settings: NamingSettings

    def kernel(self, tokens: Array, agreeing: Array) -> Array:
        """(n, M) for objects' mean tokens, and their `agreements` with the marks."""
        cosines = unit(tokens) @ self.tokens.T
        prints = agreeing**2 / (agreeing**2 + self.settings.half_agreement**2)
        return np.asarray(np.exp(self.settings.sharpness * (cosines - 1)) + prints)

    def named(
        self, outputs: Array, tokens: Array, keypoints: Keypoints, found: Sequence[Array] | Array
    ) -> Array:
        """(n, C) the outputs, shared anew among the classes as far as an object has a known print.

        Args:
            outputs, tokens, found: The classifier's outputs, the mean tokens and the boxes.
            keypoints: Those of the objects' image.
        """
        rows = [keypoints.rows_in(box) for box in found]
        agreeing = agreements(keypoints, rows, self.keypoints, self.counts)
        best = outputs.max(axis=1, keepdims=True)
        votes = self.kernel(tokens, agreeing) @ self.coefficients
        votes += self.settings.classifier_share * outputs / best
        votes[:, ~self.coefficients.any(axis=0)] = -np.inf
        odds = np.exp((votes - votes.max(axis=1, keepdims=True)) / self.settings.temperature)
        whole = best * (outputs.sum(axis=1, keepdims=True) / best) ** self.settings.pooling
        say = np.interp(agreeing.max(axis=1, keepdims=True), self.settings.say, (0, 1))
        named = whole * odds / odds.sum(axis=1, keepdims=True)
        return np.asarray(outputs + say * (named - outputs), outputs.dtype)

"""The scores that a gallery's own views get, from which to tell known objects from unknown ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.matches import Recognizer

SAMPLE = 64
"""How many views are asked. Each takes as long as two queries."""
TAIL = 0.05
"""The share of either kind of score that is taken as stray."""


@dataclass(frozen=True)
class Calibration:
    """Two scores of a gallery's views, asked as queries.

    Attributes:
        genuine: Nearly all score more against their own object's other views. None if no object
            has two.
        impostor: Nearly all score less against the other objects. None if there is only one.
    """

    genuine: float | None
    impostor: float | None

    @property
    def threshold(self) -> float:
        """Under this score, a query's object is unknown."""
        if self.genuine is None:
            return self.impostor or 0.0
        if self.impostor is None:
            return max(1 - 2 * (1 - self.genuine), 0.0)
        return (self.genuine + self.impostor) / 2

    @property
    def certain(self) -> float:
        """From this score up, a figure was cut out well enough to try no other."""
        return max(self.genuine or (1 + self.threshold) / 2, self.impostor or 0.0)


def calibrate(
    recognizer: Recognizer, graphs: Sequence[BlobGraph], objects: Sequence[str]
) -> Calibration:
    """Ask a sample of the views, with each one's own view and then its own object left out."""
    labels = np.unique(objects, return_inverse=True)[1]
    genuine, impostor = [], []
    for view in np.random.default_rng(0).permutation(len(graphs))[:SAMPLE]:
        own, others = labels == labels[view], np.arange(len(graphs)) != view
        genuine += [match.score for match in recognizer.rank(graphs[view], 1, own & others)]
        impostor += [match.score for match in recognizer.rank(graphs[view], 1, ~own)]
    return Calibration(
        float(np.quantile(genuine, TAIL)) if genuine else None,
        float(np.quantile(impostor, 1 - TAIL)) if impostor else None,
    )

"""The graphs that one prototype learns from, with its matches in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.graph import Graph
from partgraph.core.matching import score
from partgraph.core.pattern import Match, Pattern


@dataclass(frozen=True)
class Evidence:
    """N graphs, each turned so that the object stands as in the example.

    Attributes:
        graphs: The example's own comes first, and then the others, best first.
        assignments: (N, m) nodes, or the dummy.
        shares: (N,) each graph's weight; they sum to 1.
    """

    graphs: Sequence[Graph]
    assignments: Array
    shares: Array

    def take(self, parts: Array) -> "Evidence":
        """The evidence for only the parts of these indices."""
        return replace(self, assignments=self.assignments[:, parts])

    def matches(self, pattern: Pattern) -> list[Match]:
        """The assignments, with their penalties under `pattern`."""
        return [score(pattern, *pair) for pair in zip(self.graphs, self.assignments, strict=True)]

    def penalties(self, pattern: Pattern) -> Array:
        """(m,) each part's mean penalty E_s (Definition 2)."""
        return np.asarray(self.shares @ [match.penalties for match in self.matches(pattern)])

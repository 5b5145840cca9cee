"""The soft attributed pattern, and its match in one graph (Zhang et al., section 3)."""

from dataclasses import dataclass, replace

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.features import pairwise
from partgraph.core.graph import Graph, Schema

DUMMY = -1
"""The label of a part that has no node in a graph: the paper's epsilon."""


@dataclass(frozen=True)
class Pattern:
    """A complete graph of m parts, with the parameters of its matching energy (Eqs. 1 and 2).

    Attributes:
        schema: The attributes and their weights.
        unary: (m, D) float32.
        pairwise: (m, m, Q) float32; entry s, t holds the attributes from part s to part t.
        dummy_unary: P_epsilon.
        dummy_pairwise: Q_epsilon.
    """

    schema: Schema
    unary: Array
    pairwise: Array
    dummy_unary: float
    dummy_pairwise: float

    def __len__(self) -> int:
        return len(self.unary)

    @classmethod
    def of(cls, graph: Graph, nodes: Array, dummy_unary: float, dummy_pairwise: float) -> "Pattern":
        """The subgraph of `graph` on `nodes`."""
        attributes = graph.attributes(nodes), pairwise(graph, nodes)
        return cls(graph.schema, *attributes, dummy_unary, dummy_pairwise)

    def take(self, parts: Array) -> "Pattern":
        """The pattern of only the parts with these indices."""
        return replace(self, unary=self.unary[parts], pairwise=self.pairwise[np.ix_(parts, parts)])


@dataclass(frozen=True)
class Match:
    """A pattern's assignment in one graph.

    Attributes:
        assignment: (m,) node indices, or `DUMMY`.
        unary: (m,) each part's P_s.
        pairwise: (m,) each part's sum over t of Q_st.
    """

    assignment: Array
    unary: Array
    pairwise: Array

    @property
    def found(self) -> Array:
        """(m,) whether each part has a node."""
        return np.asarray(self.assignment != DUMMY)

    @property
    def penalties(self) -> Array:
        """(m,) each part's share of the energy."""
        return np.asarray(self.unary + self.pairwise)

    @property
    def energy(self) -> float:
        """Eq. 1, over ordered pairs."""
        return float(self.penalties.sum())

"""The matcher of Shokoufandeh et al. (section 4.3), and the frame that its rivals share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.shape import signatures
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.matches import ViewMatch, best, fitted_turn
from partgraph.core.shape.nodes import MAX_NODES
from partgraph.core.shape.search import CONSTRAINED, Hierarchies, search
from partgraph.core.shape.signatures import Signatures

ALPHA, BETA, GAMMA = 0.7, 0.8, 0.7
_BLOCK = 32  # Views whose weights stay in the processor's cache.


class BipartiteRecognizer(ABC):
    """Ranks views by Eq. 11, for any node weights and any of the modes of `search`."""

    mode: int
    beta = gamma = 1.0

    def __init__(self, graphs: Sequence[BlobGraph]) -> None:
        self._graphs = graphs
        self._hierarchies = Hierarchies.of(graphs)
        self._used = (np.arange(MAX_NODES) < self._hierarchies.counts[:, None]).ravel()

    @abstractmethod
    def weigher(self, query: BlobGraph) -> Callable[[slice], Array]:
        """Gives the weights between the query's nodes and a span of the gallery's columns."""

    def weights(self, query: BlobGraph) -> Array:
        """(views, n, MAX_NODES) W between the query and each view."""
        return self.tabulate(self.weigher(query), len(query))

    def tabulate(self, weigh: Callable[[slice], Array], count: int) -> Array:
        """`weights`, from the `weigher` of a query of `count` nodes."""
        weights = np.empty((len(self._graphs), count, MAX_NODES), np.float32)
        for first in range(0, len(weights), _BLOCK):
            span = slice(first * MAX_NODES, (first + _BLOCK) * MAX_NODES)
            block = (weigh(span) * self._used[span]).reshape(count, -1, MAX_NODES)
            weights[first : first + _BLOCK] = block.transpose(1, 0, 2)
        return weights

    def rank(self, query: BlobGraph, top: int, allowed: Array) -> list[ViewMatch]:
        """The best `top` of the views where `allowed` is true, best first."""
        if not len(query):
            return []
        weights, ours = self.weights(query), Hierarchies.of([query])
        scores, partners = search(
            weights, ours, self._hierarchies, allowed, top, self.mode, self.beta, self.gamma
        )
        matches = []
        for view in best(-scores, top):
            model, nodes = self._graphs[view], np.flatnonzero(partners[view] >= 0)
            pairs = np.column_stack([nodes, partners[view, nodes]])
            turn = fitted_turn(query, model, pairs)
            matches.append(ViewMatch.of(query, model, view, min(scores[view], 1), pairs, turn))
        return matches


class DagRecognizer(BipartiteRecognizer):
    """Topology, geometry and node contents, under ancestor and sibling constraints.

    Args:
        alpha: Geometry against topology in Eq. 6: one number, or for each view one a node.
        beta: What is left of a weight that breaks a sibling relation (Eq. 8).
        gamma: Similarity against cumulative mass in choosing the next pair (Eq. 10).
    """

    mode = CONSTRAINED

    def __init__(
        self,
        graphs: Sequence[BlobGraph],
        alpha: float | Sequence[Array] = ALPHA,
        beta: float = BETA,
        gamma: float = GAMMA,
    ) -> None:
        super().__init__(graphs)
        self._signatures = Signatures.of(graphs)
        self._alpha = np.zeros(len(self._used), np.float32)
        if isinstance(alpha, int | float):
            self._alpha[:] = alpha
        elif [len(values) for values in alpha] == [len(graph) for graph in graphs]:
            self._alpha[self._used] = np.concatenate(alpha)
        else:
            raise InputError("alpha must be one number, or for each view one number a node.")
        values = np.append(self._alpha, (beta, gamma))
        if not ((values >= 0) & (values <= 1)).all():
            raise InputError("alpha, beta and gamma must lie between 0 and 1.")
        self.beta, self.gamma = beta, gamma

    def weigher(self, query: BlobGraph) -> Callable[[slice], Array]:
        """Eq. 6, times the similarity of the nodes' contents."""
        sides = Signatures.of([query]), len(query), self._signatures

        def weigh(span: slice) -> Array:
            alpha = self._alpha[span]
            context = alpha * signatures.geometric_similarity(*sides, span)
            context += (1 - alpha) * signatures.topological_similarity(*sides, span)
            return np.asarray(context * signatures.content_similarity(*sides, span))

        return weigh

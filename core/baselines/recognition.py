"""The rivals of the shape paper's matcher (its Tables 3 and 4), and nearest neighbour on HOG."""

from collections.abc import Callable, Sequence

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape import signatures
from partgraph.core.shape.dag import ALPHA, BipartiteRecognizer
from partgraph.core.shape.figure import RADIUS
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.matches import ViewMatch, best
from partgraph.core.shape.nodes import ANGLE, ANISOTROPY, X, Y
from partgraph.core.shape.search import FLAT, RECURSIVE
from partgraph.core.shape.signatures import Signatures


class SiddiqiRecognizer(BipartiteRecognizer):
    """Siddiqi et al. (1999): topology and node contents, with no geometry and no constraints."""

    mode = RECURSIVE

    def __init__(self, graphs: Sequence[BlobGraph], alpha: float = ALPHA) -> None:
        super().__init__(graphs)
        self._signatures, self._alpha = Signatures.of(graphs), alpha

    def weigher(self, query: BlobGraph) -> Callable[[slice], Array]:
        """A convex sum of the two similarities."""
        sides = Signatures.of([query]), len(query), self._signatures
        return lambda span: (
            self._alpha * signatures.content_similarity(*sides, span)
            + (1 - self._alpha) * signatures.topological_similarity(*sides, span)
        )


class EmdRecognizer(BipartiteRecognizer):
    """Earth Mover's Distance with one-to-one flows between features, and no graph.

    Position and size are relative to the figure; rotation is not searched for.
    """

    mode = FLAT

    def __init__(self, graphs: Sequence[BlobGraph]) -> None:
        super().__init__(graphs)
        features = np.hstack([_features(graph.nodes) for graph in graphs])
        self._features = np.zeros((len(features), len(self._used)), np.float32)
        self._features[:, self._used] = features

    def weigher(self, query: BlobGraph) -> Callable[[slice], Array]:
        """One less a bounded ground distance."""
        ours = _features(query.nodes)
        return lambda span: np.exp(-signatures.distances(ours, self._features[:, span]))


def _features(nodes: Array) -> Array:
    axes = 0.5 * nodes[:, ANISOTROPY] * np.exp(2j * nodes[:, ANGLE])
    columns = signatures.node_contents(nodes), nodes[:, [X, Y]] / RADIUS, axes.real, axes.imag
    return np.column_stack(columns).T.astype(np.float32)


class HogRecognizer:
    """Cosine similarity of histograms of gradients, on the same centred and scaled figure."""

    def __init__(self, graphs: Sequence[BlobGraph]) -> None:
        self._graphs = graphs
        self._histograms = np.array([_hog(graph) for graph in graphs])

    def rank(self, query: BlobGraph, top: int, allowed: Array) -> list[ViewMatch]:
        """The best `top` of the views where `allowed` is true. It pairs no nodes."""
        scores, pairs = self._histograms @ _hog(query), np.zeros((0, 2), int)
        return [
            ViewMatch.of(query, self._graphs[view], view, min(scores[view], 1), pairs, 1)
            for view in best(np.where(allowed, -scores, np.inf), top)
        ]


def _hog(graph: BlobGraph) -> Array:
    from skimage.feature import hog

    histograms = hog(graph.figure.canvas[..., :3].mean(axis=-1), cells_per_block=(2, 2))
    return np.asarray(histograms / (np.linalg.norm(histograms) + 1e-9), np.float32)

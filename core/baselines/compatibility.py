"""Matching by greatest compatibility, and Leordeanu and Hebert's learning of its weights.

The compatibility of two assignments is exp(-P_s - P_t - Q_st), with absolute differences in place
of squared ones (Zhang et al., 5.5.1). It needs the dense matrix over all pairs of assignments, so
each part keeps only its nearest nodes.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.features import pairwise
from partgraph.core.graph import Graph
from partgraph.core.matching import squared_distances, trws
from partgraph.core.pattern import DUMMY, Pattern

# Candidate assignments in all, shared among the parts. Time and memory grow with its square.
ASSIGNMENTS = 1280
POWER_STEPS = 15
# The largest change of a log weight that one graph makes.
LEARNING_RATE = 0.15


@dataclass(frozen=True)
class Differences:
    """How unlike a pattern its candidate assignments are, for each attribute.

    Attributes:
        nodes: (m, L) each part's candidates.
        unary: (attributes, m L).
        pairwise: (attributes, m L, m L).
    """

    nodes: Array
    unary: Array
    pairwise: Array

    @classmethod
    def of(cls, pattern: Pattern, graph: Graph, weights: Array) -> "Differences":
        """The differences at each part's nearest nodes under `weights`."""
        schema, size, attributes = pattern.schema, len(pattern), graph.attributes()
        alone = np.eye(len(weights))[: len(schema.unary)]
        unary = np.sqrt(
            [squared_distances(schema.with_weights(w), pattern.unary, attributes) for w in alone]
        )
        costs = np.tensordot(weights[: len(unary)], unary, 1)
        nodes = np.argsort(costs, axis=1, kind="stable")[:, : max(2, ASSIGNMENTS // size)]
        flat, count = nodes.ravel(), nodes.shape[1]

        columns = iter(range(pattern.pairwise.shape[2]))
        seen = np.ascontiguousarray(pairwise(graph, np.arange(len(graph))).transpose(2, 0, 1))
        squared = np.zeros((len(schema.pairwise), size, count, size * count), np.float32)
        for total, attribute in zip(squared, schema.pairwise, strict=True):
            for _, column in zip(range(attribute.width), columns, strict=False):
                offsets = seen[column][:, flat][flat].reshape(total.shape)
                offsets -= np.repeat(pattern.pairwise[..., column], count, axis=1)[:, None]
                total += np.square(offsets, out=offsets)
        unary = np.take_along_axis(unary, nodes[None], 2).reshape(len(unary), -1)
        return cls(nodes, unary, np.sqrt(squared, out=squared).reshape(-1, len(flat), len(flat)))

    def compatibility(self, weights: Array) -> Array:
        """(m L, m L), with 0 for two assignments of one part or to one node."""
        on_nodes, on_edges = np.split(weights.astype(np.float32), [len(self.unary)])
        unary = on_nodes @ self.unary
        penalty = np.tensordot(on_edges, self.pairwise, 1) + unary[:, None] + unary
        nodes, parts = self.nodes.ravel(), np.indices(self.nodes.shape)[0].ravel()
        possible = (nodes[:, None] != nodes) & (parts[:, None] != parts)
        return np.asarray(np.exp(-np.minimum(penalty - penalty.min(), 30)) * possible)

    def assignment(self, labels: Array) -> Array:
        """The node behind each part's label."""
        return np.where(labels == DUMMY, DUMMY, self.nodes[np.arange(len(labels)), labels])


def principal_vector(matrix: Array) -> Array:
    """The leading eigenvector of a non-negative symmetric matrix, by power iteration."""
    vector = np.ones(len(matrix), np.float32)
    for _ in range(POWER_STEPS):
        vector = matrix @ vector
        vector /= max(vector.max(), 1e-30)
    return vector / max(float(np.linalg.norm(vector)), 1e-30)


def spectral_labels(matrix: Array, nodes: Array) -> Array:
    """Leordeanu and Hebert's matcher: the principal vector, rounded greedily to one-to-one."""
    belief = principal_vector(matrix).reshape(nodes.shape)
    labels = np.full(len(nodes), DUMMY)
    while belief.max() > 0:
        part, label = np.unravel_index(belief.argmax(), belief.shape)
        labels[part] = label
        belief[part] = belief[nodes == nodes[part, label]] = 0
    return labels


def trws_labels(matrix: Array, nodes: Array) -> Array:
    """The labels of greatest total compatibility, by TRW-S."""
    size, count = nodes.shape
    blocks = matrix.reshape(size, count, size, count)
    tables = {
        (s, t): np.where(nodes[s, :, None] == nodes[t], np.inf, -blocks[s, :, t])
        for s, t in combinations(range(size), 2)
    }
    return trws.minimise([np.zeros(count)] * size, tables).labels


def agreement_gradient(differences: Differences, matrix: Array, labels: Array) -> Array:
    """The gradient in the weights of v . b: the principal vector's agreement with a matching."""
    vector = principal_vector(matrix)
    eigenvalue = max(float(vector @ matrix @ vector), 1e-30)
    term = (np.arange(differences.nodes.shape[1]) == labels[:, None]).ravel().astype(np.float32)
    # dv = (eigenvalue - M)^+ dM v, so one series in M serves all the weights.
    adjoint = np.zeros_like(vector)
    for _ in range(POWER_STEPS):
        term -= vector * (vector @ term)
        adjoint += term / eigenvalue
        term = matrix @ term / eigenvalue
    pull = adjoint[:, None] * matrix * vector
    unary = differences.unary @ (pull.sum(0) + pull.sum(1))
    return -np.concatenate([unary, np.tensordot(differences.pairwise, pull, 2)])


def ascend(weights: Array, gradient: Array) -> Array:
    """One step up `gradient`, in the weights' logarithms so that they stay positive."""
    slope = gradient * weights
    return np.asarray(weights * np.exp(LEARNING_RATE * slope / max(np.abs(slope).max(), 1e-30)))

"""Propose views, each with a transform, from node contents alone.

The virtual root proposes for whole objects. Agreeing blob correspondences propose for objects
that are partly hidden, whose centre and size say little.
"""

from collections.abc import Sequence

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.shape.contents import HARMONICS, PART_WIDTH, half_turned
from partgraph.core.shape.figure import CENTRE
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.matches import best, centres
from partgraph.core.shape.nodes import ANGLE, MAX_NODES, radii

ANGLES = np.arange(48) * 2 * np.pi / 48
VOTERS = 16
"""How many of the query's nodes look for a counterpart in every view, the coarsest first."""
POLLED = 300
"""How many views, of those with the most similar nodes, have their geometry checked."""
TOLERANCE = 4.0
"""How far, in canvas pixels, a node may lie from where a transform puts it and still agree."""
_ABSENT = 1e6
_BLOCK = 64  # Views whose distances stay in the processor's cache.


class Shortlist:
    """A gallery's contents, stacked so that one matrix product compares a query with them all."""

    def __init__(self, graphs: Sequence[BlobGraph]) -> None:
        self._roots = np.stack([graph.root for graph in graphs], axis=1).view(np.float32)
        self._root_norms = np.einsum("hvk,hvk->v", self._roots, self._roots)
        # The last column holds squared norms, so that the product gives distances.
        parts = np.zeros((len(graphs), MAX_NODES, PART_WIDTH + 1), np.float32)
        parts[..., -1] = _ABSENT
        self._frames = np.ones((len(graphs), MAX_NODES, 2), np.complex128)
        for view, graph in enumerate(graphs):
            parts[view, : len(graph), :-1] = graph.parts
            parts[view, : len(graph), -1] = np.einsum("ij,ij->i", graph.parts, graph.parts)
            self._frames[view, : len(graph)] = _frames(graph.nodes)
        self._parts = parts
        phases = np.outer(ANGLES, np.arange(HARMONICS))
        self._waves = np.stack([np.cos(phases), -np.sin(phases)], -1).astype(np.float32)

    def _agreement(self, root: Array) -> Array:
        """(angles, views) inner products of a root's content with each view's, at each rotation."""
        probes = np.stack([root, 1j * root], axis=1).view(np.float32)
        products = (probes @ self._roots.transpose(0, 2, 1)).reshape(2 * HARMONICS, -1)
        return np.asarray(self._waves.reshape(len(ANGLES), -1) @ products)

    def root_distances(self, root: Array) -> Array:
        """Each view's distance from a root's content at its best rotation, from 0 to 1."""
        norms = self._root_norms + np.vdot(root, root).real
        return np.asarray(np.maximum(1 - 2 * self._agreement(root).max(axis=0) / norms, 0))

    def by_root(self, query: BlobGraph, allowed: Array, count: int) -> tuple[Array, Array]:
        """The `count` views nearest to the whole query at their best rotation, and transforms."""
        agreement = self._agreement(query.root)
        costs = self._root_norms - 2 * agreement.max(axis=0)
        views = best(np.where(allowed, costs, np.inf), count)
        turns = np.exp(1j * ANGLES[agreement[:, views].argmax(axis=0)])
        return views, transforms(turns, np.zeros(len(views)))

    def by_parts(self, query: BlobGraph, allowed: Array, count: int) -> tuple[Array, Array]:
        """The `count` views with most similar nodes that agree on a transform, and those."""
        parts = query.parts[:VOTERS]
        probes = np.zeros((PART_WIDTH + 1, 2, VOTERS), np.float32)
        probes[:-1, 0, : len(parts)] = -2 * parts.T
        probes[:-1, 1, : len(parts)] = -2 * half_turned(parts).T
        probes[-1] = 1
        distances = np.empty((len(allowed), VOTERS), np.float32)
        for first in range(0, len(allowed), _BLOCK):
            block = slice(first, first + _BLOCK)
            _column_minima(_table(self._parts[block], probes), distances[block])
        distances = distances[:, : len(parts)] + np.einsum("ij,ij->i", parts, parts)
        # Against the typical view, so that a part which is found everywhere has little say.
        typical = np.minimum(distances, 10)[allowed].mean(axis=0) + 1e-3
        merits = np.maximum(-np.log(np.maximum(distances, 0) / typical + 0.05), 0) + 0.1
        polled = best(np.where(allowed, -merits.sum(axis=1), np.inf), max(POLLED, count))
        nearest = _table(self._parts[polled], probes).argmin(axis=1)
        nodes, flipped = np.divmod(nearest[:, : len(parts)], 2)
        theirs = self._frames[polled[:, None], nodes]
        theirs[..., 1] *= 1 - 2 * flipped
        support, fits = np.zeros(len(polled)), np.zeros((len(polled), 2), np.complex128)
        _vote(_frames(query.nodes[:VOTERS]), theirs, merits[polled], support, fits)
        chosen = best(-support, count)
        return polled[chosen], transforms(fits[chosen, 0], fits[chosen, 1])


def transforms(turns: Array, shifts: Array) -> Array:
    """(k, 2, 3) matrices of the similarities z -> turn z + shift."""
    columns = np.stack([turns, 1j * turns, shifts], axis=-1)
    return np.stack([columns.real, columns.imag], axis=1)


def _table(parts: Array, probes: Array) -> Array:
    """(views, nodes x ends, voters) squared distances, less each voter's own squared norm."""
    table = parts.reshape(-1, PART_WIDTH + 1) @ probes.reshape(PART_WIDTH + 1, -1)
    return np.asarray(table.reshape(len(parts), 2 * MAX_NODES, VOTERS))


def _frames(nodes: Array) -> Array:
    """(n, 2) complex centre and first axis of each node."""
    axes = radii(nodes) * np.exp(1j * nodes[:, ANGLE])
    return np.column_stack([centres(nodes) - CENTRE * (1 + 1j), axes]).astype(np.complex128)


@kernel
def _column_minima(table: Array, minima: Array) -> None:
    for view in range(len(table)):
        rows, lowest = table[view], minima[view]
        for column in range(len(lowest)):
            lowest[column] = rows[0, column]
        for row in range(1, len(rows)):
            for column in range(len(lowest)):
                value = rows[row, column]
                lowest[column] = value if value < lowest[column] else lowest[column]


@kernel
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def _vote(ours: Array, theirs: Array, merits: Array, support: Array, fits: Array) -> None:
    """Try the similarity through each one or two correspondences, and keep each view's best."""
    for view in range(len(theirs)):
        nodes = theirs[view]
        for i in range(len(ours)):
            own = nodes[i, 1] * ours[i, 1].conjugate() * (1 / _square(ours[i, 1]))
            for j in range(i + 1):
                turn = own
                if j < i:
                    span = ours[i, 0] - ours[j, 0]
                    turn = (nodes[i, 0] - nodes[j, 0]) * span.conjugate()
                    turn *= 1 / (_square(span) + 1e-9)
                if _square(turn - own) > 0.4 * _square(own) or not 0.25 < _square(turn) < 2.5:
                    continue
                shift = nodes[i, 0] - turn * ours[i, 0]
                total = 0.0
                for k in range(len(ours)):
                    miss = _square(turn * ours[k, 0] + shift - nodes[k, 0])
                    total += merits[view, k] * max(1 - miss / TOLERANCE**2, 0.0)
                if total > support[view]:
                    support[view], fits[view, 0], fits[view, 1] = total, turn, shift

"""The paper's recursive bipartite matching (Fig. 10), over a whole gallery.

Sets of nodes are bit masks. A view is dropped as soon as it cannot reach the best so far, so the
ranking is exactly that of matching every view in full.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.shape import structure
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.nodes import MAX_NODES

ANCESTORS, DESCENDANTS, NEPHEWS = 0, 1, 2
ROOT = MAX_NODES
FLAT, RECURSIVE, CONSTRAINED = 0, 1, 2
"""One bipartite matching; recursion into matched subgraphs; the same under Eq. 8."""
SLACK = 1e-6
"""Rounding must not prune a view that ties."""

# Rows of the assignment's work space.
_PROFIT, _PRICE, _PATH = 0, 1, 2
_ROW_OF, _COLUMN_OF, _FROM = 2, 3, 4


@dataclass(frozen=True)
class Hierarchies:
    """The structure of several graphs.

    Attributes:
        counts: (graphs,) nodes in each.
        kin: (graphs, 3, MAX_NODES + 1) each node's ancestors, descendants, and Eq. 7's column.
        masses: (graphs, MAX_NODES) Eq. 9.
    """

    counts: Array
    kin: Array
    masses: Array

    @classmethod
    def of(cls, graphs: Sequence[BlobGraph]) -> "Hierarchies":
        """Collect the relations of `graphs`."""
        kin = np.zeros((len(graphs), 3, MAX_NODES + 1), np.int64)
        masses = np.zeros((len(graphs), MAX_NODES))
        for index, graph in enumerate(graphs):
            count, paths = len(graph), structure.closure(graph.edges)
            relations = np.array([paths.T, paths, structure.sibling_descendants(graph.edges).T])
            kin[index][:, [*range(count), ROOT]] = relations[..., :-1] @ (1 << np.arange(count))
            masses[index, :count] = structure.cumulative_masses(graph.edges)[:-1]
        return cls(np.array([len(graph) for graph in graphs]), kin, masses)


def search(
    weights: Array,
    query: Hierarchies,
    gallery: Hierarchies,
    allowed: Array,
    top: int,
    mode: int,
    beta: float = 1.0,
    gamma: float = 1.0,
) -> tuple[Array, Array]:
    """Each view's similarity (Eq. 11), and the view's node for each query node, or -1.

    Views that are not allowed, or are proved not to be among the best `top`, score minus infinity.

    Args:
        weights: (views, n, MAX_NODES) float32 W of Eq. 6, zero in unused columns.
    """
    bounds = _bounds(weights, gallery.counts, allowed, np.empty(len(weights)))
    scores, partners = np.full(len(weights), -np.inf), np.full(weights.shape[:2], -1)
    _search(
        weights,
        query.kin[0],
        query.masses[0],
        gallery.kin,
        gallery.masses,
        gallery.counts,
        (-bounds).argsort(kind="stable"),
        bounds,
        np.zeros(top),
        mode,
        float(beta),
        float(gamma),
        scores,
        partners,
    )
    return scores, partners


@kernel
def _unit(ours: int, theirs: int) -> float:
    """Eq. 11's factor, from the two graphs' orders."""
    return (ours + theirs) / (2 * ours * max(theirs, 1))


@kernel
def _bounds(weights: Array, counts: Array, allowed: Array, bounds: Array) -> Array:
    """No matching beats each query node's taking its best partner."""
    for view in range(len(weights)):
        total = 0.0
        for q in range(weights.shape[1]):
            highest = np.float32(0)
            for m in range(MAX_NODES):
                highest = max(highest, weights[view, q, m])
            total += float(highest)
        bounds[view] = total * _unit(weights.shape[1], counts[view]) if allowed[view] else -np.inf
    return bounds


@kernel
def _search(
    table: Array,
    ours: Array,
    our_masses: Array,
    kin: Array,
    masses: Array,
    counts: Array,
    order: Array,
    bounds: Array,
    leaders: Array,
    mode: int,
    beta: float,
    gamma: float,
    scores: Array,
    partners: Array,
) -> None:
    count = table.shape[1]
    weights, costs, reals = np.empty((ROOT, ROOT)), np.empty((ROOT, ROOT)), np.empty((3, ROOT))
    stack = np.empty((2, ROOT + 1), np.int64)
    lists, options = np.empty((5, ROOT), np.int64), np.empty(ROOT, np.int64)
    for view in order:
        if bounds[view] < leaders[-1] - SLACK:
            break
        unit, theirs = _unit(count, counts[view]), kin[view]
        needed = (leaders[-1] - SLACK) / unit
        for q in range(count):
            options[q] = theirs[DESCENDANTS, ROOT]
            for m in range(MAX_NODES):
                weights[q, m] = table[view, q, m]
        stack[0, 0] = stack[1, 0] = ROOT
        depth, total, reachable = 0, 0.0, np.inf
        while depth >= 0 and reachable >= needed:
            below = ours[DESCENDANTS, stack[0, depth]], theirs[DESCENDANTS, stack[1, depth]]
            pairs = _bipartite(weights, options, count, below[0], below[1], costs, reals, lists)
            matched, best, best_q, best_m = 0.0, -1.0, -1, -1
            for pair in range(pairs):
                q, m = lists[0, pair], lists[1, pair]
                matched += weights[q, m]
                merit = gamma * weights[q, m] + (1 - gamma) * max(our_masses[q], masses[view, m])
                if weights[q, m] > 0 and mode == FLAT:
                    partners[view, q] = m
                if weights[q, m] > 0 and merit > best:  # Eq. 10
                    best, best_q, best_m = merit, q, m
            if mode == FLAT:
                total = matched
                break
            if depth == 0 and total + matched < needed:
                break
            if best_q < 0:
                depth -= 1
                continue
            total += weights[best_q, best_m]
            partners[view, best_q] = best_m
            depth += 1
            stack[0, depth], stack[1, depth] = best_q, best_m
            reachable = total + _mark(
                weights, options, count, ours, theirs, best_q, best_m, mode, beta
            )
        if total >= needed:
            score = scores[view] = total * unit
            for rank in range(len(leaders)):
                if score > leaders[rank]:
                    score, leaders[rank] = leaders[rank], score


@kernel
def _mark(
    weights: Array,
    options: Array,
    count: int,
    ours: Array,
    theirs: Array,
    best_q: int,
    best_m: int,
    mode: int,
    beta: float,
) -> float:
    """Take a pair out of each query node's `options`, apply Eq. 8, and bound what is left."""
    options[best_q], reachable = 0, 0.0
    for q in range(count):
        if options[q]:
            # The model's nodes that stand to best_m as q does not to best_q.
            banned, penalised = 1 << best_m, 0
            if mode == CONSTRAINED:
                banned |= theirs[ANCESTORS, best_m] ^ -(ours[ANCESTORS, best_q] >> q & 1)
                banned |= theirs[DESCENDANTS, best_m] ^ -(ours[DESCENDANTS, best_q] >> q & 1)
                penalised = theirs[NEPHEWS, best_m] ^ -(ours[NEPHEWS, best_q] >> q & 1)
            options[q] &= ~banned
            highest = 0.0
            for m in range(MAX_NODES):
                factor = beta if penalised & (1 << m) else 1.0
                weights[q, m] *= 0.0 if banned & (1 << m) else factor
                highest = max(highest, weights[q, m])
            reachable += highest
    return reachable


@kernel
def _bipartite(
    weights: Array,
    options: Array,
    count: int,
    ours: int,
    theirs: int,
    costs: Array,
    reals: Array,
    lists: Array,
) -> int:
    """Match two sets for most weight. Returns how many pairs head the first two lists."""
    count_q = count_m = wanted = 0
    for q in range(count):
        if ours >> q & 1 and options[q] & theirs:
            lists[0, count_q] = q
            count_q += 1
            wanted |= options[q] & theirs
    if not count_q:
        return 0
    for m in range(MAX_NODES):
        lists[1, count_m] = m
        count_m += wanted >> m & 1
    swap = count_q > count_m
    rows, columns, longer = min(count_q, count_m), max(count_q, count_m), 0 if swap else 1
    for i in range(count_q):
        for j in range(count_m):
            costs[j if swap else i, i if swap else j] = -weights[lists[0, i], lists[1, j]]
    _assign(costs, rows, columns, reals, lists)
    for row in range(rows):
        lists[_COLUMN_OF, row] = lists[longer, lists[_COLUMN_OF, row]]
    for row in range(rows):
        lists[longer, row] = lists[_COLUMN_OF, row]
    return rows


@kernel
def _assign(costs: Array, rows: int, columns: int, reals: Array, lists: Array) -> None:
    """Linear assignment by shortest augmenting paths, into the list `_COLUMN_OF`."""
    for j in range(columns):
        reals[_PRICE, j], lists[_ROW_OF, j] = 0.0, -1
    for row in range(rows):
        for j in range(columns):
            reals[_PATH, j] = np.inf
        i, reached, length, reals[_PROFIT, row] = row, 0, 0.0, 0.0
        while i >= 0:
            base, length, column = length - reals[_PROFIT, i], np.inf, 0
            for j in range(columns):
                through = base + costs[i, j] - reals[_PRICE, j]
                waiting = reached >> j & 1 == 0
                shorter = waiting & (through < reals[_PATH, j])
                reals[_PATH, j] = through if shorter else reals[_PATH, j]
                lists[_FROM, j] = i if shorter else lists[_FROM, j]
                nearest = waiting & (reals[_PATH, j] < length)
                length, column = (
                    (reals[_PATH, j] if nearest else length),
                    (j if nearest else column),
                )
            reached |= 1 << column
            i = lists[_ROW_OF, column]
        reals[_PROFIT, row] = length
        for j in range(columns):
            if reached >> j & 1 and j != column:
                reals[_PROFIT, lists[_ROW_OF, j]] += length - reals[_PATH, j]
                reals[_PRICE, j] -= length - reals[_PATH, j]
        while i != row:
            i = lists[_ROW_OF, column] = lists[_FROM, column]
            lists[_COLUMN_OF, i], column = column, lists[_COLUMN_OF, i]

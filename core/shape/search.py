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
    count = int(query.counts[0])
    units = (count + gallery.counts) / (2 * count * np.maximum(gallery.counts, 1))
    bounds = np.zeros(len(weights))
    _bounds(weights, bounds)
    order = np.flatnonzero(allowed)[np.argsort(-(bounds * units)[allowed], kind="stable")]
    scores, partners = np.full(len(weights), -np.inf), np.full((len(weights), count), -1)
    _search(
        weights,
        (query.kin[0], query.masses[0]),
        (gallery.kin, gallery.masses),
        (mode, float(beta), float(gamma)),
        (order, bounds, units, np.zeros(top)),
        (np.zeros((count, MAX_NODES)), np.zeros((2, ROOT + 1), np.int64)),
        (np.zeros((ROOT, ROOT)), np.zeros((3, ROOT + 1)), np.zeros((5, ROOT + 1), np.int64)),
        scores,
        partners,
    )
    return scores, partners


@kernel
def _bounds(weights: Array, bounds: Array) -> None:
    """No matching beats each query node's taking its best partner."""
    for view in range(len(weights)):
        for q in range(weights.shape[1]):
            highest = np.float32(0)
            for m in range(MAX_NODES):
                highest = max(highest, weights[view, q, m])
            bounds[view] += highest


@kernel
def _search(
    weights: Array,
    query: tuple,
    gallery: tuple,
    rules: tuple,
    queue: tuple,
    state: tuple,
    scratch: tuple,
    scores: Array,
    partners: Array,
) -> None:
    order, bounds, units, leaders = queue
    for view in order:
        needed = leaders[-1] / units[view] - 1e-5
        if bounds[view] < needed:
            break
        for q in range(weights.shape[1]):
            for m in range(MAX_NODES):
                state[0][q, m] = weights[view, q, m]
        model = (gallery[0][view], gallery[1][view])
        total = _match(query, model, rules, needed, state, scratch, partners[view])
        if total >= max(needed, 0.0):
            score = scores[view] = total * units[view]
            for rank in range(len(leaders)):
                if score > leaders[rank]:
                    score, leaders[rank] = leaders[rank], score


@kernel
def _match(
    query: tuple,
    model: tuple,
    rules: tuple,
    needed: float,
    state: tuple,
    scratch: tuple,
    partners: Array,
) -> float:
    """The sum of the matched weights, or -1 once it cannot reach `needed`."""
    (ours, our_masses), (theirs, their_masses) = query, model
    (mode, beta, gamma), (weights, stack), lists = rules, state, scratch[2]
    free_q, free_m = ours[DESCENDANTS, ROOT], theirs[DESCENDANTS, ROOT]
    stack[0, 0] = stack[1, 0] = ROOT
    depth, total = 0, 0.0
    while depth >= 0:
        below_q = ours[DESCENDANTS, stack[0, depth]] & free_q
        below_m = theirs[DESCENDANTS, stack[1, depth]] & free_m
        matched, best, best_q, best_m = 0.0, -1.0, -1, -1
        for pair in range(_bipartite(weights, below_q, below_m, scratch)):
            q, m = lists[0, pair], lists[1, pair]
            matched += weights[q, m]
            merit = gamma * weights[q, m] + (1 - gamma) * max(our_masses[q], their_masses[m])
            if weights[q, m] > 0 and mode == FLAT:
                partners[q] = m
            if weights[q, m] > 0 and merit > best:  # Eq. 10
                best, best_q, best_m = merit, q, m
        if mode == FLAT:
            return matched
        if depth == 0 and total + matched < needed:
            return -1.0
        if best_q < 0:
            depth -= 1
            continue
        total += weights[best_q, best_m]
        partners[best_q] = best_m
        free_q &= ~(1 << best_q)
        free_m &= ~(1 << best_m)
        depth += 1
        stack[0, depth], stack[1, depth] = best_q, best_m
        reachable = total
        for q in range(len(weights)):
            if free_q >> q & 1:
                # The model's nodes that stand to best_m as q does not to best_q (Eq. 8).
                banned, penalised = ~free_m, 0
                if mode == CONSTRAINED:
                    for kind in (ANCESTORS, DESCENDANTS):
                        banned |= theirs[kind, best_m] ^ -(ours[kind, best_q] >> q & 1)
                    penalised = theirs[NEPHEWS, best_m] ^ -(ours[NEPHEWS, best_q] >> q & 1)
                highest = 0.0
                for m in range(MAX_NODES):
                    weights[q, m] *= (1 - (banned >> m & 1)) * (beta if penalised >> m & 1 else 1.0)
                    highest = max(highest, weights[q, m])
                reachable += highest
        if reachable < needed:
            return -1.0
    return total


@kernel
def _members(mask: int, members: Array) -> int:
    count = 0
    for node in range(MAX_NODES):
        members[count] = node
        count += mask >> node & 1
    return count


@kernel
def _bipartite(weights: Array, ours: int, theirs: int, scratch: tuple) -> int:
    """Match two sets for most weight. Returns how many pairs head the first two lists."""
    costs, lists = scratch[0], scratch[2]
    count_q, count_m = _members(ours, lists[0]), _members(theirs, lists[1])
    swap = count_q > count_m
    rows, columns = min(count_q, count_m), max(count_q, count_m)
    for i in range(count_q):
        for j in range(count_m):
            costs[j if swap else i, i if swap else j] = -weights[lists[0, i], lists[1, j]]
    _hungarian(costs, rows, columns, scratch[1], lists[2], lists[3], lists[4])
    longer = lists[0 if swap else 1]
    for column in range(columns):
        if lists[2, column] >= 0:
            lists[3, lists[2, column]] = longer[column]
    for row in range(rows):
        longer[row] = lists[3, row]
    return rows


@kernel
def _hungarian(
    costs: Array, rows: int, columns: int, reals: Array, owner: Array, way: Array, used: Array
) -> None:
    """Shortest augmenting paths. `owner` gets each column's row, or -1."""
    row_price, price, slack = reals[0], reals[1], reals[2]
    for j in range(columns + 1):
        row_price[j], price[j], owner[j] = 0.0, 0.0, -1
    for row in range(rows):
        for j in range(columns + 1):
            slack[j], used[j] = np.inf, 0
        owner[columns], column = row, columns
        while owner[column] >= 0:
            used[column] = 1
            i, step, nearest = owner[column], np.inf, 0
            for j in range(columns):
                if not used[j]:
                    reduced = costs[i, j] - row_price[i] - price[j]
                    if reduced < slack[j]:
                        slack[j], way[j] = reduced, column
                    if slack[j] < step:
                        step, nearest = slack[j], j
            for j in range(columns + 1):
                if used[j]:
                    row_price[owner[j]] += step
                    price[j] -= step
                else:
                    slack[j] -= step
            column = nearest
        while column != columns:
            owner[column] = owner[way[column]]
            column = way[column]

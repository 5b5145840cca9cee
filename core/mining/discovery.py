"""Discover missing parts (section 4.2, Eq. 7).

Eq. 7 asks for one candidate node in each graph, all close to their common mean. Seeding that mean
from one graph and alternating solves it in time linear in the number of graphs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.features import pairwise_rows
from partgraph.core.graph import Graph
from partgraph.core.pattern import DUMMY, Pattern

ROUNDS = 3
"""Of choosing nodes and taking their mean. Later rounds change almost nothing."""


@dataclass(frozen=True)
class NodePool:
    """The nodes of one graph that a new part may take, as points of one Euclidean space.

    Attributes:
        nodes: (L,) their indices in the graph.
        vectors: (L, D + m Q) unary attributes, then the pairwise ones from each part.
        weights: (D + m Q,) of the columns; 0 for parts that this graph lacks.
    """

    nodes: Array
    vectors: Array
    weights: Array


@dataclass(frozen=True)
class NewParts:
    """S possible new parts.

    Attributes:
        nodes: (N, S) the node in each graph, or the dummy where none is better than that.
        penalties: (S,) E_y of Eq. 4.
        contrast: (S,) how much lower E_y is than with the runner-up nodes. It is near 0 for sky,
            road and blank wall, however low their E_y.
    """

    nodes: Array
    penalties: Array
    contrast: Array


def free_nodes(assignment: Array, allowed: Array) -> Array:
    """The indices of the nodes in the mask `allowed` that the assignment leaves free."""
    free = allowed.astype(bool)
    free[assignment[assignment != DUMMY]] = False
    return np.flatnonzero(free)


def node_pool(pattern: Pattern, graph: Graph, assignment: Array, nodes: Array) -> NodePool:
    """These nodes of a graph, as they stand to the assignment's."""
    found = assignment != DUMMY
    rows = np.zeros((*pattern.pairwise.shape[1:], len(nodes)), np.float32)
    rows[found] = pairwise_rows(graph, assignment[found])[:, :, nodes]
    edges = rows.reshape(rows.shape[0] * rows.shape[1], len(nodes)).T
    edge_weights = np.outer(found, pattern.schema.pairwise_weights).ravel() / max(found.sum(), 1)
    weights = np.concatenate([pattern.schema.unary_weights, edge_weights], dtype=np.float32)
    return NodePool(nodes, np.hstack([graph.attributes(nodes), edges]), weights)


def propose(
    pattern: Pattern, pools: Sequence[NodePool], seeds: Array, shares: Array, rounds: int = ROUNDS
) -> NewParts:
    """Local minima of Eq. 7 from `seeds`, (S, D + m Q) first guesses at the new parts' means."""
    swap = np.arange(seeds.shape[1])
    swap[: len(pattern.schema.swap)] = pattern.schema.swap
    dummy = pattern.dummy_unary + pattern.dummy_pairwise
    origin = seeds.mean(axis=0)  # Attributes far from 0 would cancel in the products.
    origin = (origin + origin[swap]) / 2
    vectors = [pool.vectors - origin for pool in pools]
    if pattern.schema.swap:
        vectors = [np.vstack([both, both[:, swap]]) for both in vectors]
    lengths = [np.square(v) @ pool.weights for v, pool in zip(vectors, pools, strict=True)]
    means = seeds - origin
    nodes = np.full((len(pools), len(seeds)), DUMMY)
    penalties, typical = np.full((2, *nodes.shape), dummy, np.float64)
    for remaining in reversed(range(rounds + 1)):
        sums, totals = means * np.float32(1e-9), np.full(means.shape, 1e-9, np.float32)
        for k, (pool, share) in enumerate(zip(pools, shares.tolist(), strict=True)):
            if not len(pool.nodes):
                continue
            weighted = means * pool.weights
            costs = lengths[k] - 2 * weighted @ vectors[k].T
            costs += np.einsum("sd,sd->s", weighted, means)[:, None]
            best = costs.argmin(axis=1)
            penalties[k] = np.minimum(costs[np.arange(len(best)), best], dummy)
            present = penalties[k] < dummy
            nodes[k] = np.where(present, pool.nodes[best % len(pool.nodes)], DUMMY)
            counted = np.outer(present * np.float32(share), pool.weights > 0)
            sums, totals = sums + counted * vectors[k][best], totals + counted
            if not remaining:
                rank = costs.shape[1] // 10
                typical[k] = np.minimum(np.partition(costs, rank, axis=1)[:, rank], dummy)
        means = sums / totals
    mean_penalties = np.average(penalties, axis=0, weights=shares)
    return NewParts(nodes, mean_penalties, np.average(typical - penalties, axis=0, weights=shares))


def propose_by_trws(pattern: Pattern, pools: Sequence[NodePool], shares: Array) -> NewParts:
    """The paper's solution of Eq. 7: TRW-S on the field that joins every two graphs."""
    from partgraph.core.matching.trws import solve_discovery

    usable = [pool for pool in pools if len(pool.nodes)]
    weights = np.array([pool.weights for pool in usable])
    labels = solve_discovery([pool.vectors for pool in usable], weights).labels
    chosen = np.array([pool.vectors[label] for pool, label in zip(usable, labels, strict=True)])
    mean = (chosen * (weights > 0)).sum(axis=0) / np.maximum((weights > 0).sum(axis=0), 1)
    return propose(pattern, pools, mean[None].astype(np.float32), shares, rounds=0)

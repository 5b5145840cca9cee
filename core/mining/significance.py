"""Tell a part from what chance gives, by how many nodes fit it in each graph.

Some node of a large graph fits any proposal well, so a low penalty proves nothing. But the number
of nodes that fit by chance is about Poisson. Whatever its mean, that gives exactly one node in at
most 1/e of the graphs, while a true part has exactly one in nearly all.
"""

from collections.abc import Sequence

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.mining.discovery import NodePool, node_pool
from partgraph.core.mining.evidence import Evidence
from partgraph.core.pattern import DUMMY, Pattern

LEVEL = 0.05
"""Of the tests. Higher finds fainter parts, and admits more false ones."""

MAX_TWINS = 3
"""So many nodes may fit alike, as the hydrogens of a methyl group do."""

GAP = 2.0
"""Nodes stand out if the next one's penalty is this multiple of their bound. It pays for choosing
the bound, and the proposals, on the graphs that test them."""

MAX_PRESENCE = 0.85
"""A part is expected in no more than this share of the graphs, even if others are in all."""

ROUNDING = 1e-4
"""Penalties that differ by less than this share of a usual node's are equal."""

SCREENING_GRAPHS, SCREENED_AT_ONCE = 5, 512
"""The graphs that rank all possible seeds, and the seeds whose penalties are held together."""


def lowest_penalties(pattern: Pattern, evidence: Evidence, nodes: Array) -> Array:
    """(S, N, MAX_TWINS + 1) the best fits in each graph, for parts that have these (N, S) nodes.

    A graph is left out of the mean that it is compared with. The pattern's other parts stay where
    they are, and keep their nodes.
    """
    both = list(zip(evidence.graphs, evidence.assignments, strict=True))
    size, width = len(pattern), pattern.pairwise.shape[2]
    chosen = np.zeros((*nodes.shape, pattern.unary.shape[1] + size * width))
    weights = np.zeros_like(chosen)
    for k, (graph, assignment) in enumerate(both):
        pool = node_pool(pattern, graph, assignment, np.maximum(nodes[k], 0))
        chosen[k], weights[k] = pool.vectors, pool.weights
        own = np.repeat(nodes[k, :, None] == assignment, width, axis=1)
        weights[k, :, -size * width :][own] = 0
    counted = (weights > 0) & (nodes != DUMMY)[:, :, None]
    others = counted.sum(axis=0) - counted
    means = ((counted * chosen).sum(axis=0) - counted * chosen) / np.maximum(others, 1)
    lowest = []
    for k, (graph, assignment) in enumerate(both):
        pool = node_pool(pattern, graph, assignment, np.arange(len(graph)))
        costs = _penalties(pool.vectors, means[k], weights[k] * (others[k] > 0))
        taken = np.isin(pool.nodes, assignment) & (pool.nodes != nodes[k, :, None])
        lowest.append(_lowest(costs, taken))
    return np.stack(lowest, axis=1)


def chance(lowest: Array) -> Array:
    """(S,) the probability that chance gives as many graphs the same few fitting nodes.

    The bound on the penalty is the one that suits each part best, and so is the number of graphs,
    since the last may lack the pattern. One is not counted: the part was taken from it.
    """
    from scipy.special import bdtrc, factorial

    twins = np.arange(1, MAX_TWINS + 1)
    most = twins**twins * np.exp(-twins) / factorial(twins)
    bounds = lowest[:, :, None, :-1]
    exactly = (lowest[:, None, :, :-1] <= bounds) & (GAP * bounds < lowest[:, None, :, 1:])
    hits = exactly.cumsum(axis=2).max(axis=1)
    counted = np.arange(lowest.shape[1])[:, None]
    return np.asarray(bdtrc(np.maximum(hits - 2, -1), counted, most).min(axis=(1, 2)))


def supported_parts(pattern: Pattern, evidence: Evidence) -> Array:
    """(m,) whether each part may stay: it is sure, by beating chance, or at least not refuted.

    A part is refuted if too many graphs have no node, or many, that fit it as well as the sure
    parts' nodes fit those. So weak evidence neither adds a part nor deletes one.
    """
    from scipy.special import bdtr

    lowest = lowest_penalties(pattern, evidence, evidence.assignments)
    level = LEVEL / len(lowest)
    sure = chance(lowest) <= level
    if sure.sum() < 2:
        return np.ones(len(sure), bool)
    bound = GAP * np.median(lowest[sure, :, 0], axis=1).max()
    fitting = (lowest[:, :, 0] <= bound) & (bound < lowest[:, :, -1])
    usual = min(fitting[sure].mean(), MAX_PRESENCE)
    refuted = bdtr(fitting[:, 1:].sum(axis=1), fitting.shape[1] - 1, usual) <= level
    return np.asarray(sure | ~refuted)


def promising_seeds(pools: Sequence[NodePool], sources: int, count: int) -> Array:
    """The `count` nodes of each of the first pools that have the clearest best fits in others."""
    seeds = []
    for pool in pools[:sources]:
        others = [other for other in pools if other is not pool][:SCREENING_GRAPHS]
        doubt = np.zeros(len(pool.nodes))
        for start in range(0, len(doubt), SCREENED_AT_ONCE):
            some = slice(start, start + SCREENED_AT_ONCE)
            for other in (other for other in others if len(other.nodes)):
                weights = np.where(pool.weights > 0, other.weights, 0)[None]
                lowest = _lowest(_penalties(other.vectors, pool.vectors[some], weights), False)
                doubt[some] += lowest[:, 0] / lowest[:, -1]
        seeds.append(pool.vectors[np.argsort(doubt, kind="stable")[:count]])
    return np.concatenate(seeds)


def _penalties(vectors: Array, means: Array, weights: Array) -> Array:
    """(S, n) weighted squared distances, each mean with its own weights."""
    origin = vectors.mean(axis=0)  # Attributes far from 0 would cancel in the products.
    vectors, means = vectors - origin, means - origin
    weighted = weights * means
    costs = weights @ np.square(vectors).T - 2 * weighted @ vectors.T
    return np.asarray(costs + (weighted * means).sum(axis=1, keepdims=True))


def _lowest(costs: Array, barred: Array | bool) -> Array:
    """The first few of each row in order, with those that are equal but for rounding made equal."""
    margin = ROUNDING * costs.mean(axis=1, keepdims=True) + 1e-30
    padding = np.full((len(costs), MAX_TWINS + 1), np.inf, costs.dtype)
    costs = np.hstack([np.where(barred, np.inf, costs), padding])
    lowest = np.sort(np.partition(costs, MAX_TWINS, axis=1)[:, : MAX_TWINS + 1], axis=1)
    lowest = np.maximum(lowest, margin)
    for rank in range(1, MAX_TWINS + 1):
        tied = lowest[:, [rank]] <= lowest[:, [rank - 1]] + margin
        lowest[:, [rank]] = np.where(tied, lowest[:, [rank - 1]], lowest[:, [rank]])
    return lowest

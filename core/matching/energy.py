"""The matching energy (Zhang et al., Eqs. 1 and 2)."""

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.features import pairwise
from partgraph.core.graph import Graph, Schema
from partgraph.core.pattern import DUMMY, Match, Pattern


def squared_distances(schema: Schema, parts: Array, nodes: Array) -> Array:
    """(m, n) weighted squared distances between two sets of unary attributes (Eq. 2a)."""
    if len(parts) and np.abs(parts).max(initial=0) > 1:  # Far from 0, the products would cancel.
        centre = parts.mean(axis=0)
        centre = (centre + centre[list(schema.swap)]) / 2 if schema.swap else centre
        parts, nodes = parts - centre, nodes - centre
    weighted = parts * schema.unary_weights
    products = weighted @ nodes.T
    if schema.swap:
        products = np.maximum(products, weighted[:, schema.swap] @ nodes.T)
    _to_distances(products, parts, nodes, schema.unary_weights)
    return np.asarray(products)


@kernel
def _to_distances(products: Array, parts: Array, nodes: Array, weights: Array) -> None:
    """In place, by adding the squared lengths."""
    own, theirs = _squared_lengths(parts, weights), _squared_lengths(nodes, weights)
    for s in range(len(own)):
        for b in range(len(theirs)):
            products[s, b] = max(own[s] + theirs[b] - 2 * products[s, b], 0)


@kernel
def _squared_lengths(rows: Array, weights: Array) -> Array:
    lengths = np.zeros(len(rows), rows.dtype)
    for k in range(len(rows)):
        total = lengths[k]
        for d in range(len(weights)):
            total += rows[k, d] * rows[k, d] * weights[d]
        lengths[k] = total
    return lengths


def unary_costs(pattern: Pattern, graph: Graph) -> Array:
    """(m, n) float32 P_s for each part and node."""
    return squared_distances(pattern.schema, pattern.unary, graph.attributes())


def score(pattern: Pattern, graph: Graph, assignment: Array, costs: Array | None = None) -> Match:
    """The penalties of an assignment. `costs` stands in for `unary_costs`, if known."""
    size = len(pattern)
    parts = np.flatnonzero(assignment != DUMMY)
    nodes = assignment[parts]
    unary = np.full(size, pattern.dummy_unary, np.float64)
    if costs is None:
        chosen = graph.attributes(nodes)
        unary[parts] = squared_distances(pattern.schema, pattern.unary[parts], chosen).diagonal()
    else:
        unary[parts] = costs[parts, nodes]
    pairs = np.full((size, size), pattern.dummy_pairwise, np.float64)
    both = parts[:, None], parts
    difference = pattern.pairwise[both] - pairwise(graph, nodes)
    pairs[both] = np.square(difference) @ pattern.schema.pairwise_weights
    np.fill_diagonal(pairs, 0)
    return Match(assignment, unary, pairs.sum(axis=1) / max(size - 1, 1))

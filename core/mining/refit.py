"""Fit a pattern to its matches: attribute estimation and deletion (sections 4.1 and 4.2)."""

from dataclasses import replace

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.features import pairwise
from partgraph.core.matching import match, unary_costs
from partgraph.core.mining.evidence import Evidence
from partgraph.core.model import Prototype
from partgraph.core.pattern import DUMMY, Pattern

FEWEST_PARTS = 3
"""Deletion stops here: fewer parts fix no position, scale and direction."""


def oriented(pattern: Pattern, parts: Array, attributes: Array) -> Array:
    """Nodes' attributes, each in the order that is nearer to its part's (footnote 7)."""
    if not pattern.schema.swap:
        return attributes
    swapped = attributes[:, pattern.schema.swap]
    gain = ((swapped - attributes) * pattern.unary[parts]) @ pattern.schema.unary_weights
    return np.where(gain[:, None] > 0, swapped, attributes)


def estimate_attributes(pattern: Pattern, evidence: Evidence) -> Pattern:
    """Eq. 3: each attribute becomes its mean over the graphs where it is matched."""
    graphs, assignments, shares = evidence.graphs, evidence.assignments, evidence.shares
    # Means of the differences leave an exact attribute exact, and its ties as they were.
    unary, edges = np.zeros_like(pattern.unary), np.zeros_like(pattern.pairwise)
    for graph, assignment, share in zip(graphs, assignments, shares.tolist(), strict=True):
        parts = np.flatnonzero(assignment != DUMMY)
        nodes, pairs = assignment[parts], (parts[:, None], parts)
        own = oriented(pattern, parts, graph.attributes(nodes))
        unary[parts] += share * (own - pattern.unary[parts])
        edges[pairs] += share * (pairwise(graph, nodes) - pattern.pairwise[pairs])
    found = (assignments != DUMMY).astype(np.float32)
    totals = np.maximum((found.T * shares) @ found, 1e-9).astype(np.float32)
    unary = pattern.unary + unary / totals.diagonal()[:, None]
    edges = pattern.pairwise + edges / totals[:, :, None]
    return replace(pattern, unary=unary, pairwise=edges)


def rematch_example(prototype: Prototype, evidence: Evidence) -> tuple[Prototype, Evidence]:
    """Let the parts that were not marked move in the example, as they do in the other graphs.

    A new part may have taken a look-alike there, before its neighbours were known.
    """
    graph, given = evidence.graphs[0], prototype.example.nodes
    marked = np.isin(prototype.nodes, prototype.nodes if given is None else given)
    marked &= prototype.nodes != DUMMY
    if marked.all():
        return prototype, evidence
    costs = unary_costs(prototype.pattern, graph)
    costs[marked] = costs[:, prototype.nodes[marked]] = np.inf
    costs[marked, prototype.nodes[marked]] = 0
    nodes = np.where(
        marked, prototype.nodes, match(prototype.pattern, graph, costs=costs).assignment
    )
    layout = np.where((nodes == DUMMY)[:, None], prototype.layout, graph.points[nodes])
    evidence = replace(evidence, assignments=np.vstack([nodes, evidence.assignments[1:]]))
    return replace(prototype, nodes=nodes, layout=layout), evidence


def sound_parts(penalties: Array, tau: float, deletions: int) -> Array:
    """The indices of the parts that stay, when up to `deletions` of the worst over tau go."""
    over = int(np.count_nonzero(penalties > tau))
    deleted = max(0, min(over, deletions, len(penalties) - FEWEST_PARTS))
    return np.sort(np.argsort(-penalties, kind="stable")[deleted:])

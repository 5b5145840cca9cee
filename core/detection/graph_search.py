"""The search in users' own graphs, whose positions only draw them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.detection import unmarked
from partgraph.core.detection.search import PatternSearch
from partgraph.core.features.graphs import with_unlinked
from partgraph.core.graph import Graph, Schema
from partgraph.core.mining import parameters
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.penalties import default_tau
from partgraph.core.mining.significance import GAP, ROUNDING
from partgraph.core.pattern import Match, Pattern

CHANCE = 0.3
"""The dummy's place from a right node's penalty (0) to a lucky one's (1)."""

MIN_DUMMY_SHARE = 0.15
"""Of Eq. 11's dummy. A cheaper one drops noisy nodes, and the matches that are left make it cheaper
still. A dearer one takes wrong nodes for missing parts."""


class GraphSearch(PatternSearch):
    """Any node may be any part, and only the attributes say which."""

    tests_parts = True

    def choose_example(self, graphs: Mapping[str, Graph]) -> Annotation:
        return unmarked.common_nodes(graphs)

    def first_weights(self, graphs: Sequence[Graph]) -> Schema:
        return parameters.balanced_schema(graphs)

    def comparable(self, pattern: Pattern, graph: Graph) -> Graph:
        return with_unlinked(graph, pattern.pairwise[0, 0])  # No node is linked to itself.

    def penalties(self, pattern: Pattern, evidence: Evidence) -> tuple[Pattern, float]:
        graphs, matches = evidence.graphs[1:], evidence.matches(pattern)[1:]
        pattern = parameters.dummy_penalties(pattern, graphs, matches)
        pattern = _below_chance(pattern, graphs, matches)
        penalties = np.mean([match.penalties for match in evidence.matches(pattern)[1:]], axis=0)
        return pattern, default_tau(pattern, float(np.median(penalties)))


def _below_chance(pattern: Pattern, graphs: Sequence[Graph], matches: list[Match]) -> Pattern:
    """Make the dummy cheaper than the best wrong node, where that is clearly worse than the right.

    Eq. 11 compares with the average wrong node. Where no box bounds the pattern, that lets chance
    matches stand in for missing parts, and the pattern grow over clutter.
    """
    right, wrong = [], []
    for graph, match in zip(graphs, matches, strict=True):
        if match.found.sum() > 1:
            around = parameters.neighbourhood(pattern, graph, match)
            weights = pattern.schema.weights
            weights[len(pattern.schema.unary) :] /= len(around.chosen) - 1
            moved = np.where(around.allowed, around.moved @ weights, np.inf)
            right += list(around.chosen @ weights)
            moved[np.arange(len(moved)), match.assignment[match.found]] = np.inf
            wrong += list(moved.min(axis=1))
    dummy = max(pattern.dummy_unary + pattern.dummy_pairwise, 1e-30)
    clear = [w for r, w in zip(right, wrong, strict=True) if w > GAP * r + ROUNDING * dummy]
    if not clear:
        return pattern
    usual, lucky = float(np.median(right)), float(np.quantile(clear, 0.25, method="lower"))
    factor = float(np.clip((usual + CHANCE * (lucky - usual)) / dummy, MIN_DUMMY_SHARE, 1))
    unary, pairwise = factor * pattern.dummy_unary, factor * pattern.dummy_pairwise
    return replace(pattern, dummy_unary=unary, dummy_pairwise=pairwise)

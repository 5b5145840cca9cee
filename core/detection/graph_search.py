"""The search in users' own graphs, whose positions only draw them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from partgraph.core.annotation import Annotation
from partgraph.core.detection import unmarked
from partgraph.core.detection.search import PatternSearch
from partgraph.core.graph import Graph, Schema
from partgraph.core.mining import parameters
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.penalties import default_tau
from partgraph.core.pattern import Match, Pattern

CHANCE = 0.3
"""The dummy's place from a right node's penalty (0) to a lucky one's (1)."""


class GraphSearch(PatternSearch):
    """Any node may be any part, and only the attributes say which."""

    def choose_example(self, graphs: Mapping[str, Graph]) -> Annotation:
        return unmarked.common_nodes(graphs)

    def first_weights(self, graphs: Sequence[Graph]) -> Schema:
        return parameters.balanced_schema(graphs)

    def penalties(self, pattern: Pattern, evidence: Evidence) -> tuple[Pattern, float]:
        graphs, matches = evidence.graphs[1:], evidence.matches(pattern)[1:]
        pattern = parameters.dummy_penalties(pattern, graphs, matches)
        pattern, usual = _below_chance(pattern, graphs, matches)
        return pattern, default_tau(pattern, usual)


def _below_chance(
    pattern: Pattern, graphs: Sequence[Graph], matches: list[Match]
) -> tuple[Pattern, float]:
    """Make the dummy cheaper than the best wrong node, and give a right node's usual penalty.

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
    if not right:
        return pattern, 0.0
    usual = float(np.median(right))
    wanted = usual + max(CHANCE * (float(np.quantile(wrong, 0.1, method="lower")) - usual), usual)
    factor = min(1.0, wanted / max(pattern.dummy_unary + pattern.dummy_pairwise, 1e-30))
    unary, pairwise = factor * pattern.dummy_unary, factor * pattern.dummy_pairwise
    return replace(pattern, dummy_unary=unary, dummy_pairwise=pairwise), usual

"""A view's dummy penalties and tau, taken from its matches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partgraph.core.graph import Graph
from partgraph.core.mining import parameters
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.model import View
from partgraph.core.mining.settings import Mining
from partgraph.core.mining.tiles import is_grid
from partgraph.core.pattern import Match, Pattern

TILE_ALPHA = 1.0
"""Eq. 11's alpha where nodes tile the image; elsewhere it is the paper's 0.5. Tiles need the dummy
less, since every part of the object has one."""

TOLERANCE = 0.5
"""Where the default tau lies, from the parts' mean penalty (0) to that of a missing part (1)."""

LAGGARD, TIGHTEST, GROWN = 1.3, 0.1, 20
"""Among points and segments a wrong node is so dear that the above would never delete a part. Tau
is then this multiple of the median penalty, but at least this share of a missing part's, once the
pattern has this many parts; a smaller one would not grow."""

CHANCE = 0.3
"""In users' graphs, the dummy's place from a right node's penalty (0) to a lucky one's (1)."""


def estimate_parameters(view: View, evidence: Evidence, settings: Mining) -> View:
    """Weights and dummy penalties (section 4.3), and tau unless it is given."""
    if len(evidence.graphs) < 2:
        return view
    pattern, graphs = view.pattern, evidence.graphs[1:]
    if settings.learn_weights:
        pattern, _ = parameters.learn_weights(pattern, graphs, evidence.matches(pattern)[1:])
    if settings.published and not settings.learn_weights:
        return view
    matches = evidence.matches(pattern)[1:]
    alpha = TILE_ALPHA if is_grid(graphs[0]) else 0.5
    pattern = parameters.dummy_penalties(pattern, graphs, matches, alpha)
    usual = float(np.mean([match.penalties for match in matches]))
    if not graphs[0].has_positions:
        pattern, usual = _below_chance(pattern, graphs, matches)
    tau = usual + TOLERANCE * (pattern.dummy_unary + pattern.dummy_pairwise - usual)
    if graphs[0].has_positions and not is_grid(graphs[0]) and len(pattern) >= GROWN:
        least = TIGHTEST * (pattern.dummy_unary + pattern.dummy_pairwise)
        tau = min(tau, max(least, LAGGARD * float(np.median(evidence.penalties(pattern)))))
    return replace(view, pattern=pattern, tau=settings.tau or tau)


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

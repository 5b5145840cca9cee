"""The default matcher: anchored greedy starts, then coordinate descent.

It never builds the (mn)^2 affinity matrix. Its state is one (m, n) field: for each part and node,
the pairwise penalty to the parts placed so far. Placing or lifting a part updates the field from
one row of pairwise attributes, and a part's best node is one scan of the field.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from partgraph.core.arrays import Array, compiled
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.matching.energy import unary_costs
from partgraph.core.pattern import DUMMY, Match, Pattern

LARGEST_DUMMY = 1e9
"""Stands in for an infinite dummy penalty while searching."""

TIE = 0.1
"""Nodes fit a part equally well if their unary penalties differ by this share of the dummy's."""

MAX_ANCHORS_A_NODE, ANCHORS_A_START, MAX_STARTS = 4, 2, 256
"""Bound the effort among ties. Even if all nodes tie, some anchor is right 98 times in 100."""


@dataclass(frozen=True)
class Effort:
    """How hard the matcher looks. Time grows in proportion to each.

    Attributes:
        anchors: How many pairs of a part and one of its nearest nodes are tried as a seed.
        starts: How many of the best seeds are completed and polished.
        shaken: How many of the best results are also disturbed part by part, to leave a local
            minimum.
    """

    anchors: int = 64
    starts: int = 6
    shaken: int = 1


THOROUGH = Effort()


def match(
    pattern: Pattern, graph: Graph, effort: Effort = THOROUGH, costs: Array | None = None
) -> Match:
    """A one-to-one assignment of least energy found (Definition 2a).

    `costs` (m, n), if given, replaces the unary penalties. They must not be negative; an
    infinite one bars a node.
    """
    size, nodes = len(pattern), len(graph)
    if not size or not nodes:
        dummy_pairwise = pattern.dummy_pairwise if size > 1 else 0.0
        dummies = np.full(size, pattern.dummy_unary), np.full(size, dummy_pairwise)
        return Match(np.full(size, DUMMY), *dummies)
    costs = unary_costs(pattern, graph) if costs is None else costs
    kind = front_end(graph.schema.front_end)
    effort = _among_ties(effort, costs, pattern) if kind.sparse else effort
    labels, penalties = _solver(kind.relate)(
        _table(graph.geometry),
        _table(costs),
        _table(pattern.pairwise),
        pattern.schema.pairwise_weights,
        (min(pattern.dummy_unary, LARGEST_DUMMY), min(pattern.dummy_pairwise, LARGEST_DUMMY)),
        (effort.anchors, effort.starts, effort.shaken),
        kind.sparse,
    )
    return Match(labels, penalties[0], penalties[1])


def _table(values: Array) -> Array:
    return np.ascontiguousarray(values, np.float32)


def _among_ties(effort: Effort, costs: Array, pattern: Pattern) -> Effort:
    """The effort, raised until the anchors cover the nodes that fit a part about equally well."""
    tied = costs <= costs.min(axis=1, keepdims=True) + TIE * pattern.dummy_unary
    anchors = min(int((tied & np.isfinite(costs)).sum()), MAX_ANCHORS_A_NODE * costs.shape[1])
    starts = min(anchors // ANCHORS_A_START, MAX_STARTS)
    return Effort(max(effort.anchors, anchors), max(effort.starts, starts), effort.shaken)


@cache
def _solver(relate: Callable[[Array, int, Array], None]) -> Callable[..., tuple[Array, Array]]:
    """The kernel, compiled once for all front ends: `relate` arrives as an address."""
    from numba import boolean, float32, float64, int64, types

    from partgraph.core.features import addresses
    from partgraph.core.matching import kernels

    matrix = float32[:, ::1]
    arrays = matrix, matrix, float32[:, :, ::1], float32[::1]
    numbers = types.UniTuple(float64, 2), types.UniTuple(int64, 3), boolean
    solve = compiled(kernels.solve).compile((types.intp, *arrays, *numbers))
    return partial(solve, addresses.address_of(relate))

"""The matchers, by name."""

from partgraph.core.arrays import Array
from partgraph.core.graph import Graph
from partgraph.core.matching.anchored import match
from partgraph.core.pattern import Match, Pattern


def solve(pattern: Pattern, graph: Graph, solver: str, costs: Array | None = None) -> Match:
    """The best match that the chosen solver finds."""
    if solver == "trws":
        from partgraph.core.matching.trws import match_trws

        return match_trws(pattern, graph, costs=costs)
    return match(pattern, graph, costs=costs)

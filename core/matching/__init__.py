"""Attributed graph matching: the energy of Eqs. 1 and 2, and its minimisation."""

from partgraph.core.matching.anchored import Search, match
from partgraph.core.matching.energy import score, squared_distances, unary_costs

__all__ = ["Search", "match", "score", "squared_distances", "unary_costs"]

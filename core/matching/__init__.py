"""Attributed graph matching: the energy of Eqs. 1 and 2, and its minimisation."""

from partgraph.core.matching.anchored import Effort, match
from partgraph.core.matching.energy import score, squared_distances, unary_costs
from partgraph.core.matching.solvers import solve

__all__ = ["Effort", "match", "score", "solve", "squared_distances", "unary_costs"]

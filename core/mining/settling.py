"""The end of mining: make a pattern meet Definition 2."""

from dataclasses import replace

import numpy as np

from partgraph.core.matching import score, solve
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.refit import estimate_attributes, sound_parts
from partgraph.core.mining.search import Search
from partgraph.core.model import ClassModel, Prototype

MAX_ROUNDS = 4
"""Few parts move after the first two."""


def settle(model: ClassModel, index: int, evidence: Evidence, search: Search) -> Prototype:
    """Refit, delete and rematch the prototype of this index until nothing changes."""
    prototype, previous = model.prototypes[index], np.empty(0)
    for remaining in reversed(range(MAX_ROUNDS)):
        prototype = replace(prototype, pattern=estimate_attributes(prototype.pattern, evidence))
        while True:
            kept = sound_parts(evidence.penalties(prototype.pattern), prototype.tau, 1)
            if len(kept) == len(prototype.pattern):
                break
            prototype, evidence = prototype.take(kept), evidence.take(kept)
        if not remaining or np.array_equal(previous, evidence.assignments):
            break
        previous, assignments = evidence.assignments, evidence.assignments.copy()
        pattern = prototype.pattern
        for k, graph in enumerate(evidence.graphs[1:], 1):
            costs = search.unary_costs(model, pattern, graph)
            found = solve(pattern, graph, model.settings.solver, costs)
            if found.energy < 0.999 * score(pattern, graph, assignments[k], costs).energy:
                assignments[k] = found.assignment
        evidence = replace(evidence, assignments=assignments)
    return prototype

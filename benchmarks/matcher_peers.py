"""Other solvers of the matching energy. Each returns an assignment and its solve time alone.

All read the same full cost tables, so they minimise exactly what the default matcher does.
"""

from collections import deque
from contextlib import suppress
from time import perf_counter

import numpy as np
import pygmtools
import pylibmgm
import pytoulbar2

from partgraph.core.arrays import Array
from partgraph.core.graph import Graph
from partgraph.core.matching import score, trws
from partgraph.core.pattern import DUMMY, Pattern

TOULBAR2_SECONDS = 2
RRWM_WIDTHS = (0.3, 0.1, 1.0)
"""Widths of the affinity kernel, in dummy penalties. Each problem gets the best of them."""

Result = tuple[Array, float]


def by_trws(pattern: Pattern, graph: Graph) -> Result:
    """Our TRW-S, on all nodes."""
    nodes, unary, tables = trws.matching_field(pattern, graph)
    began = perf_counter()
    labels = trws.minimise(unary, tables).labels
    return nodes[np.arange(len(pattern)), labels], perf_counter() - began


def by_pylibmgm(pattern: Pattern, graph: Graph) -> Result:
    """Fusion moves at the default settings. An unmatched part is free there, so costs shift."""
    _, unary, tables = trws.matching_field(pattern, graph)
    m, n = len(pattern), len(graph)
    sides = pylibmgm.Graph(0, m), pylibmgm.Graph(1, n)
    model = pylibmgm.GmModel(*sides, m * n, len(tables) * n * (n - 1))
    for part, costs in enumerate(unary):
        for node in range(n):
            model.add_assignment(part, node, costs[node] - costs[-1])
    a, b = np.nonzero(1 - np.eye(n))
    for (s, t), table in tables.items():
        columns = s * n + a, t * n + b, table[a, b] - table[-1, -1]
        deque(map(model.add_edge, *(column.tolist() for column in columns)), maxlen=0)
    began = perf_counter()
    labels = pylibmgm.solver.solve_gm(model).labeling()
    return np.array(labels), perf_counter() - began


def by_pytoulbar2(pattern: Pattern, graph: Graph) -> Result:
    """Branch and bound: the optimum, or the best found within `TOULBAR2_SECONDS`."""
    nodes, unary, tables = trws.matching_field(pattern, graph)
    nothing = score(pattern, graph, np.full(len(pattern), DUMMY))
    ceiling = nothing.energy + 1
    network = pytoulbar2.CFN(ceiling, resolution=6)
    for part, costs in enumerate(unary):
        network.AddVariable(f"part{part}", range(len(costs)))
        network.AddFunction([part], costs.tolist())
    for pair, table in tables.items():
        network.AddFunction(list(pair), np.minimum(table, ceiling).ravel().tolist())
    began = perf_counter()
    with suppress(pytoulbar2.pytb2.SolverOut):
        network.Solve(timeLimit=TOULBAR2_SECONDS)
    seconds = perf_counter() - began
    if not network.CFN.solutions():
        return nothing.assignment, seconds
    return nodes[np.arange(len(pattern)), network.CFN.solution()], seconds


def by_rrwm(pattern: Pattern, graph: Graph, width: float = RRWM_WIDTHS[0]) -> Result:
    """Reweighted random walks on exp(-cost), then the dummy wherever it lowers the energy."""
    _, unary, tables = trws.matching_field(pattern, graph)
    m, n = len(pattern), len(graph)
    scale = width * (pattern.dummy_unary + 2 * pattern.dummy_pairwise) / 2
    affinity = np.zeros((n, m, n, m), np.float32)
    for (s, t), table in tables.items():
        # Each pair carries its share of the unary costs: on the diagonal they would be drowned.
        cost = (m - 1) * table[:n, :n] + (unary[s][:n, None] + unary[t][:n]) / 2
        affinity[:, s, :, t] = np.exp(-cost / scale)
        affinity[:, t, :, s] = affinity[:, s, :, t].T
    began = perf_counter()
    soft = pygmtools.rrwm(affinity.reshape(m * n, m * n), m, n, backend="numpy")
    assignment = pygmtools.hungarian(soft, backend="numpy").argmax(1)
    seconds = perf_counter() - began

    best = score(pattern, graph, assignment)
    for part in np.argsort(-best.penalties):
        trial = score(pattern, graph, np.where(np.arange(m) == part, DUMMY, best.assignment))
        best = min(best, trial, key=lambda found: found.energy)
    return best.assignment, seconds

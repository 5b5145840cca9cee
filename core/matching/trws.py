"""Sequential tree-reweighted message passing (Kolmogorov, TPAMI 2006), the paper's solver.

It holds every pairwise cost in a table, so it is far slower than the default matcher. In return
it gives a lower bound on the energy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.features import pairwise_rows
from partgraph.core.graph import Graph
from partgraph.core.matching.energy import score, unary_costs
from partgraph.core.pattern import DUMMY, Match, Pattern

ITERATIONS = 30
# Nodes that a part may take. Time grows with its square; the authors' demo has no more in a graph.
CANDIDATES = 100
# Problems whose tables would be larger lose their least promising labels.
MAX_TABLE_BYTES = 2**28
# Stand-ins for infinity, since messages are subtracted. A dummy must stay cheaper than a clash.
FORBIDDEN, LARGEST_DUMMY = 1e9, 1e5
# Stop when the gap, or the bound's rise in an iteration, is this small a share of the energy.
TOLERANCE = 1e-6

Tables = Mapping[tuple[int, int], Array]


@dataclass(frozen=True)
class Solution:
    """The best labelling found, its energy, and the lower bound after each iteration."""

    labels: Array
    energy: float
    bounds: Array


def minimise(unary: Sequence[Array], pairwise: Tables, iterations: int = ITERATIONS) -> Solution:
    """Minimise a pairwise Markov random field.

    Args:
        unary: For each variable, the cost of each of its labels.
        pairwise: For each linked pair (i, j), (labels of i, labels of j) costs; may be infinite.
        iterations: The most forward and backward passes.
    """
    width = max(map(len, unary), default=1)
    costs = np.full((len(unary), width), FORBIDDEN)
    for row, values in zip(costs, unary, strict=True):
        row[: len(values)] = np.minimum(values, FORBIDDEN)
    # Arc 2e runs along edge e and arc 2e + 1 back, each with a table that it reads in order.
    arcs = np.array([[pair, pair[::-1]] for pair in pairwise], np.int64).reshape(-1, 2)
    tables = np.zeros((len(arcs), width, width), np.float32)
    for edge, table in enumerate(pairwise.values()):
        np.minimum(table, FORBIDDEN, out=tables[2 * edge, : table.shape[0], : table.shape[1]])
        tables[2 * edge + 1] = tables[2 * edge].T
    messages = np.zeros((len(arcs), width))

    best, least = np.zeros(len(unary), np.int64), np.inf
    bounds: list[float] = []
    for _ in range(iterations):
        _sweep(costs, arcs, tables, messages, 1)
        bounds.append(_sweep(costs, arcs, tables, messages, -1))
        labels = _decode(costs, arcs, tables, messages)
        energy = costs[np.arange(len(labels)), labels].sum()
        energy += tables[np.arange(len(arcs)), *labels[arcs].T].sum(dtype=np.float64) / 2
        if energy < least:
            best, least = labels, float(energy)
        rise = bounds[-1] - bounds[-2] if len(bounds) > 1 else np.inf
        if min(least - bounds[-1], rise) <= TOLERANCE * abs(least):
            break
    return Solution(best, least, np.array(bounds))


@kernel
def _sweep(costs: Array, arcs: Array, tables: Array, messages: Array, step: int) -> float:
    """Send each variable's messages to those after it, in the order `step`; return the bound."""
    size, width = costs.shape
    belief = np.zeros(width)
    bound = 0.0
    for index in range(size):
        s = index if step > 0 else size - 1 - index
        for a in range(width):
            belief[a] = costs[s, a]
        ahead, behind = 0, 0
        for arc in range(len(arcs)):
            if arcs[arc, 1] == s:
                ahead += arcs[arc, 0] > s
                behind += arcs[arc, 0] < s
                for a in range(width):
                    belief[a] += messages[arc, a]
        bound += _normalise(belief)
        share = 1.0 / max(ahead, behind, 1)  # one over the number of chains through s
        for arc in range(len(arcs)):
            if arcs[arc, 0] == s and (arcs[arc, 1] - s) * step > 0:
                message = messages[arc]
                message.fill(np.inf)
                for a in range(width):
                    own = share * belief[a] - messages[arc ^ 1, a]
                    for b in range(width):
                        message[b] = min(message[b], own + tables[arc, a, b])
                bound += _normalise(message)
    return bound


@kernel
def _normalise(values: Array) -> float:
    """Subtract the least value from all, and return it."""
    least = np.inf
    for value in values:
        least = min(least, value)
    for index in range(len(values)):
        values[index] -= least
    return least


@kernel
def _decode(costs: Array, arcs: Array, tables: Array, messages: Array) -> Array:
    """Label the variables in order, given the labels before each and the messages after it."""
    size, width = costs.shape
    labels = np.zeros(size, np.int64)
    belief = np.zeros(width)
    for s in range(size):
        for a in range(width):
            belief[a] = costs[s, a]
        for arc in range(len(arcs)):
            if arcs[arc, 1] == s:
                t = arcs[arc, 0]
                for a in range(width):
                    belief[a] += tables[arc, labels[t], a] if t < s else messages[arc, a]
        for a in range(width):
            if belief[a] < belief[labels[s]]:
                labels[s] = a
    return labels


def most_labels(variables: int) -> int:
    """How many labels a variable may have in a complete field within `MAX_TABLE_BYTES`."""
    return max(2, int(np.sqrt(MAX_TABLE_BYTES / 4) / max(variables, 1)))


def matching_field(
    pattern: Pattern, graph: Graph, candidates: int | None = None, costs: Array | None = None
) -> tuple[Array, list[Array], Tables]:
    """Eqs. 1 and 2 as tables: the node behind each label (m, L), and `minimise`'s arguments.

    Each part keeps its `candidates` cheapest nodes, or as many as fit, and the dummy comes last.
    `costs` (m, n), if given, replaces the unary penalties.
    """
    size = len(pattern)
    costs = unary_costs(pattern, graph) if costs is None else costs
    kept = min(len(graph), most_labels(size) - 1, candidates or len(graph))
    nodes = np.sort(np.argsort(costs, axis=1, kind="stable")[:, :kept], axis=1)
    dummy_unary = min(pattern.dummy_unary, LARGEST_DUMMY)
    unary = [np.append(costs[part, nodes[part]], dummy_unary) for part in range(size)]

    both_orders = 2 / max(size - 1, 1)
    weights = both_orders * pattern.schema.pairwise_weights
    dummy = both_orders * min(pattern.dummy_pairwise, LARGEST_DUMMY)
    tables = {}
    for s in range(size - 1):
        rows = pairwise_rows(graph, nodes[s])
        for t in range(s + 1, size):
            seen = rows if kept == len(graph) else np.take(rows, nodes[t], axis=2)
            table = tables[s, t] = np.full((kept + 1, kept + 1), dummy, np.float32)
            table[:-1, :-1] = weights @ np.square(seen - pattern.pairwise[s, t, :, None])
            table[:-1, :-1][nodes[s, :, None] == nodes[t]] = np.inf
    return np.column_stack([nodes, np.full(size, DUMMY)]), unary, tables


def match_trws(
    pattern: Pattern,
    graph: Graph,
    iterations: int = ITERATIONS,
    candidates: int | None = CANDIDATES,
    costs: Array | None = None,
) -> Match:
    """Definition 2a by TRW-S. `matching_field` explains `candidates` and `costs`."""
    nodes, unary, tables = matching_field(pattern, graph, candidates, costs)
    labels = minimise(unary, tables, iterations).labels
    return score(pattern, graph, nodes[np.arange(len(pattern)), labels], costs)


def solve_discovery(
    vectors: Sequence[Array], weights: Array | None = None, iterations: int = ITERATIONS
) -> Solution:
    """Choose one candidate in each of N graphs, with the least weighted variance (Eq. 7).

    Args:
        vectors: For each graph, (candidates, D) unary attributes and pairwise attributes to the
            pattern's parts. Only the first `most_labels(N)` candidates of each take part.
        weights: (N, D) each column's weight: w^P, or w^Q over the pattern's size. It is 0 in the
            graphs where the column's part is unmatched. The default is 1 throughout.
    """
    count = len(vectors)
    vectors = [candidates[: most_labels(count)] for candidates in vectors]
    weights = np.ones((count, vectors[0].shape[1])) if weights is None else weights
    roots = np.sqrt(weights / (count * np.maximum((weights > 0).sum(0), 1)))
    tables = {}
    for one, other in combinations(range(count), 2):
        shared = np.minimum(roots[one], roots[other])
        a, b = vectors[one] * shared, vectors[other] * shared
        squared = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
        tables[one, other] = squared.astype(np.float32)
    return minimise([np.zeros(len(candidates)) for candidates in vectors], tables, iterations)

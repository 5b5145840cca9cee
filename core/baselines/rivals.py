"""The mining paper's nine competing methods (Zhang et al., 5.5.1). None discovers a part.

Each takes a template and training graphs, and returns a function that matches a test graph.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.baselines.compatibility import (
    Differences,
    agreement_gradient,
    ascend,
    spectral_labels,
    trws_labels,
)
from partgraph.core.graph import Graph
from partgraph.core.matching import solve
from partgraph.core.matching.trws import match_trws
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.parameters import learn_weights
from partgraph.core.mining.refit import estimate_attributes
from partgraph.core.pattern import DUMMY, Pattern

Labeller = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Training:
    """What every rival is given.

    Attributes:
        size: The number of parts that mining reached, to which SR prunes.
    """

    template: Pattern
    graphs: Sequence[Graph]
    iterations: int
    size: int


@dataclass(frozen=True)
class Trained:
    """The indices of the template's parts that a rival keeps, and how it assigns them."""

    parts: Array
    assign: Callable[[Graph], Array]


def least_energy(training: Training) -> Trained:
    """MA: the template as drawn, with Eq. 1 minimised by TRW-S."""
    pattern = training.template
    return Trained(
        np.arange(len(pattern)),
        lambda graph: match_trws(pattern, graph).assignment,
    )


def most_compatible(
    training: Training, labeller: Labeller, learn: bool = False, uniform: bool = False
) -> Trained:
    """MS and MT, or with `learn` the four L methods, which take one step on each graph."""
    pattern = training.template
    weights = np.sqrt(pattern.schema.weights)  # They scale differences here, not their squares.
    weights = np.ones_like(weights) if uniform else weights
    for graph in filter(len, training.graphs if learn else ()):
        differences = Differences.of(pattern, graph, weights)
        matrix = differences.compatibility(weights)
        labels = labeller(matrix, differences.nodes)
        weights = ascend(weights, agreement_gradient(differences, matrix, labels))

    def assign(graph: Graph) -> Array:
        if not len(graph):
            return np.full(len(pattern), DUMMY)
        differences = Differences.of(pattern, graph, weights)
        labels = labeller(differences.compatibility(weights), differences.nodes)
        return differences.assignment(labels)

    return Trained(np.arange(len(pattern)), assign)


def refitted(training: Training, refine: bool = False) -> Trained:
    """SM: Definitions 2a and 2b in turn. SR also learns weights, and deletes the worst parts."""
    pattern, graphs = training.template, training.graphs
    parts = np.arange(len(pattern))
    for remaining in range(training.iterations if graphs else 0, 0, -1):
        assignments = np.array([solve(pattern, g, "anchored").assignment for g in graphs])
        evidence = Evidence(graphs, assignments, np.full(len(graphs), 1 / len(graphs)))
        pattern = estimate_attributes(pattern, evidence)
        if refine:
            pattern, _ = learn_weights(pattern, graphs, evidence.matches(pattern))
            kept = len(parts) - max(0, len(parts) - training.size) // remaining
            best = np.sort(np.argsort(evidence.penalties(pattern), kind="stable")[:kept])
            pattern, parts = pattern.take(best), parts[best]
    return Trained(parts, lambda graph: solve(pattern, graph, "anchored").assignment)


RIVALS: dict[str, Callable[[Training], Trained]] = {
    "MA": least_energy,
    "MS": partial(most_compatible, labeller=spectral_labels),
    "MT": partial(most_compatible, labeller=trws_labels),
    "LS": partial(most_compatible, labeller=spectral_labels, learn=True, uniform=True),
    "LS-O": partial(most_compatible, labeller=spectral_labels, learn=True),
    "LT": partial(most_compatible, labeller=trws_labels, learn=True, uniform=True),
    "LT-O": partial(most_compatible, labeller=trws_labels, learn=True),
    "SR": partial(refitted, refine=True),
    "SM": refitted,
}

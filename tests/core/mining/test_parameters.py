from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

from partgraph.core.evaluation.mining import energy_ratio
from partgraph.core.features.graphs import from_arrays
from partgraph.core.matching import match, score
from partgraph.core.mining import parameters
from partgraph.core.pattern import DUMMY, Pattern

PARTS = np.arange(6)


def graph_of(seed, planted=True, n=30, unit=1.0):
    """Nodes 0 to 5 carry the pattern in `colour` and `distance`; the rest is noise."""
    rng, shared = np.random.default_rng(seed), np.random.default_rng(999)
    colour, place = rng.normal(size=(n, 2)), rng.normal(size=(n, 2))
    if planted:
        colour[PARTS] = shared.normal(size=(6, 2)) + 0.25 * rng.normal(size=(6, 2))
        place[PARTS] = shared.normal(size=(6, 2)) + 0.1 * rng.normal(size=(6, 2))
    static = rng.normal(size=(n, n))
    distance = unit * np.linalg.norm(place[:, None] - place, axis=2)
    return from_arrays(
        {"colour": colour, "noise": rng.normal(size=n)},
        {"distance": distance, "static": (static + static.T) / 2},
    )


def problem(unit=1.0):
    graphs = [graph_of(seed, unit=unit) for seed in range(12)]
    copies = [Pattern.of(graph, PARTS, 5, 5) for graph in graphs]
    unary = np.mean([copy.unary for copy in copies], 0)
    pairwise = np.mean([copy.pairwise for copy in copies], 0)
    pattern = Pattern(parameters.balanced_schema(graphs), unary, pairwise, 5, 5)
    return pattern, graphs, [match(pattern, graph) for graph in graphs]


def moves(pattern, graph, assignment):
    """Eq. 9's assignments, scored one by one: (part, match)."""
    for part in np.flatnonzero(assignment != DUMMY):
        for node in set(range(len(graph))) - set(np.delete(assignment, part)):
            yield part, score(pattern, graph, np.where(part == PARTS, node, assignment))


def test_likelihood_is_equations_8_and_9_and_its_gradient_is_right():
    pattern, graphs, _ = problem()
    found = score(pattern, graphs[0], np.array([0, 1, DUMMY, 3, 9, 5]))
    around = parameters.neighbourhood(pattern, graphs[0], found)
    rises = [parameters.energy_rises(pattern, around).astype(float)]
    weights = pattern.schema.weights
    value, gradient = parameters.log_likelihood(weights, rises)

    energies = np.array([moved.energy for _, moved in moves(pattern, graphs[0], found.assignment)])
    assert value == pytest.approx(-found.energy - logsumexp(-energies), rel=1e-4)
    numeric = approx_fprime(weights, lambda w: parameters.log_likelihood(w, rises)[0])
    assert gradient == pytest.approx(numeric, abs=1e-4)


def test_noise_attributes_end_near_weight_zero():
    pattern, graphs, matches = problem()
    pattern, _ = parameters.learn_weights(pattern, graphs, matches)
    matches = [match(pattern, graph) for graph in graphs]
    learned, factor = parameters.learn_weights(pattern, graphs, matches, normalise=True)
    colour, noise, _, distance, static = learned.schema.weights
    assert learned.schema.weights.sum() == pytest.approx(1)
    assert 0 <= noise < 0.05 * colour
    assert 0 <= static < 0.05 * distance
    assert learned.dummy_unary == pytest.approx(5 * factor)


def test_learning_lowers_the_energy_ratio_and_keeps_the_scale():
    pattern, graphs, matches = problem()
    learned, _ = parameters.learn_weights(pattern, graphs, matches)

    def ratio(candidate):
        positives = [match(candidate, graph_of(seed)).energy for seed in range(20, 30)]
        negatives = [match(candidate, graph_of(seed, False)).energy for seed in range(30, 40)]
        return energy_ratio(positives, negatives)

    assert ratio(learned) < 0.7 * ratio(pattern)
    after = [match(learned, graph).energy for graph in graphs]
    assert np.mean(after) == pytest.approx(np.mean([m.energy for m in matches]), rel=0.3)


def test_units_do_not_matter():
    metres, millimetres = (parameters.learn_weights(*problem(unit))[0] for unit in (1, 1000))
    converted = millimetres.schema.weights * [1, 1, 1, 1e6, 1]
    assert converted == pytest.approx(metres.schema.weights, rel=0.02)


def test_dummy_penalties_are_equation_11():
    pattern, graphs, matches = problem()
    others = [
        (part, score(pattern, graphs[0], np.where(part == PARTS, node, matches[0].assignment)))
        for part in PARTS
        for node in range(len(graphs[0]))
    ]
    estimated = parameters.dummy_penalties(pattern, graphs[:1], matches[:1], alpha=0.3)
    for name in "unary", "pairwise":
        right = getattr(matches[0], name).mean()
        wrong = np.mean([getattr(moved, name)[part] for part, moved in others])
        expected = right + 0.3 * (wrong - right)
        assert getattr(estimated, f"dummy_{name}") == pytest.approx(expected, rel=1e-4)


def test_matches_that_found_nothing_change_nothing():
    pattern, graphs, matches = problem()
    empty = [replace(found, assignment=np.full(6, DUMMY)) for found in matches]
    assert parameters.learn_weights(pattern, graphs, empty)[0] is pattern
    assert parameters.dummy_penalties(pattern, graphs, empty) is pattern

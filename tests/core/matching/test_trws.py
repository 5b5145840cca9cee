from itertools import combinations, product

import numpy as np
import pytest

from partgraph.core.features.graphs import from_arrays
from partgraph.core.matching import score, trws
from partgraph.core.pattern import DUMMY, Pattern


def field_energy(unary, tables, labels):
    pairs = sum(table[labels[i], labels[j]] for (i, j), table in tables.items())
    return sum(costs[label] for costs, label in zip(unary, labels, strict=True)) + pairs


def random_field(rng, pairs):
    unary = [rng.normal(size=rng.integers(1, 5)) for _ in range(5)]
    tables = {(i, j): rng.normal(size=(len(unary[i]), len(unary[j]))) for i, j in pairs}
    labellings = product(*(range(len(costs)) for costs in unary))
    return unary, tables, min(field_energy(unary, tables, labels) for labels in labellings)


def random_graph(rng, n):
    table = rng.normal(size=(n, n, 2))
    return from_arrays({"u": rng.normal(size=(n, 2))}, {"p": table}, directed=True)


@pytest.mark.parametrize("seed", range(40))
def test_bound_never_falls_and_never_exceeds_the_optimum(seed):
    rng = np.random.default_rng(seed)
    pairs = [pair for pair in combinations(range(5), 2) if seed % 2 or rng.random() < 0.7]
    unary, tables, optimum = random_field(rng, pairs)
    solution = trws.minimise(unary, tables)
    assert (np.diff(solution.bounds) >= -1e-6).all()
    assert solution.bounds[-1] <= optimum + 1e-5
    assert solution.energy == pytest.approx(field_energy(unary, tables, solution.labels), abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_exact_on_a_tree(seed):
    rng = np.random.default_rng(seed)
    unary, tables, optimum = random_field(rng, [(1, 0), (1, 2), (2, 3), (4, 1)])
    solution = trws.minimise(unary, tables, 100)
    assert solution.energy == pytest.approx(optimum, abs=1e-4)
    assert solution.bounds[-1] == pytest.approx(optimum, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_matching_field_is_the_matching_energy(seed):
    rng = np.random.default_rng(seed)
    pattern, graph = Pattern.of(random_graph(rng, 3), np.arange(3), 2, 4), random_graph(rng, 4)
    nodes, unary, tables = trws.matching_field(pattern, graph)
    energies = []
    for labels in product(range(5), repeat=3):
        assignment = nodes[np.arange(3), labels]
        used = assignment[assignment != DUMMY]
        clash = len(set(used)) < len(used)
        energies.append(np.inf if clash else score(pattern, graph, assignment).energy)
        assert field_energy(unary, tables, labels) == pytest.approx(energies[-1], rel=1e-4)
    bounds = trws.minimise(unary, tables).bounds
    assert (np.diff(bounds) >= -1e-5).all()
    assert bounds[-1] <= min(energies) + 1e-4


@pytest.mark.parametrize(("candidates", "dummy"), [(None, 3), (4, 3), (None, np.inf)])
def test_finds_a_planted_subgraph(candidates, dummy):
    graph, planted = random_graph(np.random.default_rng(0), 30), np.array([7, 3, 22, 11, 0])
    found = trws.match_trws(Pattern.of(graph, planted, dummy, dummy), graph, candidates=candidates)
    assert found.assignment.tolist() == planted.tolist()


@pytest.mark.parametrize("n", [0, 2])
def test_parts_beyond_the_graphs_nodes_take_the_dummy(n):
    rng = np.random.default_rng(0)
    pattern = Pattern.of(random_graph(rng, 4), np.arange(4), 50, 50)
    assert trws.match_trws(pattern, random_graph(rng, n)).found.sum() == n


def test_discovery_finds_the_shared_candidate_and_its_energy_is_the_variance():
    rng = np.random.default_rng(1)
    vectors = [rng.normal(size=(count, 6)) for count in (9, 12, 7, 10)]
    planted = [3, 0, 6, 5]
    for candidates, label in zip(vectors, planted, strict=True):
        candidates[label] = 0.5 + 0.05 * rng.normal(size=6)
    weights = np.tile([1, 1, 2, 2, 3, 3.0], (4, 1))
    weights[2, 4:], vectors[2][:, 4:] = 0, 99  # a part that this graph lacks

    solution = trws.solve_discovery(vectors, weights)
    chosen = np.array([v[label] for v, label in zip(vectors, planted, strict=True)])
    variance = (weights * (chosen - np.average(chosen, 0, weights)) ** 2).sum() / 4
    assert solution.labels.tolist() == planted
    assert solution.energy == pytest.approx(variance, rel=1e-4)

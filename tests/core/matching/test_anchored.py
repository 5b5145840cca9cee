import itertools

import numpy as np
import pytest
from synthetic import planted_graphs, random_graph

from partgraph.core.features import pairwise
from partgraph.core.matching import match, score, unary_costs
from partgraph.core.pattern import DUMMY, Pattern


def plain_energy(pattern, graph, labels):
    """Eqs. 1 and 2, as printed."""
    edges, nodes = pairwise(graph, np.arange(len(graph))), graph.attributes()
    schema, total = pattern.schema, 0.0
    for s, a in enumerate(labels):
        squared = np.square(pattern.unary[s] - nodes[a])
        total += pattern.dummy_unary if a == DUMMY else squared @ schema.unary_weights
        for t, b in enumerate(labels):
            if s != t:
                cost = np.square(pattern.pairwise[s, t] - edges[a, b]) @ schema.pairwise_weights
                total += (pattern.dummy_pairwise if DUMMY in (a, b) else cost) / (len(labels) - 1)
    return total


def assignments(parts, nodes):
    for labels in itertools.product(range(DUMMY, nodes), repeat=parts):
        used = [label for label in labels if label != DUMMY]
        if len(set(used)) == len(used):
            yield labels


def problem(seed, parts, nodes):
    rng = np.random.default_rng(seed)
    shape = {"unary": int(rng.integers(0, 4)), "pairwise": int(rng.integers(1, 4))}
    pattern = Pattern.of(random_graph(rng, parts, **shape), np.arange(parts), *rng.uniform(1, 6, 2))
    return pattern, random_graph(rng, nodes, **shape)


@pytest.mark.parametrize("seed", range(24))
def test_it_reaches_the_brute_force_optimum(seed):
    pattern, graph = problem(seed, 2 + seed % 3, 2 + seed % 4)
    best = min(plain_energy(pattern, graph, x) for x in assignments(len(pattern), len(graph)))
    assert match(pattern, graph).energy == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_results_are_one_to_one_and_report_their_true_energy(seed):
    pattern, graph = problem(seed, 12, 5 + 7 * seed)
    found = match(pattern, graph)
    nodes = found.assignment[found.found]
    assert len(set(nodes)) == len(nodes)
    assert found.energy == pytest.approx(plain_energy(pattern, graph, found.assignment), rel=1e-4)
    assert score(pattern, graph, found.assignment).penalties == pytest.approx(found.penalties, 1e-3)


def test_it_finds_a_planted_pattern_and_leaves_hidden_parts_unmatched():
    graphs, truth = planted_graphs(0, nodes=80, hidden=0.2)
    pattern = Pattern.of(graphs[0], truth[0], 0.5, 0.3)
    for graph, expected in zip(graphs, truth, strict=True):
        assert match(pattern, graph).assignment.tolist() == expected.tolist()


def test_an_infinite_dummy_penalty_uses_every_node_it_can():
    pattern, graph = problem(0, 6, 4)
    forced = Pattern(pattern.schema, pattern.unary, pattern.pairwise, np.inf, np.inf)
    assert sorted(match(forced, graph).assignment) == [DUMMY, DUMMY, 0, 1, 2, 3]


@pytest.mark.parametrize("allowed", [0, 2])
def test_barred_nodes_are_never_taken(allowed):
    pattern, graph = problem(1, 5, 9)
    costs = unary_costs(pattern, graph)
    costs[:, allowed:] = np.inf
    found = match(pattern, graph, costs=costs)
    assert found.assignment.max() < allowed
    assert np.isfinite(found.energy)


def test_nodes_keep_their_numbers_when_others_are_barred():
    graphs, truth = planted_graphs(1, nodes=80, hidden=0)
    pattern, graph = Pattern.of(graphs[0], truth[0], 0.5, 0.3), graphs[1]
    costs = unary_costs(pattern, graph)
    costs[:, np.setdiff1d(np.arange(0, 80, 2), truth[1])] = np.inf
    found = match(pattern, graph, costs=costs)
    assert found.assignment.tolist() == truth[1].tolist()
    assert found.energy == pytest.approx(plain_energy(pattern, graph, truth[1]), abs=1e-3)


def test_a_graph_too_large_for_all_its_rows_to_be_kept_gets_its_true_energy():
    pattern, graph = problem(3, 12, 700)
    found = match(pattern, graph)
    assert found.found.sum() > 6
    assert found.energy == pytest.approx(plain_energy(pattern, graph, found.assignment), rel=1e-3)

from dataclasses import replace

import numpy as np
import pytest
from synthetic import detect, mine, planted_graphs

from partgraph.core.annotation import Annotation
from partgraph.core.errors import InputError
from partgraph.core.matching import match
from partgraph.core.mining import PRESETS, Mining, discovery
from partgraph.core.mining.evidence import Evidence
from partgraph.core.mining.refit import estimate_attributes, sound_parts
from partgraph.core.pattern import Pattern
from partgraph.core.scene import Scene

SETTINGS = Mining(iterations=15, template_share=0.0)


def fragment(graphs, truth):
    """Three planted nodes and two false ones."""
    false = np.setdiff1d(np.arange(len(graphs[0])), truth[0])[:2]
    return Annotation("0", nodes=np.concatenate([truth[0, :3], false]))


@pytest.mark.parametrize("seed", range(5))
def test_a_fragment_with_false_nodes_grows_into_the_planted_pattern(seed):
    graphs, truth = planted_graphs(seed, absent=4)
    scenes = [Scene(graph) for graph in graphs]
    model = mine(scenes, [fragment(graphs, truth)], Mining(iterations=15))
    assert model.converged
    common = truth[0, (truth >= 0).sum(axis=0) >= 13]  # Of 16; fewer could be chance.
    assert set(common) <= set(model.prototypes[0].nodes) <= set(truth[0])
    order = [truth[0].tolist().index(node) for node in model.prototypes[0].nodes]
    for scene, expected in zip(scenes, truth, strict=True):
        best = detect(model, scene)[0]
        assert (best.score >= 0.5) == (expected >= 0).any()
        if best.score >= 0.5:
            assert best.nodes.tolist() == expected[order].tolist()


@pytest.mark.parametrize("solver", ["anchored", "trws"])
def test_the_result_satisfies_definition_2(solver):
    graphs, truth = planted_graphs(7, count=10, size=7, nodes=16)
    settings = replace(SETTINGS, solver=solver)
    model = mine([Scene(graph) for graph in graphs], [fragment(graphs, truth)], settings)
    pattern = model.pattern
    best = np.array([match(pattern, graph).assignment for graph in graphs])  # (a)
    evidence = Evidence(graphs, best, np.full(len(graphs), 1 / len(graphs)))
    means = estimate_attributes(pattern, evidence)
    assert len(pattern) == 7
    assert pattern.unary == pytest.approx(means.unary, abs=1e-4)  # (b)
    assert pattern.pairwise == pytest.approx(means.pairwise, abs=1e-4)
    assert evidence.penalties(pattern).max() <= model.tau  # (c)


def test_attributes_are_the_means_of_the_matched_nodes():
    graphs, truth = planted_graphs(1, hidden=0.3)
    evidence = Evidence(graphs, truth, np.full(len(graphs), 1 / len(graphs)))
    pattern = estimate_attributes(Pattern.of(graphs[0], truth[0], 1, 1), evidence)
    seen = [
        g.attributes()[nodes[2]] for g, nodes in zip(graphs, truth, strict=True) if nodes[2] >= 0
    ]
    assert len(seen) < len(graphs)
    assert pattern.unary[2] == pytest.approx(np.mean(seen, axis=0), abs=1e-5)


def test_only_the_worst_parts_over_tau_go():
    penalties = np.array([0.1, 0.9, 0.2, 0.7, 0.3, 0.8])
    assert sound_parts(penalties, 0.5, 1).tolist() == [0, 2, 3, 4, 5]
    assert sound_parts(penalties, 0.75, 9).tolist() == [0, 2, 3, 4]
    assert sound_parts(penalties, 0.0, 9).tolist() == [0, 2, 4]


def test_alternation_and_trws_discover_the_one_missing_part():
    graphs, truth = planted_graphs(2, count=6, size=5, nodes=14, hidden=0)
    pattern, shares = Pattern.of(graphs[0], truth[0, :4], 50, 50), np.full(6, 1 / 6)
    pools = [
        discovery.node_pool(pattern, graph, nodes[:4], np.setdiff1d(range(14), nodes[:4]))
        for graph, nodes in zip(graphs, truth, strict=True)
    ]
    quick = discovery.propose(pattern, pools, pools[0].vectors, shares)
    reference = discovery.propose_by_trws(pattern, pools, shares)
    assert quick.nodes[:, quick.penalties.argmin()].tolist() == truth[:, 4].tolist()
    assert reference.nodes[:, 0].tolist() == truth[:, 4].tolist()
    assert quick.penalties.min() == pytest.approx(reference.penalties[0], rel=1e-2)


def test_a_given_tau_bounds_the_pattern():
    graphs, truth = planted_graphs(3)
    scenes, example = [Scene(graph) for graph in graphs], Annotation("0", nodes=truth[0, :4])
    assert mine(scenes, [example], replace(SETTINGS, tau=1e-4)).part_count == 3


def test_the_paper_preset_changes_one_part_at_a_time():
    graphs, truth = planted_graphs(4, count=6, size=6, nodes=12, hidden=0)
    settings = replace(PRESETS["paper"], iterations=5)
    model = mine(
        [Scene(graph) for graph in graphs], [Annotation("0", nodes=truth[0, :3])], settings
    )
    assert [step.parts for step in model.history] == [4, 5, 6, 6, 6]


def test_with_no_example_it_finds_the_planted_pattern():
    graphs, truth = planted_graphs(5, hidden=0)
    model = mine([Scene(graph) for graph in graphs], [], SETTINGS)
    assert sorted(model.prototypes[0].nodes) == sorted(truth[int(model.examples[0].image)])


@pytest.mark.parametrize(
    "changes", [{"tau": 0}, {"tau": np.nan}, {"images": 0}, {"max_parts": 999}]
)
def test_impossible_settings_are_refused_by_name(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        Mining(**changes)

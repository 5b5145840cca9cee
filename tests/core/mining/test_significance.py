import numpy as np
import pytest
from synthetic import detect, mine

from partgraph.core.annotation import Annotation
from partgraph.core.features.graphs import from_arrays
from partgraph.core.mining import Mining, significance
from partgraph.core.scene import Scene

EDGES = np.array([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6), (6, 3), (1, 7)])
SIZE, NODES = 8, 60


def sparse_scenes(seed, count=14):
    """Three kinds of node and few edges, with a noisy copy of one pattern on the last nodes."""
    rng, first = np.random.default_rng(seed), NODES - SIZE
    kinds, lengths = rng.integers(3, size=SIZE), rng.permutation(np.linspace(-2, 2, len(EDGES)))
    scenes = []
    for _ in range(count):
        clutter = np.argwhere(np.triu(rng.random((first, NODES)) < 0.05, 1))
        values = np.append(rng.normal(size=len(clutter)), rng.normal(lengths, 0.03))
        kind = np.eye(3)[np.append(rng.integers(3, size=first), kinds)]
        edges = np.vstack([clutter, first + EDGES])
        scenes.append(Scene(from_arrays({"kind": kind}, {"length": values}, edges)))
    return scenes


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("start", [range(SIZE), range(4), range(-1, SIZE)])
def test_a_sparse_pattern_is_mined_whole_and_with_nothing_else(seed, start):
    scenes, planted = sparse_scenes(seed), np.arange(NODES - SIZE, NODES)
    model = mine(scenes, [Annotation("0", nodes=NODES - SIZE + np.array(start))], Mining())
    nodes = model.prototypes[0].nodes
    assert sorted(nodes) == planted.tolist()
    found = [detect(model, scene)[0] for scene in scenes]
    assert min(one.score for one in found) > 0.5
    assert np.mean([one.nodes == nodes for one in found]) > 0.97


@pytest.mark.parametrize("dimensions", [1, 3, 8])
def test_nearest_random_nodes_are_seldom_significant_and_a_planted_one_is(dimensions):
    rng = np.random.default_rng(dimensions)
    penalties = np.square(rng.normal(size=(200, 20, 40, dimensions))).sum(axis=3)
    chance = significance.chance(np.sort(penalties)[..., :4])
    assert (chance < 0.001).mean() <= 0.01
    penalties[..., 0] = 1e-6
    assert np.median(significance.chance(np.sort(penalties)[..., :4])) < 1e-5


def test_twins_are_significant_and_ties_of_many_are_not():
    twins, many = np.tile([0.1, 0.1, 5, 5], (12, 1)), np.full((12, 4), 0.1)
    assert significance.chance(np.array([twins, many])) == pytest.approx([0, 1], abs=1e-5)

from dataclasses import replace

import numpy as np
import pytest

from partgraph.core.errors import InputError
from partgraph.core.features import pairwise
from partgraph.core.features.graphs import from_arrays
from partgraph.core.matching import match
from partgraph.core.mining.parameters import balanced_schema
from partgraph.core.pattern import Pattern


def test_an_incomplete_graph_marks_its_edges():
    graph = from_arrays(pairwise={"w": [1, 3, 9]}, edges=[(0, 1), (2, 1), (1, 1)], node_count=4)
    linked, weight = pairwise(graph, np.arange(4)).transpose(2, 0, 1)
    assert linked.tolist() == [[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert (weight[0, 1], weight[1, 0], weight[1, 2], weight[0, 3]) == (1, 1, 3, 2)


def test_a_directed_pair_holds_both_directions():
    graph = from_arrays(pairwise={"w": [5, 7, 9]}, edges=[(0, 1), (1, 0), (1, 2)], directed=True)
    table = pairwise(graph, np.arange(3))
    assert table[0, 1].tolist() == [1, 1, 5, 7]
    assert table[2, 1, :2].tolist() == [0, 1]


@pytest.mark.parametrize("directed", [False, True])
def test_adjacency_lists_give_the_plain_table_in_the_memory_of_the_edges(directed):
    rng, n = np.random.default_rng(0), 400
    edges = np.argwhere(np.triu(rng.random((n, n)) < 0.01, 1))
    values = rng.normal(size=len(edges))
    graph = from_arrays(pairwise={"w": values}, edges=edges, directed=directed, node_count=n)
    linked, weight = np.zeros((n, n)), np.full((n, n), values.mean())
    for a, b in (edges.T, edges.T[::-1])[: 2 - directed]:
        linked[a, b], weight[a, b] = 1, values
    plain = [linked, linked.T, weight, weight.T] if directed else [linked, weight]
    np.testing.assert_allclose(pairwise(graph, np.arange(n)), np.dstack(plain), atol=1e-6)
    assert graph.geometry.nbytes < 64 * len(edges)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_a_subgraph_is_found_from_pairwise_attributes_alone(directed, unit):
    rng = np.random.default_rng(0)
    edges = np.argwhere(np.triu(rng.random((20, 20)) < 0.6, 1))
    values = {"length": unit * (50 + rng.normal(size=len(edges)))}
    graph = from_arrays(pairwise=values, edges=edges, directed=directed)
    order = rng.permutation(20)
    shuffled = from_arrays(pairwise=values, edges=order[edges], directed=directed)
    pattern = Pattern.of(graph, np.arange(7), 1, 1)
    pattern = replace(pattern, schema=balanced_schema([graph, shuffled]))
    assert match(pattern, shuffled).assignment.tolist() == order[:7].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"unary": {"a": [1, np.nan]}}, "'a' holds NaN"),
        ({"unary": {"a": [[1], [1, 2]]}}, "'a' must hold numbers"),
        ({"unary": {"a": [1, 2], "b": [1]}}, "'b' has shape"),
        ({"unary": {"a": [1, 2]}, "edges": [(0, 2)]}, "outside 0 to 1"),
        ({"edges": [(0, 1, 2)]}, "pairs of node indices"),
        ({"pairwise": {"w": [[0, 1], [2, 0]]}}, "mark the graph as directed"),
        ({"pairwise": {"w": [1, 2]}, "edges": [(0, 1), (0, 1)]}, "two values"),
        ({"edges": [(0, 10**9)]}, "the limit is"),
        ({"pairwise": {"w": np.ones((30, 30, 9))}, "directed": True}, "would take over"),
    ],
)
def test_bad_arrays_are_refused(arguments, message, monkeypatch):
    monkeypatch.setattr("partgraph.core.features.graphs.MAX_TABLE_BYTES", 50_000)
    with pytest.raises(InputError, match=message):
        from_arrays(**arguments)

import io
import json

import networkx as nx
import numpy as np
import pytest

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.features import pairwise
from partgraph.core.pattern import Pattern
from partgraph.data.inputs.graphs import (
    check_schemas,
    decode_graph,
    from_networkx,
    node_ids,
    pattern_graphml,
)


def molecule(kind=nx.Graph):
    graph = kind()
    for number, element in enumerate("CON"):
        fields = {"element": element, "shape": f"[{number}, 0.5]", "mass": 12.0 + number}
        graph.add_node(f"n{number}", x=10.0 * number, y=3.0, name=f"atom {number}", **fields)
    graph.add_edge("n0", "n1", length=1.5)
    graph.add_edge("n1", "n2", length=2.5)
    return graph


def node_link(graph, key="edges"):
    return json.dumps(nx.node_link_data(graph, edges=key)).encode()


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_every_format_gives_the_same_graph(kind):
    source, file = molecule(kind), io.BytesIO()
    nx.write_graphml(source, file)
    graph = from_networkx(source)
    assert [one.name for one in graph.schema.unary] == ["element", "mass", "shape"]
    assert graph.unary[:, -3:].tolist() == [[12, 0, 0.5], [13, 1, 0.5], [14, 2, 0.5]]
    assert graph.points.tolist() == [[0, 3], [10, 3], [20, 3]]
    assert 2.5 in pairwise(graph, np.arange(3))[1, 2]
    files = [("g.graphml", file.getvalue()), ("g.json", node_link(source))]
    for name, content in [*files, ("old.json", node_link(source, "links"))]:
        other = decode_graph(content, name)
        assert other.schema == graph.schema and node_ids(content, name) == ["n0", "n1", "n2"]
        assert np.array_equal(other.unary, graph.unary)
        assert np.array_equal(other.geometry, graph.geometry)


def test_categories_mean_the_same_in_every_graph():
    other = molecule()
    other.nodes["n0"]["element"] = "N"
    a, b = (from_networkx(graph).unary[:, :-3] for graph in (molecule(), other))
    assert np.array_equal(a[2], b[0])
    assert np.linalg.norm(a[0] - a[1]) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"mass": float("nan")}, "'mass' of node 'n1' holds NaN"),
        ({"mass": None}, "node 'n1' has no 'mass'"),
        ({"mass": "n/a"}, "'mass' of node 'n1' is 'n/a'"),
        ({"shape": [1, 2, 3]}, "'shape' has 3 values on node 'n1', and 2 on node 'n0'"),
    ],
)
def test_faulty_attributes_name_the_file_and_the_node(fields, message):
    graph = molecule()
    graph.nodes["n1"].update(fields)
    with pytest.raises(UnreadableFile, match=f"^g.json: {message}"):
        decode_graph(node_link(graph), "g.json")


def nested_groups(depth):
    groups = '<graph><node id="a" yfiles.foldertype="group">' * depth + "</node></graph>" * depth
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{groups}</graphml>'.encode()


def test_faulty_files():
    for name, content, message in [
        ("g.graphml", b"<graphml", "not valid GraphML"),
        ("g.graphml", nested_groups(2000), "nested too deeply"),
        ("g.json", b"[1]", "needs 'nodes'"),
        (
            "g.json",
            node_link(molecule()).replace(b'"target": "n2"', b'"target": "m"'),
            "not listed",
        ),
        ("g.json", node_link(molecule()).replace(b'"n2"', b'"n0"'), "two nodes"),
    ]:
        with pytest.raises(UnreadableFile, match=message):
            decode_graph(content, name)


def test_the_graph_that_disagrees_is_named():
    usual, odd = from_networkx(molecule()).schema, from_networkx(nx.path_graph(3)).schema
    check_schemas({"a": usual, "b": usual})
    with pytest.raises(InputError, match=r"^a has node attributes none .* but b has .*mass\[1\]"):
        check_schemas({"a": odd, "b": usual, "c": usual})


def test_an_exported_pattern_reads_back():
    graph = from_networkx(molecule())
    pattern = Pattern.of(graph, np.arange(3), 1.0, 2.0)
    content = pattern_graphml([(pattern, graph.points)])
    back = decode_graph(content, "pattern.graphml")
    assert np.array_equal(back.unary, pattern.unary) and np.array_equal(back.points, graph.points)
    plain = nx.read_graphml(io.BytesIO(content))
    assert (
        plain.edges["part_2", "part_3"]["length"] == 2.5
        and plain.graph["pattern 1 dummy_pairwise"] == 2
    )
    both = nx.read_graphml(io.BytesIO(pattern_graphml([(pattern, graph.points)] * 2)))
    assert (len(both), both.size(), both.nodes["part_4"]["_pattern"]) == (6, 12, 2)

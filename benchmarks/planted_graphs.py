"""Random attributed graphs with one connected pattern planted in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import networkx
import numpy as np

from partgraph.core.arrays import Array

CATEGORIES = "abcd"
FRAGMENT, FALSE_NODES = 4, 3


@dataclass(frozen=True)
class Design:
    """One collection, and the start that is marked in its first graph.

    Attributes:
        degree: The mean degree of the clutter. The pattern has 1.5 edges a node.
        on_nodes, on_edges: The kind of attribute. Clutter draws it as the pattern does.
        noise: A number's standard deviation in a copy, as a share of that over all nodes.
        missing: The chance that a copy lacks a node. The first copy is whole.
        absent: The share of graphs without the pattern.
    """

    graphs: int = 30
    nodes: int = 200
    size: int = 10
    degree: float = 4
    on_nodes: Literal["vector", "number", "category", "none"] = "vector"
    on_edges: Literal["number", "category", "none"] = "number"
    directed: bool = False
    noise: float = 0.05
    missing: float = 0.0
    absent: float = 0.0
    start: Literal["whole", "fragment", "false nodes"] = "whole"


def plant(design: Design, seed: int) -> tuple[list[Any], Array, Array]:
    """networkx graphs; (graphs, size) the planted nodes, or -1; and the nodes of the start."""
    rng = np.random.default_rng(seed)
    pattern = networkx.DiGraph() if design.directed else networkx.Graph()
    pattern.add_nodes_from((s, _drawn(rng, design.on_nodes)) for s in range(design.size))
    # Each node joins an earlier one, so that the first few are a connected fragment.
    tree = [(int(rng.integers(s)), s) for s in range(1, design.size)]
    _join(rng, pattern, iter(tree), len(tree), design)
    _join(rng, pattern, _pairs(rng, design.size), design.size // 2 + 1, design)

    graphs, truth = [], np.full((design.graphs, design.size), -1)
    for number in range(design.graphs):
        graph = type(pattern)()
        graph.add_nodes_from((n, _drawn(rng, design.on_nodes)) for n in range(design.nodes))
        if number < design.graphs * (1 - design.absent):
            shown = rng.random(design.size) >= design.missing * bool(number)
            truth[number, shown] = rng.permutation(design.nodes)[: shown.sum()]
        places = truth[number].tolist()
        copy = pattern.subgraph(np.flatnonzero(truth[number] >= 0).tolist())
        for s, fields in copy.nodes(data=True):
            graph.add_node(places[s], **_noisy(rng, fields, design))
        for s, t, fields in copy.edges(data=True):
            graph.add_edge(places[s], places[t], **_noisy(rng, fields, design))
        clutter = (pair for pair in _pairs(rng, design.nodes) if not set(pair) <= set(places))
        _join(rng, graph, clutter, int(design.nodes * design.degree / 2), design)
        graphs.append(graph)

    start = truth[0, : FRAGMENT if design.start == "fragment" else None]
    if design.start == "false nodes":  # Neighbours of the pattern, as a careless mark takes in.
        near = networkx.node_boundary(graphs[0].to_undirected(), start.tolist())
        start = np.append(start, rng.permutation(sorted(near))[:FALSE_NODES])
    return graphs, truth, start


def _pairs(rng: np.random.Generator, count: int) -> Iterator[tuple[int, int]]:
    while True:
        yield from ((a, b) for a, b in rng.integers(count, size=(count, 2)).tolist() if a != b)


def _join(
    rng: np.random.Generator,
    graph: Any,
    pairs: Iterator[tuple[int, int]],
    count: int,
    design: Design,
) -> None:
    for a, b in islice((pair for pair in pairs if not graph.has_edge(*pair)), count):
        graph.add_edge(a, b, **_drawn(rng, design.on_edges))


def _drawn(rng: np.random.Generator, kind: str) -> dict[str, Any]:
    if kind == "category":
        return {"value": CATEGORIES[rng.integers(len(CATEGORIES))]}
    return {} if kind == "none" else {"value": rng.normal(size=3 if kind == "vector" else 1)}


def _noisy(rng: np.random.Generator, fields: dict[str, Any], design: Design) -> dict[str, Any]:
    return {
        key: value if isinstance(value, str) else rng.normal(value, design.noise)
        for key, value in fields.items()
    }

"""Users' own attributed graphs (Zhang et al., Definition 1), kept as adjacency lists.

After the two rows of positions, a graph's geometry is one run of numbers, padded to whole rows:
    n + 1 offsets into the list of linked pairs, which is sorted by the first node;
    the Q attributes of a pair that is not linked;
    for each linked pair, its second node and its Q attributes.
Offsets are int32 in the bits of a float32, which would round them.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from partgraph.core.arrays import Array, kernel
from partgraph.core.errors import InputError
from partgraph.core.features.base import FrontEnd, Network
from partgraph.core.graph import Attribute, Graph, Schema
from partgraph.core.picture import Picture

MAX_NODES = 5_000
MAX_TABLE_BYTES = 2**30
# Squares of larger values, and their sums, overflow float32.
MAX_MAGNITUDE = 1e15
LINKED = "(linked)"
"""The pairwise attribute that is 1 where there is an edge, which completes an incomplete graph."""

_CANVAS = 512


def from_arrays(
    unary: Mapping[str, ArrayLike] | None = None,
    pairwise: Mapping[str, ArrayLike] | None = None,
    edges: ArrayLike | None = None,
    *,
    directed: bool = False,
    positions: ArrayLike | None = None,
    node_count: int | None = None,
) -> Graph:
    """Build a graph of n nodes from named attributes, each a number or a Euclidean vector.

    A pair without an edge takes the mean of the edges' attributes, so that only `LINKED` tells
    it apart, whatever the attributes' zero. A pair in a directed graph holds both directions.
    All weights are 1; mining balances them over the collection, so units do not matter.

    Args:
        unary: For each name, (n,) or (n, w) values.
        pairwise: For each name, (e,) or (e, w) values in the order of `edges`. Without `edges`,
            (n, n) or (n, n, w) values of a complete graph.
        edges: (e, 2) node indices. Self-loops are ignored.
        directed: Whether a to b differs from b to a.
        positions: (n, 2) x and y, for drawing and for boxes. The default is a circle.
        node_count: n, where neither `unary`, `positions` nor a complete table gives it.
    """
    on_nodes = {name: _numbers(name, values) for name, values in sorted((unary or {}).items())}
    on_edges = {name: _numbers(name, values) for name, values in sorted((pairwise or {}).items())}
    points = None if positions is None else _numbers("positions", positions)
    ends = None if edges is None else _edge_list(edges)
    per_node = [*on_nodes.values(), points, *(on_edges.values() if ends is None else ())]
    n = _node_count([len(values) for values in per_node if values is not None], node_count, ends)

    on_nodes = {name: _rows(name, values, (n,)) for name, values in on_nodes.items()}
    leading = (n, n) if ends is None else (len(ends),)
    on_edges = {name: _rows(name, values, leading) for name, values in on_edges.items()}
    sides = 2 if directed else 1
    widths = {LINKED: 1} | {name: values.shape[1] for name, values in on_edges.items()}
    pair_count = n * n if ends is None else min(2 * len(ends), n * n)
    if 4 * pair_count * (1 + sides * sum(widths.values())) > MAX_TABLE_BYTES:
        raise InputError(
            f"The edge attributes of {n:,} nodes would take over {MAX_TABLE_BYTES >> 20:,} MB. "
            "Use fewer edges or shorter attributes."
        )
    if ends is None:
        ends = np.indices((n, n), np.int32).reshape(2, -1).T

    points = _circle(n) if points is None else points
    if points.shape != (n, 2):
        raise InputError(f"The positions have shape {points.shape}; expected ({n}, 2).")
    lists = _adjacency({LINKED: np.ones((len(ends), 1), np.float32)} | on_edges, ends, n, directed)
    schema = Schema(
        "graphs",
        tuple(Attribute(name, values.shape[1], 1.0) for name, values in on_nodes.items()),
        tuple(Attribute(name, sides * width, 1.0) for name, width in widths.items()),
    )
    columns = np.hstack([np.zeros((n, 0), np.float32), *on_nodes.values()])
    geometry = np.vstack([points.T, lists])
    width, height = np.ceil(points.max(0, initial=1)) if positions is not None else (_CANVAS,) * 2
    return Graph(schema, columns, np.ascontiguousarray(geometry), (int(width), int(height)))


def _numbers(name: str, values: ArrayLike) -> Array:
    try:
        numbers = np.atleast_1d(np.asarray(values, np.float64))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name!r} must hold numbers, or vectors of one length.") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{name!r} holds NaN or infinity. Fill in or remove those values.")
    if np.abs(numbers).max(initial=0) > MAX_MAGNITUDE:
        raise InputError(f"{name!r} holds values over {MAX_MAGNITUDE:g}. Use a larger unit.")
    return numbers.astype(np.float32)


def _edge_list(edges: ArrayLike) -> Array:
    ends = _numbers("edges", edges)
    if ends.size and (ends.shape[1:] != (2,) or (ends % 1).any()):
        raise InputError("The edges must be pairs of node indices, with shape (e, 2).")
    return ends.reshape(-1, 2).astype(np.intp)


def _node_count(lengths: list[int], given: int | None, ends: Array | None) -> int:
    needed = 0 if ends is None else int(ends.max(initial=-1)) + 1
    n = given if given is not None else lengths[0] if lengths else needed
    if n > MAX_NODES:
        raise InputError(f"The graph has {n:,} nodes; the limit is {MAX_NODES:,}.")
    if ends is not None and (needed > n or ends.min(initial=0) < 0):
        raise InputError(f"An edge names a node outside 0 to {n - 1}.")
    return n


def _rows(name: str, values: Array, leading: tuple[int, ...]) -> Array:
    """`values` as one row for each index of `leading`."""
    if values.shape[: len(leading)] != leading or values.ndim > len(leading) + 1:
        expected = ", ".join(map(str, leading))
        raise InputError(
            f"{name!r} has shape {values.shape}; expected ({expected}) or ({expected}, width)."
        )
    return values.reshape(np.prod(leading), values.shape[-1] if values.ndim > len(leading) else 1)


def _adjacency(attributes: Mapping[str, Array], ends: Array, n: int, directed: bool) -> Array:
    """The rows of geometry that hold the edges."""
    proper = ends[:, 0] != ends[:, 1]
    a, b = ends[proper].T.astype(np.int64)
    pairs, places = np.unique(np.concatenate([a * n + b, b * n + a]), return_inverse=True)
    forward, backward = 1 + places.reshape(2, -1)
    columns = []  # Row 0 of each stands for the pairs that are not linked.
    for name, given in attributes.items():
        values = given[proper]
        table = np.zeros((1 + len(pairs), values.shape[1]), np.float32)
        if name != LINKED and len(values):
            table[:] = values.mean(0, dtype=np.float64)
        reverse = table.copy() if directed else table
        table[forward] = values
        reverse[backward] = table[forward]
        rounding = 1e-5 * np.abs(values).max(initial=0)
        if (clash := (np.abs(table[forward] - values) > rounding).any(1)).any():
            edge = clash.argmax()
            advice = "Keep one." if directed else "Keep one, or mark the graph as directed."
            raise InputError(
                f"{name!r} has two values between nodes {a[edge]} and {b[edge]}. {advice}"
            )
        columns += [table, reverse] if directed else [table]
    if not n:
        return np.zeros((0, 0), np.float32)
    offsets = np.searchsorted(pairs, np.arange(n + 1) * n).astype(np.int32).view(np.float32)
    records = np.column_stack([np.append(0, pairs % n).astype(np.float32), *columns])
    numbers = np.concatenate([offsets, records.ravel()[1:]])
    return np.pad(numbers, (0, -len(numbers) % n)).reshape(-1, n)


def with_unlinked(graph: Graph, attributes: Array) -> Graph:
    """The graph with these (Q,) attributes on each pair that has no edge.

    Each graph starts with its own means there, by which two such pairs would otherwise differ.
    """
    n = len(graph)
    if not n or graph.geometry.ravel()[3 * n].view(np.int32) == n * (n - 1):
        return graph
    geometry = graph.geometry.copy()
    geometry.ravel()[3 * n + 1 :][: len(attributes)] = attributes
    return replace(graph, geometry=geometry)


def _circle(n: int) -> Array:
    angles = np.linspace(0, 2 * np.pi, n, endpoint=False)
    unit = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(_CANVAS * (0.5 + 0.45 * unit), np.float32)


def extract(picture: Picture, network: Network | None = None) -> Graph:
    """Refuse: these graphs do not come from pictures."""
    raise InputError("This model was mined from graphs. Give it GraphML or node-link JSON files.")


@kernel
def relate(geometry: Array, a: int, out: Array) -> None:
    """The attributes of an unlinked pair, overwritten for each neighbour of node `a`."""
    columns, n = out.shape
    numbers, unlinked = geometry.ravel(), 3 * n + 1
    for column in range(columns):
        out[column] = numbers[unlinked + column]
    first = np.float32(numbers[2 * n + a]).view(np.int32)
    last = np.float32(numbers[2 * n + a + 1]).view(np.int32)
    for pair in range(first, last):
        record = unlinked + columns + pair * (columns + 1)
        b = int(numbers[record])
        for column in range(columns):
            out[column, b] = numbers[record + 1 + column]


FRONT_END = FrontEnd(extract, relate, version=2, sparse=True)

"""Users' own attributed graphs (Zhang et al., Definition 1), with their edges kept as a table."""

from collections.abc import Mapping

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
    if 4 * n * n * sides * sum(widths.values()) > MAX_TABLE_BYTES:
        raise InputError(
            f"The edge attributes of {n:,} nodes would take over {MAX_TABLE_BYTES >> 20:,} MB. "
            "Use fewer nodes or shorter attributes."
        )
    if ends is None:
        ends = np.indices((n, n), np.int32).reshape(2, -1).T

    points = _circle(n) if points is None else points
    if points.shape != (n, 2):
        raise InputError(f"The positions have shape {points.shape}; expected ({n}, 2).")
    linked = _tabulate(LINKED, np.ones((len(ends), 1), np.float32), ends, n, directed)
    tables = [_tabulate(name, values, ends, n, directed) for name, values in on_edges.items()]
    table = np.concatenate([linked, *tables], axis=1)
    schema = Schema(
        "graphs",
        tuple(Attribute(name, values.shape[1], 1.0) for name, values in on_nodes.items()),
        tuple(Attribute(name, sides * width, 1.0) for name, width in widths.items()),
    )
    columns = np.hstack([np.zeros((n, 0), np.float32), *on_nodes.values()])
    geometry = np.vstack([points.T, table.reshape(n * table.shape[1], n)])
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


def _tabulate(name: str, values: Array, ends: Array, n: int, directed: bool) -> Array:
    """(n, columns, n) values of one attribute from each node to every node."""
    proper = ends[:, 0] != ends[:, 1]
    (a, b), values = ends[proper].T, values[proper]
    table = np.zeros((n, values.shape[1], n), np.float32)
    if name != LINKED and len(values):
        table[:] = values.mean(0, dtype=np.float64)[:, None]
    table[a, :, b] = values
    if not directed:
        table[b, :, a] = table[a, :, b]
    rounding = 1e-5 * np.abs(values).max(initial=0)
    if (clash := (np.abs(table[a, :, b] - values) > rounding).any(1)).any():
        edge = clash.argmax()
        advice = "Keep one." if directed else "Keep one, or mark the graph as directed."
        raise InputError(f"{name!r} has two values between nodes {a[edge]} and {b[edge]}. {advice}")
    return np.concatenate([table, table.transpose(2, 1, 0)], axis=1) if directed else table


def _circle(n: int) -> Array:
    angles = np.linspace(0, 2 * np.pi, n, endpoint=False)
    unit = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(_CANVAS * (0.5 + 0.45 * unit), np.float32)


def extract(picture: Picture, network: Network | None = None) -> Graph:
    """Refuse: these graphs do not come from pictures."""
    raise InputError("This model was mined from graphs. Give it GraphML or node-link JSON files.")


@kernel
def relate(geometry: Array, a: int, out: Array) -> None:
    """Copy node `a`'s block of the table, which follows the two rows of positions."""
    columns, n = out.shape
    for column in range(columns):
        for b in range(n):
            out[column, b] = geometry[2 + a * columns + column, b]


FRONT_END = FrontEnd(extract, relate)

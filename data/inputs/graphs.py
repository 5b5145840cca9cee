"""Users' own graphs, from GraphML, node-link JSON and networkx; and the pattern as GraphML."""

import hashlib
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.graph import Attribute, Graph, Schema
from partgraph.core.pattern import Pattern
from partgraph.data.files.names import has_suffix, printable
from partgraph.data.files.text import read_json

VERSION = 1
"""Part of extraction's cache key. Raise it when a file gives another graph."""

SUFFIXES = frozenset({".graphml", ".json"})
MAX_GRAPH_BYTES = 256 << 20
CODE_WIDTH = 64
"""Columns for a text attribute. Two different words are 1 apart, give or take a fifteenth."""

_NOT_ATTRIBUTES = {"id", "name", "key"}

Fields = Mapping[Any, Any]


@dataclass(frozen=True)
class _Listing:
    nodes: list[tuple[Any, Fields]]
    edges: Sequence[tuple[Any, Any, Fields]]
    directed: bool


def is_graph_name(name: str) -> bool:
    """Whether this path within a folder can be a graph."""
    return has_suffix(name, SUFFIXES)


def decode_graph(content: bytes, name: str) -> Graph:
    """The graph in a GraphML or node-link JSON file."""
    return _build(_parse(content, name), name)


def node_ids(content: bytes, name: str) -> list[str]:
    """What the file calls each node of its graph, in order."""
    return [str(node) for node, _ in _parse(content, name).nodes]


def from_networkx(graph: Any, name: str = "the graph") -> Graph:
    """A networkx graph, with its nodes in their order.

    Numbers and vectors are attributes, and other text is a category. `x` and `y`, or `pos`, only
    place the nodes. `id`, `name`, `key` and whatever starts with an underscore are passed over.
    """
    return _build(_list(graph), name)


def check_schemas(schemas: Mapping[str, Schema]) -> None:
    """Refuse graphs whose attributes disagree, naming one that differs from most."""
    if len(set(schemas.values())) < 2:
        return
    usual = Counter(schemas.values()).most_common(1)[0][0]
    witness = next(name for name, schema in schemas.items() if schema == usual)
    odd = next(name for name, schema in schemas.items() if schema != usual)
    raise InputError(
        f"{printable(odd)} has {_describe(schemas[odd])}, but {printable(witness)} has "
        f"{_describe(usual)}. All graphs need the same attributes, and the same directedness."
    )


def _describe(schema: Schema) -> str:
    def listed(attributes: tuple[Attribute, ...]) -> str:
        return ", ".join(f"{one.name}[{one.width}]" for one in attributes) or "none"

    linked, *pairwise = schema.pairwise
    kind = "directed edge" if linked.width == 2 else "edge"
    return f"node attributes {listed(schema.unary)} and {kind} attributes {listed((*pairwise,))}"


def _parse(content: bytes, name: str) -> _Listing:
    if len(content) > MAX_GRAPH_BYTES:
        raise UnreadableFile(name, f"the file is over the limit of {MAX_GRAPH_BYTES >> 20} MiB")
    if name.lower().endswith(".json"):
        return _parse_node_link(read_json(content, name), name)
    import networkx

    try:
        return _list(networkx.read_graphml(io.BytesIO(content)))
    except RecursionError:
        raise UnreadableFile(name, "its groups are nested too deeply") from None
    except (networkx.NetworkXError, SyntaxError, ValueError, LookupError, TypeError) as error:
        raise UnreadableFile(name, f"this is not valid GraphML: {error}") from None


def _parse_node_link(document: Any, name: str) -> _Listing:
    # networkx's own reader invents the nodes that an edge misspells, and merges repeated ones.
    def node(label: Any) -> Any:
        return tuple(map(node, label)) if isinstance(label, list) else str(label)

    try:
        nodes = [(node(one.get("id", n)), one) for n, one in enumerate(document["nodes"])]
        edges = []
        for link in document["edges" if "edges" in document else "links"]:
            fields = {key: value for key, value in link.items() if key not in ("source", "target")}
            edges.append((node(link["source"]), node(link["target"]), fields))
    except (KeyError, TypeError, AttributeError):
        reason = "node-link JSON needs 'nodes', and 'edges' that have a 'source' and a 'target'"
        raise UnreadableFile(name, reason) from None
    return _Listing(nodes, edges, str(document.get("directed")).lower() in ("true", "1"))


def _list(graph: Any) -> _Listing:
    on_nodes, on_edges = graph.graph.get("node_default", {}), graph.graph.get("edge_default", {})
    nodes = [(node, on_nodes | fields) for node, fields in graph.nodes(data=True)]
    edges = [(a, b, on_edges | fields) for a, b, fields in graph.edges(data=True)]
    return _Listing(nodes, edges, graph.is_directed())


def _build(listing: _Listing, name: str) -> Graph:
    from partgraph.core.features.graphs import from_arrays

    try:
        index = {node: n for n, (node, _) in enumerate(listing.nodes)}
        for n, (node, _) in enumerate(listing.nodes):
            if index[node] != n:
                raise InputError(f"two nodes are called {node!r}")
        try:
            ends = np.array([(index[a], index[b]) for a, b, _ in listing.edges], int)
        except KeyError as error:
            raise InputError(f"an edge names the node {error}, which is not listed") from None
        unary = _columns([(f"node {node!r}", fields) for node, fields in listing.nodes])
        pairwise = _columns([(f"edge {a!r} to {b!r}", fields) for a, b, fields in listing.edges])
        positions = unary.pop("pos") if "pos" in unary and unary["pos"].shape[1] == 2 else None
        if {"x", "y"} <= unary.keys():
            positions = np.hstack([unary.pop("x"), unary.pop("y")])
        return from_arrays(
            unary,
            pairwise,
            ends,
            directed=listing.directed,
            positions=positions,
            node_count=len(index),
        )
    except InputError as error:
        raise UnreadableFile(name, str(error)) from None


def _columns(items: Sequence[tuple[str, Fields]]) -> dict[str, Array]:
    """Each attribute of these nodes or edges, as one row apiece."""
    keys = {key for _, fields in items for key in fields} - _NOT_ATTRIBUTES
    named = sorted((key for key in keys if not str(key).startswith("_")), key=str)
    return {str(key): _column(key, items) for key in named}


def _column(key: Any, items: Sequence[tuple[str, Fields]]) -> Array:
    values = [fields.get(key) for _, fields in items]
    vectors = [_vector(value) for value in values]
    for (owner, _), value in zip(items, values, strict=True):
        if value is None:
            raise InputError(f"{owner} has no {key!r}, which others have")
    if all(isinstance(value, str) for value in values) and all(v is None for v in vectors):
        return np.array([_code(str(value)) for value in values])
    rows: list[Array] = []
    for (owner, _), value, vector in zip(items, values, vectors, strict=True):
        if vector is None:
            raise InputError(f"{key!r} of {owner} is {value!r:.40}, not a number or a vector")
        if not np.isfinite(vector).all():
            raise InputError(f"{key!r} of {owner} holds NaN or infinity")
        if rows and len(vector) != len(rows[0]):
            raise InputError(
                f"{key!r} has {len(vector)} values on {owner}, and {len(rows[0])} on {items[0][0]}"
            )
        rows.append(vector)
    return np.array(rows)


def _vector(value: Any) -> Array | None:
    """Numbers, also from text such as `[1, 2.5]` or `1 2.5`: GraphML holds only scalars."""
    if isinstance(value, str):
        value = value.strip().strip("[]()").replace(",", " ").split()
    try:
        vector = np.asarray(value, np.float64).ravel()
    except (TypeError, ValueError, OverflowError):
        return None
    return vector if len(vector) else None


def _code(word: str) -> Array:
    """A vector for a category that is the same in every file, with no shared vocabulary."""
    digest = hashlib.blake2b(printable(word.strip()).encode(), digest_size=CODE_WIDTH // 8).digest()
    return np.asarray(np.unpackbits(np.frombuffer(digest, np.uint8)) * np.sqrt(2 / CODE_WIDTH))


def pattern_graphml(patterns: Sequence[tuple[Pattern, Array]]) -> bytes:
    """Patterns, each with its parts' (m, 2) positions, as complete directed components.

    Parts are numbered through all of them, as in a detection.
    """
    import networkx

    graph = networkx.DiGraph(front_end=patterns[0][0].schema.front_end)
    for number, (pattern, layout) in enumerate(patterns, 1):
        schema = pattern.schema
        facts = {"dummy_unary": pattern.dummy_unary, "dummy_pairwise": pattern.dummy_pairwise}
        facts |= {f"unary weight {one.name}": one.weight for one in schema.unary}
        facts |= {f"pairwise weight {one.name}": one.weight for one in schema.pairwise}
        graph.graph |= {f"pattern {number} {key}": float(value) for key, value in facts.items()}
        names = [f"part_{len(graph) + part + 1}" for part in range(len(pattern))]
        graph.add_nodes_from(
            (name, _fields(schema.unary, vector) | {"x": x, "y": y, "_pattern": number})
            for name, (x, y), vector in zip(names, layout.tolist(), pattern.unary, strict=True)
        )
        graph.add_edges_from(
            (names[s], names[t], _fields(schema.pairwise, pattern.pairwise[s, t]))
            for s, t in np.argwhere(~np.eye(len(pattern), dtype=bool))
        )
    file = io.BytesIO()
    networkx.write_graphml_xml(graph, file)
    return file.getvalue()


def _fields(attributes: tuple[Attribute, ...], vector: Array) -> dict[str, float | str]:
    pieces = np.split(vector, np.cumsum([attribute.width for attribute in attributes], dtype=int))
    return {
        attribute.name: float(piece[0]) if len(piece) == 1 else " ".join(map(str, piece))
        for attribute, piece in zip(attributes, pieces, strict=False)
    }

"""What a front end supplies, and pairwise attributes through it."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.graph import Graph
from partgraph.core.picture import Picture


class Network(Protocol):
    """A vision transformer.

    It maps (14 r, 14 c, 3) uint8 RGB to (r, c, D) patch tokens, and the (r, c) attention that the
    class token pays them in the last block, with a mean of 1.
    """

    def __call__(self, pixels: Array) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Grid:
    """What a front end adds when its nodes tile the image, in reading order.

    Row 2 of their geometry is then saliency, with a mean of 1, and their unary attributes must
    tolerate a mirrored or slightly turned object.

    Attributes:
        cell: The side of a node's tile, in the pixels that `graph` takes.
        graph: The graph of pixels whose sides are whole cells, laid over an image of some size.
        scaled: `FrontEnd.extract` in some windows along a side, each at a share of its tiles.
    """

    cell: int
    graph: Callable[[Array, tuple[int, int], Network | None], Graph]
    scaled: Callable[[Picture, Network | None, int, float], Graph]


@dataclass(frozen=True)
class Published:
    """The paper's settings for one front end (section 5).

    Attributes:
        weights: For `Schema.with_weights`. An attribute that the paper lacks has weight 0.
    """

    weights: tuple[float, ...]
    dummy_unary: float
    dummy_pairwise: float
    tau: float


@dataclass(frozen=True)
class FrontEnd:
    """One kind of graph.

    Attributes:
        extract: Makes a picture's graph. The network is None unless `needs_network`.
        relate: A kernel `(geometry, a, out)` that fills `out` (Q, n) float32 with the pairwise
            attributes from node `a` to every node. They are finite, also from `a` to itself.
            Those from b to a are a fixed signed permutation of those from a to b, which makes
            the penalty symmetric, as Eq. 2 requires.
        version: Part of the cache key; raise it when `extract` changes its result.
        compatible: Earlier versions whose models still apply to this one's graphs.
        distinctive: Whether unary attributes alone tell the object's nodes from the background's.
        sparse: Whether many nodes may look alike while few pairs are linked. The matcher then
            tries more anchors, and follows the links.
    """

    extract: Callable[[Picture, Network | None], Graph]
    relate: Callable[[Array, int, Array], None]
    version: int = 1
    needs_network: bool = False
    needs_depth: bool = False
    distinctive: bool = False
    sparse: bool = False
    grid: Grid | None = None
    published: Published | None = None
    compatible: tuple[int, ...] = ()


@cache
def front_end(name: str) -> FrontEnd:
    """The front end in the module `partgraph.core.features.<name>`."""
    module = f"partgraph.core.features.{name}"
    found = None
    if name.isidentifier() and importlib.util.find_spec(module):
        found = getattr(importlib.import_module(module), "FRONT_END", None)
    if not isinstance(found, FrontEnd):
        raise InputError(f"There are no features called {name!r}.")
    return found


def pairwise_rows(graph: Graph, nodes: Array) -> Array:
    """(k, Q, n) pairwise attributes from each of `nodes` to every node."""
    from partgraph.core.features.addresses import address_of, relate_each

    relate = address_of(front_end(graph.schema.front_end).relate)
    rows = np.empty((len(nodes), len(graph.schema.pairwise_weights), len(graph)), np.float32)
    geometry = np.require(graph.geometry, np.float32, ["C", "W"])
    relate_each(relate, geometry, np.array(nodes, np.int64), rows)
    return rows


def pairwise(graph: Graph, nodes: Array) -> Array:
    """(k, k, Q) pairwise attributes among `nodes`."""
    return np.ascontiguousarray(pairwise_rows(graph, nodes)[:, :, nodes].transpose(0, 2, 1))

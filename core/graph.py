"""The one graph type that the matcher and the miner know (Zhang et al., Definition 1)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partgraph.core.arrays import Array


@dataclass(frozen=True)
class Attribute:
    """A Euclidean vector of `width` numbers, and its weight w in Eq. 2."""

    name: str
    width: int
    weight: float


@dataclass(frozen=True)
class Schema:
    """What the columns of unary and pairwise vectors mean.

    Attributes:
        front_end: The module of `partgraph.core.features` that derives pairwise attributes.
        unary: Node attributes, in column order.
        pairwise: Edge attributes, in column order.
        swap: A permutation of the unary columns that describes the same node read from its other
            end (footnote 7), or empty. A node matches in the better of its two orders.
    """

    front_end: str
    unary: tuple[Attribute, ...]
    pairwise: tuple[Attribute, ...]
    swap: tuple[int, ...] = ()

    @cached_property
    def unary_weights(self) -> Array:
        """The weight of each unary column."""
        return _column_weights(self.unary)

    @cached_property
    def pairwise_weights(self) -> Array:
        """The weight of each pairwise column."""
        return _column_weights(self.pairwise)

    @property
    def weights(self) -> Array:
        """One weight an attribute: the unary ones, then the pairwise ones."""
        return np.array([attribute.weight for attribute in self.unary + self.pairwise])

    def with_weights(self, weights: Array) -> "Schema":
        """The same attributes with other `weights`."""
        both = zip(self.unary + self.pairwise, weights, strict=True)
        attributes = tuple(replace(attribute, weight=float(w)) for attribute, w in both)
        split = len(self.unary)
        return replace(self, unary=attributes[:split], pairwise=attributes[split:])


def _column_weights(attributes: tuple[Attribute, ...]) -> Array:
    weights = np.array([attribute.weight for attribute in attributes], np.float32)
    return np.repeat(weights, [attribute.width for attribute in attributes])


@dataclass(frozen=True)
class Graph:
    """A complete attributed graph. Pairwise attributes are derived from `geometry` on demand.

    Attributes:
        schema: The meaning of the columns.
        unary: (n, D) node attributes in units of `step`, in any compact number type.
        geometry: (G, n) float32, C-contiguous. Rows 0 and 1 are x and y in pixels of the original
            image; the other rows belong to the front end.
        size: Width and height of the original image.
        step: What one unit of `unary` is worth.
    """

    schema: Schema
    unary: Array
    geometry: Array
    size: tuple[int, int]
    step: float = 1.0

    def __len__(self) -> int:
        return int(self.geometry.shape[1])

    @property
    def points(self) -> Array:
        """(n, 2) node positions."""
        return self.geometry[:2].T

    def attributes(self, nodes: Array | slice = slice(None)) -> Array:
        """(k, D) float32 unary attributes of `nodes`, which may be the graph's own memory."""
        if self.step == 1 and self.unary.dtype == np.float32:
            return self.unary[nodes]
        return np.multiply(self.unary[nodes], np.float32(self.step), dtype=np.float32)

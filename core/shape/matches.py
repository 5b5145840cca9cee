"""What every recognition method returns."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.nodes import X, Y, radii


@dataclass(frozen=True)
class ViewMatch:
    """One gallery view as an answer to a query.

    Attributes:
        view: Its index in the gallery.
        score: From 0 to 1; an identical image scores 1.
        rotation: Degrees counter-clockwise, from -180 to 180, that turn the view into the query.
        scale: The object's size in the query over its size in the view, in original pixels.
        pairs: (k, 2) a query node and the view's node that corresponds to it.
    """

    view: int
    score: float
    rotation: float
    scale: float
    pairs: Array

    @classmethod
    def of(
        cls,
        query: BlobGraph,
        model: BlobGraph,
        view: int,
        score: float,
        pairs: Array,
        turn: complex,
    ) -> "ViewMatch":
        """From `turn`, the rotation and zoom that carry the query's canvas to the model's."""
        scale = query.figure.frame[2] / model.figure.frame[2] / abs(turn)
        return cls(int(view), float(score), float(np.angle(turn, deg=True)), float(scale), pairs)


class Recognizer(Protocol):
    """A method, prepared for one gallery. Safe to share between threads."""

    def rank(self, query: BlobGraph, top: int, allowed: Array) -> list[ViewMatch]:
        """The best `top` of the views where `allowed` is true, best first."""


def centres(nodes: Array) -> Array:
    """Node positions as complex numbers."""
    return np.asarray(nodes[..., X] + 1j * nodes[..., Y])


def fitted_turn(query: BlobGraph, model: BlobGraph, pairs: Array) -> complex:
    """The rotation and zoom that the pairs agree on most, for methods that assume no transform."""
    if not len(pairs):
        return 1
    ours, theirs = query.nodes[pairs[:, 0]], model.nodes[pairs[:, 1]]
    source, target = (np.subtract.outer(*[centres(nodes)] * 2) for nodes in (ours, theirs))
    apart = np.triu(np.minimum(abs(source), abs(target)) > 3)
    if not apart.any():
        return complex(np.median(radii(theirs) / radii(ours)))
    votes = target[apart] / source[apart]
    agree = abs(votes[:, None] / votes - 1) < 0.2
    return complex(votes[agree[:, agree.sum(axis=0).argmax()]].mean())


def best(costs: Array, count: int) -> Array:
    """Indices of the `count` lowest finite costs, lowest first, the earlier winning a tie."""
    limit = np.partition(costs, count)[count] if count < len(costs) else np.inf
    indices = np.flatnonzero((costs <= limit) & np.isfinite(costs))
    return indices[np.argsort(costs[indices], kind="stable")[:count]]

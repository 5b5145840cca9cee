"""A linear score of whether a tile lies in the object's box."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.detection import grid
from partgraph.core.graph import Graph

RIDGE = 0.003
"""More generalises further from few boxes; less tells the object from what resembles it."""

NODES = 128
"""The most tiles taken from each zone of each image. Training time is in proportion."""

RING, USER_RING, MINED_RING = 2, 0.7, 0.15
"""The tiles this near a box count as background with these weights, for the user's boxes and
the miner's. More gives tighter outlines."""

SPARED = 0.7
"""Tiles outside a mined box that score this much may be the object still, and teach nothing."""

DOUBT = 0.3, 0.6
"""Between these scores, a tile in a box goes from being background to being the object."""


@dataclass(frozen=True)
class TrainingRegion:
    """One image to learn from, and its weight. Without a box it gives only its backdrop.

    Attributes:
        belief: The weights so far, if the box is the miner's guess and not the user's.
    """

    graph: Graph
    box: Box | None
    share: float
    belief: Array | None = None


def objectness(weights: Array, attributes: Array) -> Array:
    """Each node's score: about 1 on the object and 0 elsewhere."""
    return np.asarray(attributes @ weights[:-1] + weights[-1])


def backdrop(graph: Graph, share: float = 1 / 3) -> Array:
    """(n,) the least salient tiles, which are background in almost any image."""
    return np.asarray(grid.saliency(graph) < np.quantile(grid.saliency(graph), share))


def regress(attributes: Array, labels: Array, weights: Array, ridge: float, rounds: int) -> Array:
    """Ridge regression of 0 or 1 `labels`, with both classes given the same total weight.

    In each further round, positives that the score itself doubts become negatives.
    """
    from scipy.linalg import cho_factor, cho_solve

    data = np.column_stack([attributes, np.ones(len(labels), np.float32)])
    totals = np.bincount(labels, weights, 2) + 1e-9
    weights = (weights / (2 * totals[labels.astype(int)])).astype(np.float32)
    rooted = data * np.sqrt(weights)[:, None]
    penalty = np.diag(np.append(np.full(data.shape[1] - 1, ridge), 1e-6)).astype(np.float32)
    factor = cho_factor((rooted.T @ rooted + penalty).astype(np.float64), check_finite=False)
    solve = partial(cho_solve, factor, check_finite=False)
    solution = solve((weights * labels) @ data).astype(np.float32)
    for _ in range(rounds):
        kept = labels * np.interp(data @ solution, DOUBT, (0, 1)).astype(np.float32)
        solution = solve((weights * kept) @ data).astype(np.float32)
    return np.asarray(solution, np.float32)


def train(regions: Sequence[TrainingRegion]) -> Array:
    """Weights that tell the inside of the regions' boxes from the outside."""
    rows, labels, weights = [], [], []
    for region in regions:
        for zone, label, weight in _zones(region):
            nodes = np.flatnonzero(zone)
            nodes = nodes[np.linspace(0, len(nodes) - 1, min(len(nodes), NODES)).astype(int)]
            rows.append(region.graph.attributes(nodes))
            labels.append(np.full(len(nodes), label))
            weights.append(np.full(len(nodes), weight * region.share / max(len(nodes), 16)))
    return regress(np.vstack(rows), np.hstack(labels), np.hstack(weights), RIDGE, rounds=2)


def _zones(region: TrainingRegion) -> list[tuple[Array, bool, float]]:
    """Masks of tiles, whether they are the object, and their weights."""
    graph, box = region.graph, region.box
    if box is None:
        return [(backdrop(graph), False, 1.0)]
    inside = boxes.contains(box, graph.points)
    near = boxes.contains(boxes.padded(box, RING * grid.cell_size(graph)), graph.points)
    outside, ring = ~inside, USER_RING
    if region.belief is not None:
        outside &= objectness(region.belief, graph.attributes()) < SPARED
        ring = MINED_RING
    return [(outside & ~near, False, 1.0), (outside & near, False, ring), (inside, True, 1.0)]

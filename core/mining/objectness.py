"""A linear score of whether a tile lies in the object's box."""

from collections.abc import Sequence

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph
from partgraph.core.mining import tiles

RIDGE = 0.003
"""More generalises further from few boxes; less tells the object from what resembles it."""

NODES = 128
"""The most tiles taken from each zone of each image. Training time is in proportion."""

RING, RING_WEIGHT = 2, 0.15
"""The tiles this near a box count as background with this weight. More gives tighter outlines,
and trusts the miner's own boxes more."""

DOUBT = 0.3, 0.6
"""Between these scores, a tile in a box goes from being background to being the object."""


def objectness(weights: Array, attributes: Array) -> Array:
    """Each node's score: about 1 on the object and 0 elsewhere."""
    return np.asarray(attributes @ weights[:-1] + weights[-1])


def backdrop(graph: Graph, share: float = 1 / 3) -> Array:
    """(n,) the least salient tiles, which are background in almost any image."""
    return np.asarray(tiles.saliency(graph) < np.quantile(tiles.saliency(graph), share))


def regress(attributes: Array, labels: Array, weights: Array, ridge: float, rounds: int) -> Array:
    """Ridge regression of 0 or 1 `labels`, with both classes given the same total weight.

    In each further round, positives that the score itself doubts become negatives.
    """
    data = np.column_stack([attributes, np.ones(len(labels), np.float32)])
    totals = np.bincount(labels, weights, 2) + 1e-9
    weights = (weights / (2 * totals[labels.astype(int)])).astype(np.float32)
    rooted = data * np.sqrt(weights)[:, None]
    penalty = np.diag(np.append(np.full(data.shape[1] - 1, ridge), 1e-6)).astype(np.float32)
    inverse = np.linalg.inv(rooted.T @ rooted + penalty)
    solution = inverse @ ((weights * labels) @ data)
    for _ in range(rounds):
        kept = labels * np.interp(data @ solution, DOUBT, (0, 1)).astype(np.float32)
        solution = inverse @ ((weights * kept) @ data)
    return np.asarray(solution, np.float32)


def train(graphs: Sequence[Graph], found: Sequence[Box | None], shares: Array) -> Array:
    """Weights that tell the inside of the `found` boxes from the outside.

    Each graph counts with its share. One with no box gives only its backdrop.
    """
    rows, labels, weights = [], [], []
    for graph, box, share in zip(graphs, found, shares, strict=True):
        zones = [(backdrop(graph), False, 1.0)]
        if box is not None:
            inside = boxes.contains(box, graph.points)
            near = boxes.contains(boxes.padded(box, RING * tiles.cell_size(graph)), graph.points)
            zones = [(~near, False, 1.0), (near & ~inside, False, RING_WEIGHT), (inside, True, 1.0)]
        for zone, label, weight in zones:
            nodes = np.flatnonzero(zone)
            nodes = nodes[np.linspace(0, len(nodes) - 1, min(len(nodes), NODES)).astype(int)]
            rows.append(graph.attributes(nodes))
            labels.append(np.full(len(nodes), label))
            weights.append(np.full(len(nodes), weight * share / max(len(nodes), 16)))
    return regress(*map(np.concatenate, (rows, labels, weights)), RIDGE, rounds=2)

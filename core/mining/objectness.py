"""A linear score of whether a node lies in the object's box, for nodes that tile the image."""

from collections.abc import Sequence

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph

RIDGE = 0.003
"""More generalises further from few boxes; less tells the object from what resembles it."""

NODES = 160
"""Taken from each side of each box. Training time is in proportion."""

MARGIN = 1.15
"""Nodes between a box and this enlargement of it are too uncertain to learn from."""


def objectness(weights: Array, attributes: Array) -> Array:
    """Each node's score: about 1 on the object and 0 elsewhere."""
    return np.asarray(attributes @ weights[:-1] + weights[-1])


def _thinned(nodes: Array) -> Array:
    return nodes[np.linspace(0, len(nodes) - 1, min(len(nodes), NODES)).astype(int)]


def backdrop(graph: Graph) -> Array:
    """Nodes that are background in almost any image: the least salient third."""
    return np.sort(np.argsort(graph.geometry[2], kind="stable")[: len(graph) // 3])


def train(graphs: Sequence[Graph], found: Sequence[Box | None], shares: Array) -> Array:
    """Ridge regression of inside against outside the `found` boxes, each graph with its share.

    A graph with no box gives only its backdrop. A box holds background too, so its nodes are
    relabelled by the score itself and the fit is repeated.
    """
    rows, labels, weights = [], [], []
    for graph, box, share in zip(graphs, found, shares, strict=True):
        if box is None:
            sides = [backdrop(graph), np.empty(0, int)]
        else:
            outside = ~boxes.contains(boxes.scaled(box, MARGIN), graph.points)
            sides = [np.flatnonzero(outside), np.flatnonzero(boxes.contains(box, graph.points))]
        for label, nodes in enumerate(map(_thinned, sides)):
            rows.append(graph.attributes(nodes))
            labels.append(np.full(len(nodes), label, np.float32))
            weights.append(np.full(len(nodes), share / max(len(nodes), 16), np.float32))
    label, weight = np.concatenate(labels), np.concatenate(weights)
    data = np.column_stack([np.concatenate(rows), np.ones(len(label), np.float32)])
    for side in (0, 1):
        weight[label == side] /= 2 * weight[label == side].sum() + 1e-9
    rooted = data * np.sqrt(weight)[:, None]
    penalty = np.diag(np.append(np.full(data.shape[1] - 1, RIDGE), 1e-6))
    inverse = np.linalg.inv(rooted.T @ rooted + penalty).astype(np.float32)
    solution = inverse @ ((weight * label) @ data)
    for _ in range(2):
        kept = label * np.clip((data @ solution - 0.3) / 0.3, 0, 1)
        solution = inverse @ ((weight * kept) @ data)
    return np.asarray(solution, np.float32)

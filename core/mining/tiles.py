"""Regions of a graph whose nodes tile its image in reading order."""

from dataclasses import dataclass

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.features import front_end
from partgraph.core.graph import Graph

LEVEL = 0.62
"""An outline's height on a map of scores, from the background (0) to the peak (1)."""

SOFTNESS, NEARNESS = 0.1, 0.8
"""The likeness, and the tiles, over which a neighbour's pull on a part falls off. More keeps parts
on the object, and draws them in from its ends."""

FINER = 3
"""Maps are interpolated to this many steps a tile."""


@dataclass(frozen=True)
class Region:
    """Connected tiles: their box, and (n,) whether each node is one of them."""

    box: Box
    nodes: Array


def is_grid(graph: Graph) -> bool:
    """Whether the graph's nodes tile its image."""
    return front_end(graph.schema.front_end).grid is not None


def grid_shape(graph: Graph) -> tuple[int, int]:
    """Rows and columns."""
    columns = int(np.count_nonzero(graph.geometry[1] == graph.geometry[1, 0]))
    return len(graph) // columns, columns


def cell_size(graph: Graph) -> float:
    """The side of a tile, in pixels."""
    return float(np.sqrt(graph.size[0] * graph.size[1] / len(graph)))


def saliency(graph: Graph) -> Array:
    """(n,) how much each tile stands out, with a mean of 1."""
    return np.asarray(graph.geometry[2])


def interpolate(graph: Graph, values: Array, points: Array) -> Array:
    """Bilinear samples at (k, 2) points of `values`, which has a row for each node."""
    rows, columns = grid_shape(graph)
    last = np.array([columns - 1, rows - 1])
    place = np.clip(points / graph.size * (columns, rows) - 0.5, 0, last)
    (left, top), (right, bottom) = place.astype(int).T, np.minimum(place.astype(int) + 1, last).T
    x, y = (place % 1).astype(np.float32).T.reshape(2, -1, *[1] * (values.ndim - 1))
    upper = values[top * columns + left] * (1 - x) + values[top * columns + right] * x
    lower = values[bottom * columns + left] * (1 - x) + values[bottom * columns + right] * x
    return np.asarray(upper * (1 - y) + lower * y)


def height(scores: Array, peak: float, level: float) -> float:
    """The score that lies `level` of the way from a map's background to `peak`."""
    base = min(0.1, float(np.sort(scores)[len(scores) // 4]), peak - 1e-3)
    return base + level * (peak - base)


def regions(graph: Graph, scores: Array, least: float) -> list[Region]:
    """The connected regions where `scores` pass `least`."""
    import cv2

    field = scores.reshape(grid_shape(graph)).astype(np.float32)
    high = cv2.resize(field, None, fx=FINER, fy=FINER) > least
    count, labels, stats, _ = cv2.connectedComponentsWithStats(high.view(np.uint8), connectivity=4)
    labels = labels[FINER // 2 :: FINER, FINER // 2 :: FINER].ravel()
    step = np.divide(graph.size, high.shape[::-1])
    lows, sides = stats[:, :2] * step, stats[:, 2:4] * step
    found = [
        Region(boxes.from_corners(lows[k], lows[k] + sides[k]), labels == k)
        for k in range(1, count)
    ]
    return [region for region in found if region.nodes.any()]


def outline(graph: Graph, scores: Array, seeds: Array, level: float = LEVEL) -> Region:
    """The region of high `scores` that holds most of the `seeds`, which are node indices."""
    ranked = np.sort(scores[seeds])
    peak = min(1.0, float(ranked[int(0.9 * len(ranked))]))
    found = regions(graph, scores, height(scores, peak, level))
    return max(found, key=lambda region: region.nodes[seeds].sum())


def between_tiles(graph: Graph, nodes: Array, wanted: Array) -> Array:
    """(k, 2) positions finer than the grid, for parts with attributes `wanted` on `nodes`.

    Each is the mean of its tile and the neighbours, by likeness to the part and by saliency. That
    also draws a part from the halo round a thin limb onto the limb.
    """
    distances = np.square(graph.points[nodes, None] - graph.points).sum(axis=2)
    distances /= cell_size(graph) ** 2
    exponents = (wanted @ graph.attributes().T - 1) / SOFTNESS - distances / (2 * NEARNESS**2)
    weights = np.exp(exponents) * (distances < 2.5) * np.clip(saliency(graph), 1e-3, 9)
    return np.asarray(weights @ graph.points / weights.sum(axis=1, keepdims=True))

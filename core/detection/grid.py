"""Regions of a graph whose nodes tile its image in reading order."""

from dataclasses import replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.graph import Graph
from partgraph.core.model import Region
from partgraph.core.tiles import grid_shape
from partgraph.core.tuning import RegionSettings

FINER = 3
"""Maps are interpolated to this many steps a tile."""


def cell_size(graph: Graph) -> float:
    """The side of a tile, in pixels."""
    return float(np.sqrt(graph.size[0] * graph.size[1] / len(graph)))


def saliency(graph: Graph) -> Array:
    """(n,) how much each tile stands out, with a mean of 1."""
    return np.asarray(graph.geometry[2])


def nodes_at(graph: Graph, points: Array) -> Array:
    """The tile under each of (k, 2) points, or the nearest one."""
    shape = np.array(grid_shape(graph))
    rows, columns = np.clip((points / graph.size)[:, ::-1] * shape, 0, shape - 1).astype(int).T
    return np.asarray(rows * shape[1] + columns)


def interpolate(graph: Graph, values: Array, points: Array) -> Array:
    """Bilinear samples at (k, 2) points of `values`, which has a row for each node."""
    shape = np.array(grid_shape(graph))
    places = np.clip((points / graph.size)[:, ::-1] * shape - 0.5, 0, shape - 1)
    low = places.astype(int)
    (top, left), (bottom, right) = low.T, np.minimum(low + 1, shape - 1).T
    down, across = (places - low).T.reshape(2, -1, *[1] * (values.ndim - 1))
    field = values.reshape(*shape, *values.shape[1:])
    upper, lower = ((1 - across) * field[y, left] + across * field[y, right] for y in (top, bottom))
    return np.asarray((1 - down) * upper + down * lower, values.dtype)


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


def outline(graph: Graph, scores: Array, seeds: Array, level: float) -> Region:
    """The region of high `scores` that holds most of the `seeds`, which are node indices."""
    ranked = np.sort(scores[seeds])
    peak = min(1.0, float(ranked[int(0.9 * len(ranked))]))
    found = regions(graph, scores, height(scores, peak, level))
    return max(found, key=lambda region: region.nodes[seeds].sum())


def between_tiles(graph: Graph, nodes: Array, wanted: Array, settings: RegionSettings) -> Array:
    """(k, 2) positions finer than the grid, for parts with attributes `wanted` on `nodes`.

    Each is the mean of its tile and the neighbours, by likeness to the part and by saliency. That
    also draws a part from the halo round a thin limb onto the limb.
    """
    distances = np.square(graph.points[nodes, None] - graph.points).sum(axis=2)
    distances /= cell_size(graph) ** 2
    likeness = (wanted @ graph.attributes().T - 1) / settings.part_softness
    exponents = likeness - distances / (2 * settings.part_reach**2)
    weights = np.exp(exponents) * (distances < 2.5) * np.clip(saliency(graph), 1e-3, 9)
    return np.asarray(weights @ graph.points / weights.sum(axis=1, keepdims=True))


def candidates(graph: Graph, scores: Array, settings: RegionSettings) -> list[Region]:
    """Regions of high objectness, and the cores of those that may hold more than one object."""
    top = min(1.0, float(scores.max()))
    found = []
    for region in regions(graph, scores, height(scores, top, settings.min_relative_score)):
        own = np.where(region.nodes, scores, np.minimum(scores, 0))
        whole = outline(graph, own, np.array([own.argmax()]), settings.outline_level)
        peak = float(np.quantile(scores[whole.nodes], 0.95))
        cores = regions(graph, own, height(scores, peak, settings.core_level))
        largest = max((core.nodes.sum() for core in cores), default=0)
        cores = [core for core in cores if core.nodes.sum() >= 0.25 * largest]
        found.append(whole)
        if len(cores) > 1 or largest < 0.15 * whole.nodes.sum():
            for core in cores:  # Each gets back the rim that the higher level cut off.
                rim = 0.1 * np.sqrt(boxes.area(core.box)) + 0.3 * cell_size(graph)
                found.append(replace(core, box=boxes.padded(core.box, rim)))
    return sorted(found, key=lambda region: -np.sort(scores[region.nodes])[-3:].sum())


def box_padding(graph: Graph, scores: Array, box: Box, level: float) -> tuple[float, float]:
    """The sides of a marked box over those of its outline."""
    cell = cell_size(graph)
    near = boxes.contains(boxes.padded(boxes.scaled(box, 1.6), cell), graph.points)
    seeds = np.flatnonzero(boxes.contains(boxes.padded(box, cell / 2), graph.points))
    drawn = outline(graph, np.where(near, scores, np.minimum(scores, 0.2)), seeds, level)
    width, height = np.clip(np.divide(box[2:], drawn.box[2:]), 0.5, 2)
    return float(width), float(height)

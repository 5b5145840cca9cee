"""The whole object in one image, grown from some of its tiles. It bounds a pattern's growth."""

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.detection import grid
from partgraph.core.detection.objectness import backdrop, objectness, regress
from partgraph.core.graph import Graph
from partgraph.core.model import Region
from partgraph.core.picture import Picture
from partgraph.core.scene import Scene
from partgraph.core.transforms import radius

FAR = 3.0
"""Tiles this many radii of the seeds beyond their extent count as backdrop too."""

RIDGE = 0.01
"""More spreads further from the seeds over what resembles them."""

FRAGMENT = 0.6
"""A box that holds no more than this share of its figure shows only a fragment."""

SURE = 0.45
"""The share of a figure's tiles that may become parts. The rest are likelier to be its halo."""


def figure(graph: Graph, seeds: Array) -> Region:
    """The connected tiles that are more like the `seeds` (node indices) than like the backdrop."""
    attributes = graph.attributes()
    positive = np.isin(np.arange(len(graph)), seeds)
    far = ~boxes.contains(
        boxes.padded(boxes.extent(graph.points[seeds]), FAR * radius(graph.points[seeds])),
        graph.points,
    )
    negative = backdrop(graph, 1 / 2) | far
    weights = np.where(positive, np.minimum(grid.saliency(graph), 3), negative)
    for _ in range(2):
        used = weights > 0
        solution = regress(attributes[used], positive[used], weights[used], RIDGE, rounds=0)
        scores = objectness(solution, attributes)
        positive = scores >= min(0.55, scores.max())
        weights = (positive | (scores < 0.25)).astype(np.float32)
    return grid.outline(graph, scores, seeds, 0.55)


def sure_tiles(graph: Graph, region: Region, picture: Picture | None) -> Array:
    """(n,) the region's tiles whose colours are least like its surroundings'.

    A tile beside an object gets much the same token as one on it, but not the same pixels.
    """
    import cv2

    rows, columns = grid.grid_shape(graph)
    inside = region.nodes.reshape(rows, columns)
    around = (cv2.dilate(inside.view(np.uint8), np.ones((5, 5), np.uint8)) > 0) & ~inside
    if picture is None or not around.any():
        return region.nodes
    pixels = cv2.resize(picture.pixels, (columns * 6, rows * 6), interpolation=cv2.INTER_AREA)
    colours = ((pixels // 24).astype(int) @ (1, 11, 121)).reshape(rows, 6, columns, 6)
    colours = colours.transpose(0, 2, 1, 3)
    own, other = (
        np.bincount(colours[zone].ravel(), minlength=11**3) / zone.sum()
        for zone in (inside, around)
    )
    belief = (own / (own + other + 1e-9))[colours].mean(axis=(2, 3)).ravel()
    return np.asarray(region.nodes & (belief >= np.quantile(belief[region.nodes], 1 - SURE)))


def figure_box(graph: Graph, seeds: Array) -> Box:
    """The extent of some tiles and of the figure that they lie on."""
    return boxes.extent(
        np.vstack([graph.points[seeds], graph.points[figure(graph, seeds).nodes]]), 1
    )


def growth_mask(scene: Scene, marked: Array, box: Box | None) -> Region:
    """The example's tiles that may become parts, given the `marked` ones on the object.

    A box round a whole object says where the object ends. From a fragment the pattern grows over
    the figure that it belongs to, keeping to tiles that surely lie on it.
    """
    graph = scene.graph
    saliency = grid.saliency(graph)[marked]
    whole = figure(graph, marked[saliency >= np.median(saliency)] if len(marked) > 8 else marked)
    sure = sure_tiles(graph, whole, scene.picture() if scene.picture else None)
    if box and boxes.contains(box, graph.points[sure]).mean() > FRAGMENT:
        return Region(box, np.isin(np.arange(len(graph)), marked))
    return Region(whole.box, sure)

"""The changes that evaluation makes to a query."""

import cv2
import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.structure import closure

CANVAS_RATIO = 240 / 128
"""A turned query's canvas, against the image's longer side."""
ZOOMS = (0.7, 1.3)
MAX_SHIFT = 0.08
"""Each way, as a share of the canvas."""


def delete_subgraphs(graph: BlobGraph, share: float, random: np.random.Generator) -> BlobGraph:
    """Delete random rooted subgraphs until `share` of the nodes, rounded down, are gone."""
    subgraphs = closure(graph.edges)[:-1, :-1] | np.eye(len(graph), dtype=bool)
    doomed, quota = np.zeros(len(graph), bool), int(share * len(graph) + 1e-9)
    while doomed.sum() < quota:
        fitting = ~doomed & ((subgraphs | doomed).sum(axis=1) <= quota)
        doomed |= subgraphs[random.choice(np.flatnonzero(fitting))]
    return graph.without(doomed)


def turn(pixels: Array, random: np.random.Generator) -> Array:
    """`pixels` rotated by any angle, scaled and shifted, on a larger black canvas."""
    height, width = pixels.shape[:2]
    side = round(CANVAS_RATIO * max(height, width))
    centre = (width - 1) / 2, (height - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, random.uniform(0, 360), random.uniform(*ZOOMS))
    matrix[:, 2] += (side - 1) / 2 - np.array(centre) + side * MAX_SHIFT * random.uniform(-1, 1, 2)
    return cv2.warpAffine(pixels, matrix, (side, side))


def hide(pixels: Array, figure: Array, share: float, random: np.random.Generator) -> Array:
    """`pixels` blacked out beyond a random straight line that cuts off `share` of `figure`."""
    angle = random.uniform(0, 2 * np.pi)
    y, x = np.indices(figure.shape)
    depth = x * np.cos(angle) + y * np.sin(angle)
    if not figure.any():
        return pixels
    return np.asarray(pixels * (depth <= np.quantile(depth[figure], 1 - share))[..., None])

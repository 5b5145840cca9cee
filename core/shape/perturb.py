"""The changes that evaluation makes to a query."""

from dataclasses import replace

import cv2
import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.picture import Picture
from partgraph.core.shape.backdrop import border, separate, shrink
from partgraph.core.shape.contents import root_content
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.structure import closure
from partgraph.core.shape.verify import CELLS, regions

CANVAS_RATIO = 240 / 128
"""A turned query's canvas, against the image's longer side."""
ZOOMS = (0.7, 1.3)
MAX_SHIFT = 0.08
"""Each way, as a share of the canvas."""
HIDDEN = 0.3
"""The share of the object's area that a hidden query loses."""
WORKING_SIDE = 512
BLACK = 48
"""A backdrop darker than this counts as black."""


def delete_subgraphs(graph: BlobGraph, share: float, random: np.random.Generator) -> BlobGraph:
    """Delete random rooted subgraphs until `share` of the nodes, rounded down, are gone.

    Their share of the canvas is erased, and nothing says where it was. The other nodes keep their
    attributes and contents, as in the paper.
    """
    subgraphs = closure(graph.edges)[:-1, :-1] | np.eye(len(graph), dtype=bool)
    doomed, quota = np.zeros(len(graph), bool), int(share * len(graph) + 1e-9)
    while doomed.sum() < quota:
        fitting = ~doomed & ((subgraphs | doomed).sum(axis=1) <= quota)
        doomed |= subgraphs[random.choice(np.flatnonzero(fitting))]
    erased = doomed[regions(graph).argmax(axis=0)].reshape(CELLS, -1)[:, :CELLS]
    canvas = graph.figure.canvas * ~erased.repeat(2, axis=0).repeat(2, axis=1)[..., None]
    kept, figure = ~doomed, replace(graph.figure, canvas=canvas)
    return BlobGraph(graph.nodes[kept], graph.parts[kept], root_content(canvas), figure, graph.size)


def change(
    kind: str, picture: Picture, mask: Array | None, random: np.random.Generator
) -> tuple[Picture, Array | None]:
    """The picture and its mask, "turned" or "hidden".

    What is uncovered is black, or for an unmasked object on a lighter backdrop, that colour.
    """
    pixels = shrink(picture.pixels, WORKING_SIDE)
    fill = np.median(border(pixels), axis=0)
    if mask is not None or fill.max() < BLACK:
        fill = np.zeros(3)
    opacity: Array
    if mask is None:
        opacity = np.uint8(255) * (separate(pixels)[0] > 0.5)
    else:
        opacity = cv2.resize(
            np.uint8(255) * mask, pixels.shape[1::-1], interpolation=cv2.INTER_AREA
        )
    layers, nothing = np.dstack([pixels, opacity]), (*fill.tolist(), 0)
    if kind == "turned":
        layers = turn(layers, nothing, random)
    else:
        layers[beyond_line(opacity > 127, HIDDEN, random)] = nothing
    changed = Picture.of(np.ascontiguousarray(layers[..., :3]))
    return changed, None if mask is None else layers[..., 3] > 127


def turn(layers: Array, fill: tuple[float, ...], random: np.random.Generator) -> Array:
    """Rotated by any angle, scaled and shifted, on a larger canvas."""
    height, width = layers.shape[:2]
    side = round(CANVAS_RATIO * max(height, width))
    centre = (width - 1) / 2, (height - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, random.uniform(0, 360), random.uniform(*ZOOMS))
    matrix[:, 2] += (side - 1) / 2 - np.array(centre) + side * MAX_SHIFT * random.uniform(-1, 1, 2)
    return cv2.warpAffine(layers, matrix, (side, side), borderValue=fill)


def beyond_line(figure: Array, share: float, random: np.random.Generator) -> Array:
    """The pixels beyond a straight line, in a random direction, that cuts `share` off `figure`."""
    angle = random.uniform(0, 2 * np.pi)
    y, x = np.indices(figure.shape)
    depth = x * np.cos(angle) + y * np.sin(angle)
    return np.asarray(depth > np.quantile(depth[figure], 1 - share)) if figure.any() else figure

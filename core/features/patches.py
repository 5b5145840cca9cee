"""DINOv2 patch tokens on a grid, related by the direction from one to another."""

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.features.base import FrontEnd, Grid, Network
from partgraph.core.graph import Attribute, Graph, Schema
from partgraph.core.picture import Picture

PATCH = 14
LONG_SIDE = 32
"""Patches along an image's longer side. Time grows with its square."""

BLANK_RANGE = 3
"""An image whose colours vary by no more than this shows nothing, and gets no nodes."""

DIRECTION_WEIGHT = 0.4
"""Against a token's 1. More holds the shape better; less follows changes of viewpoint."""

SCHEMA = Schema(
    "patches", (Attribute("token", 384, 1.0),), (Attribute("direction", 2, DIRECTION_WEIGHT),)
)


def extract(picture: Picture, network: Network | None) -> Graph:
    """One node a patch, with its token at unit length. Geometry is x, y and attention."""
    import cv2

    columns, rows = (max(1, round(LONG_SIDE * s / max(picture.size))) for s in picture.size)
    shrinking = columns * PATCH < picture.pixels.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    pixels = cv2.resize(picture.pixels, (columns * PATCH, rows * PATCH), interpolation=method)
    return grid_graph(pixels, picture.size, network)


def grid_graph(pixels: Array, size: tuple[int, int], network: Network | None) -> Graph:
    """The graph of `pixels`, whose sides are whole patches, laid over an image of `size`."""
    if network is None:
        raise TypeError("The patches front end needs a network.")
    if np.abs(pixels - pixels[0, 0].astype(np.int16)).max() <= BLANK_RANGE:
        return Graph(SCHEMA, np.empty((0, 384), np.int8), np.empty((3, 0), np.float32), size)
    tokens, attention = network(pixels)
    rows, columns = tokens.shape[:2]
    tokens = tokens.reshape(rows * columns, -1)
    tokens = tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
    step = float(np.abs(tokens).max()) / 127
    y, x = np.mgrid[:rows, :columns].reshape(2, -1) + 0.5
    geometry = np.array([x * size[0] / columns, y * size[1] / rows, attention.ravel()], np.float32)
    return Graph(SCHEMA, np.rint(tokens / step).astype(np.int8), geometry, size, step)


@kernel
def relate(geometry: Array, anchor: int, out: Array) -> None:
    """The unit vector from the anchor to each node, which does not change with scale."""
    x, y = geometry[0, anchor], geometry[1, anchor]
    for node in range(geometry.shape[1]):
        dx, dy = geometry[0, node] - x, geometry[1, node] - y
        inverse = np.float32(1) / np.sqrt(dx * dx + dy * dy + np.float32(1e-9))
        out[0, node] = dx * inverse
        out[1, node] = dy * inverse


FRONT_END = FrontEnd(extract, relate, version=2, needs_network=True, grid=Grid(PATCH, grid_graph))

"""DINOv2 patch tokens on a grid, related by the direction from one to another."""

from functools import partial
from itertools import product

import numpy as np

from partgraph.core import windows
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


def extract(
    picture: Picture, network: Network | None, scale: int = 1, resolution: float = 1
) -> Graph:
    """One node a patch, with its token at unit length. Geometry is x, y and attention.

    At a `scale` over 1 the patches are that much finer, and the network sees them in windows.
    `resolution` multiplies the patches along a window's side.
    """
    along = scale * round(resolution * LONG_SIDE)
    columns, rows = (max(1, round(along * side / max(picture.size))) for side in picture.size)
    pixels = windows.resized(picture.pixels, columns * PATCH, rows * PATCH)
    if network is not None and scale > 1:
        network = partial(_in_windows, network, scale)
    return grid_graph(pixels, picture.size, network)


def _in_windows(network: Network, scale: int, pixels: Array) -> tuple[Array, Array]:
    """The network's outputs in overlapping windows, faded into each other."""
    shape = np.array(pixels.shape[:2]) // PATCH
    sums = np.zeros((*shape, SCHEMA.unary[0].width + 2), np.float32)
    spans = map(windows.spans, shape, windows.counts(shape, scale))
    for (top, bottom), (left, right) in product(*spans):
        tokens, attention = network(
            pixels[top * PATCH : bottom * PATCH, left * PATCH : right * PATCH]
        )
        fade = np.outer(*(np.bartlett(side + 2)[1:-1] for side in attention.shape))
        values = np.dstack([tokens, attention, np.ones_like(attention)])
        sums[top:bottom, left:right] += values * fade[..., None]
    return sums[..., :-2] / sums[..., -1:], sums[..., -2] / sums[..., -1]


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


FRONT_END = FrontEnd(
    extract, relate, version=2, needs_network=True, grid=Grid(PATCH, grid_graph, extract)
)

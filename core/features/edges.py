"""Line segments as nodes, for objects with clear edges (Zhang et al., 5.2.1)."""

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.features.base import FrontEnd, Network, Published
from partgraph.core.features.common import STEP, quantise, working_grey
from partgraph.core.features.segments import (
    HOG_SWAP,
    HOG_WIDTH,
    find_segments,
    terminal_histograms,
)
from partgraph.core.graph import Attribute, Graph, Schema
from partgraph.core.picture import Picture

# The long side at which segments are found. Larger sees smaller objects, at a quadratic cost.
WORKING_SIDE = 640
# More nodes cover cluttered images better; matching time grows in proportion.
MAX_NODES = 416

SCHEMA = Schema(
    "edges",
    unary=(Attribute("terminal histograms", HOG_WIDTH, 2.0), Attribute("orientation", 2, 0.1)),
    pairwise=(
        Attribute("angle", 2, 0.3),
        Attribute("centreline angles", 4, 0.4),
        Attribute("relative lengths", 2, 3.0),
        Attribute("direction", 2, 1.5),
        Attribute("spacing", 1, 0.25),
    ),
    swap=(*HOG_SWAP, HOG_WIDTH, HOG_WIDTH + 1),
)
# Doubling an angle multiplies its squared differences by four, so the paper's 1 is a quarter here.
PUBLISHED = Published((0.2, 0.0, 0.25, 0.25, 1.0, 0.0, 0.0), 0.4, 0.2, tau=0.25)


def extract(picture: Picture, network: Network | None = None) -> Graph:
    """The longest line segments.

    Geometry rows: x and y of the middle, cosine and sine of the doubled angle, length.
    """
    grey, zoom = working_grey(picture, WORKING_SIDE)
    ends = find_segments(grey, MAX_NODES)
    histograms = terminal_histograms(grey, ends)
    ends = (ends + 0.5) * zoom
    dx, dy = (ends[:, 1] - ends[:, 0]).T
    doubled = 2 * np.arctan2(dy, dx)
    cos, sin = np.cos(doubled), np.sin(doubled)
    geometry = np.array([*ends.mean(1).T, cos, sin, np.hypot(dx, dy)], np.float32)
    unary = quantise(np.column_stack([histograms, cos, sin]))
    return Graph(SCHEMA, unary, geometry, picture.size, STEP)


@kernel
def relate(geometry: Array, a: int, out: Array) -> None:
    """The pairwise attributes from node `a`. Lines have no head, so their angles are doubled.

    The centreline's length is softened by the segments' own, so that all attributes stay bounded
    for close segments. Each loop writes few rows, or LLVM would not vectorise it.
    """
    n = geometry.shape[1]
    x, y, cos, sin = geometry[0, a], geometry[1, a], geometry[2, a], geometry[3, a]
    length = geometry[4, a]
    for b in range(n):
        dx, dy, other = geometry[0, b] - x, geometry[1, b] - y, geometry[4, b]
        inverse = np.float32(1) / np.sqrt(dx * dx + dy * dy + np.float32(0.1) * length * other)
        out[8, b] = dx * inverse
        out[9, b] = dy * inverse
    for b in range(n):
        dx, dy, other = geometry[0, b] - x, geometry[1, b] - y, geometry[4, b]
        inverse = np.float32(1) / np.sqrt(dx * dx + dy * dy + length * length + other * other)
        out[6, b] = length * inverse
        out[7, b] = other * inverse
    for b in range(n):
        # Near the log of distance over length, which keeps growing where the ratios above fade.
        out[10, b] = np.float32(4) / np.sqrt(np.sqrt(np.sqrt(out[6, b] * out[7, b])))
    for b in range(n):
        cos_b, sin_b = geometry[2, b], geometry[3, b]
        out[0, b] = cos * cos_b + sin * sin_b
        out[1, b] = cos * sin_b - sin * cos_b
    for b in range(n):
        dx, dy = out[8, b], out[9, b]
        centre_cos, centre_sin = dx * dx - dy * dy, np.float32(2) * dx * dy
        out[2, b] = cos * centre_cos + sin * centre_sin
        out[3, b] = cos * centre_sin - sin * centre_cos
    for b in range(n):
        dx, dy, cos_b, sin_b = out[8, b], out[9, b], geometry[2, b], geometry[3, b]
        centre_cos, centre_sin = dx * dx - dy * dy, np.float32(2) * dx * dy
        out[4, b] = cos_b * centre_cos + sin_b * centre_sin
        out[5, b] = cos_b * centre_sin - sin_b * centre_cos


FRONT_END = FrontEnd(extract, relate, version=4, published=PUBLISHED)

"""The columns of a table of blobs and ridges, and the geometry of their support regions.

Positions and lengths are in canvas pixels. Angles are in radians from +x towards +y.
"""

import numpy as np

from partgraph.core.arrays import Array

X, Y = 0, 1
SIGMA = 2
"""The square root of the selected scale t."""
LENGTH, WIDTH = 3, 4
"""The support region's half-axes. They are equal for a blob."""
ANGLE = 5
"""The direction along the feature, from 0 to pi."""
ANISOTROPY = 6
STRENGTH = 7
POLARITY = 8
"""1 where the feature stands out as the figure does, -1 for a gap or a mark."""
IS_RIDGE = 9
RED, GREEN, BLUE = 10, 11, 12
COLUMNS = 13

MAX_NODES = 24
"""The paper's N. More nodes describe finer parts; `dag` pays for them cubed."""


def reach(nodes: Array, points: Array) -> Array:
    """(n, k) distance of k points from each node's centre, in units of its radius that way."""
    dx, dy = points[:, 0] - nodes[:, X, None], points[:, 1] - nodes[:, Y, None]
    cos, sin = np.cos(nodes[:, ANGLE, None]), np.sin(nodes[:, ANGLE, None])
    along = (dx * cos + dy * sin) / nodes[:, LENGTH, None]
    across = (dy * cos - dx * sin) / nodes[:, WIDTH, None]
    return np.asarray(np.sqrt(along * along + across * across))


def radii(nodes: Array) -> Array:
    """(n,) radius of the circle with each support region's area."""
    return np.asarray(np.sqrt(nodes[..., LENGTH] * nodes[..., WIDTH]))

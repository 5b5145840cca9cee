"""SIFT points as nodes, with two unary and five pairwise attributes (Zhang et al., 5.3.2)."""

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.features.base import FrontEnd, Network, Published
from partgraph.core.features.common import STEP, patch_gradients, quantise, working_grey
from partgraph.core.graph import Attribute, Graph, Schema
from partgraph.core.picture import Picture

# The long side at which points are found. Larger sees smaller objects, at a quadratic cost.
WORKING_SIDE = 512
# A thumbnail is enlarged only by this factor, or to this side. Less leaves too few points for a
# sure match; more only costs time.
ENLARGEMENT, MIN_SIDE = 3, 192
# More nodes cover cluttered images better; matching time grows in proportion.
MAX_NODES = 600
# Half of OpenCV's default, so that smooth objects keep some nodes.
MIN_CONTRAST = 0.02
# A descriptor's cell, in diameters of its point: twice SIFT's own. More context tells the parts of
# varied objects apart; less keeps clear of the background.
CELL_SIZE = 3.0
# The image's mean descriptor counts this many featureless ones too, in case it has few points.
MEAN_PRIOR = 8

CELLS, BINS = 4, 8
WIDTH = BINS * CELLS * CELLS
_SAMPLES = 4 * (CELLS + 1)

SCHEMA = Schema(
    "sift",
    unary=(Attribute("descriptor", WIDTH, 1.0), Attribute("orientation", 2, 0.02)),
    pairwise=(
        Attribute("relative orientation", 2, 0.005),
        Attribute("direction", 2, 0.3),
        Attribute("bearings", 4, 0.005),
        Attribute("scale ratio", 1, 0.015),
        Attribute("scales over distance", 2, 0.04),
    ),
    # Opposite gradient bins trade places, so that dark on light matches light on dark.
    swap=(*np.roll(np.arange(WIDTH), WIDTH // 2).tolist(), WIDTH, WIDTH + 1),
)
PUBLISHED = Published((3.0, 1.0, 0.5, 0.5, 1.0, 0.5, 1.0), 3.0, 5.0, tau=2.5)


def extract(picture: Picture, network: Network | None = None) -> Graph:
    """The strongest SIFT points, one for each position, strongest first.

    Geometry rows: x, y, cosine and sine of the orientation, radius, log radius.
    """
    import cv2

    side = min(WORKING_SIDE, max(MIN_SIDE, ENLARGEMENT * max(picture.size)))
    grey, zoom = working_grey(picture, side)
    detector = cv2.SIFT.create(contrastThreshold=MIN_CONTRAST, enable_precise_upscale=True)
    # Reading a point's fields holds up the other workers, so only the strongest are read in full.
    found = list({p.pt: p for p in detector.detect(grey, None)}.values())
    order = np.argsort([-p.response * p.size for p in found], kind="stable")[:MAX_NODES]
    strongest = [found[number] for number in order.tolist()]
    table = np.reshape([(*p.pt, p.angle, p.size) for p in strongest], (-1, 4))
    x, y, degrees, diameter = table.T

    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    radius = diameter / 2 * zoom.max()
    rows = [(x + 0.5) * zoom[0], (y + 0.5) * zoom[1], cos, sin, radius, np.log(radius)]
    unary = quantise(np.column_stack([describe(grey, table[:, :2], diameter), cos, sin]))
    return Graph(SCHEMA, unary, np.array(rows, np.float32), picture.size, STEP)


def describe(grey: Array, centres: Array, diameters: Array) -> Array:
    """(n, WIDTH) upright RootSIFT descriptors, less the image's mean one, at unit length.

    A point's own orientation is unstable across a category, so the descriptor ignores it. Without
    the mean, a texture that fills the image no longer resembles everything.
    """
    axes = np.outer(diameters, ((CELLS + 1) * CELL_SIZE, 0))
    dx, dy = patch_gradients(grey, centres, axes, _SAMPLES)
    directions = np.linspace(0, 2 * np.pi, BINS, endpoint=False, dtype=np.float32)[:, None, None]
    votes = dx[:, None] * np.cos(directions) + dy[:, None] * np.sin(directions)
    votes -= np.cos(directions[1]) * np.sqrt(dx * dx + dy * dy)[:, None]  # 0 at the next bin

    places = (np.arange(_SAMPLES) + 0.5) / _SAMPLES * (CELLS + 1) - (CELLS + 1) / 2
    middles = np.arange(CELLS)[:, None] - (CELLS - 1) / 2
    window = np.exp(-2 * (places / (CELLS + 1)) ** 2)
    pool = np.asarray(np.maximum(1 - np.abs(places - middles), 0) * window, np.float32)
    cells = (pool @ np.maximum(votes, 0) @ pool.T).reshape(len(centres), WIDTH)

    roots = np.sqrt(cells / np.maximum(cells.sum(1, keepdims=True), 1e-6))
    roots -= (roots.sum(0) + MEAN_PRIOR / WIDTH**0.5) / (len(roots) + MEAN_PRIOR)
    return np.asarray(roots / np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-6))


@kernel
def _log(value: np.float32) -> np.float32:
    """The logarithm to 1e-5, in arithmetic that vectorises, which a call to libm does not."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32((bits - 0x3F3504F3) >> 23)  # leaves a mantissa within 1/sqrt(2)..sqrt(2)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = z * (np.float32(2) + z * z * (np.float32(2 / 3) + z * z * np.float32(2 / 5)))
    return np.float32(series + np.float32(exponent) * np.float32(0.69314718))


@kernel
def relate(geometry: Array, a: int, out: Array) -> None:
    """The five pairwise attributes from node `a`.

    The distance is softened by the two radii, so that the direction between overlapping points,
    which is noise, fades to zero. Each loop writes few rows, or LLVM would not vectorise it.
    """
    n = geometry.shape[1]
    x, y, cos, sin = geometry[0, a], geometry[1, a], geometry[2, a], geometry[3, a]
    radius, log_radius = geometry[4, a], geometry[5, a]
    for b in range(n):
        dx, dy = geometry[0, b] - x, geometry[1, b] - y
        squared = dx * dx + dy * dy + radius * geometry[4, b]
        inverse = np.float32(1) / np.sqrt(squared)
        out[2, b] = dx * inverse
        out[3, b] = dy * inverse
        out[9, b] = log_radius - np.float32(0.5) * _log(squared)
    for b in range(n):
        cos_b, sin_b = geometry[2, b], geometry[3, b]
        out[0, b] = cos * cos_b + sin * sin_b
        out[1, b] = cos * sin_b - sin * cos_b
    for b in range(n):
        dx, dy = out[2, b], out[3, b]
        out[4, b] = cos * dx + sin * dy
        out[5, b] = cos * dy - sin * dx
    for b in range(n):
        dx, dy, cos_b, sin_b = out[2, b], out[3, b], geometry[2, b], geometry[3, b]
        out[6, b] = cos_b * dx + sin_b * dy
        out[7, b] = cos_b * dy - sin_b * dx
    for b in range(n):
        ratio = log_radius - geometry[5, b]
        out[8, b] = ratio
        out[10, b] = out[9, b] - ratio


FRONT_END = FrontEnd(
    extract, relate, version=3, compatible=(2,), distinctive=True, published=PUBLISHED
)

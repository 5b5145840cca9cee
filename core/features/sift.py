"""SIFT points as nodes, with two unary and five pairwise attributes (Zhang et al., 5.3.2)."""

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.features.base import FrontEnd, Network
from partgraph.core.features.common import STEP, Published, quantise, working_grey
from partgraph.core.graph import Attribute, Graph, Schema
from partgraph.core.picture import Picture

# The long side at which points are found. Larger sees smaller objects, at a quadratic cost.
WORKING_SIDE = 448
# More nodes cover cluttered images better; matching time grows in proportion.
MAX_NODES = 800
# Half of OpenCV's default, so that smooth objects keep some nodes.
MIN_CONTRAST = 0.02

SCHEMA = Schema(
    "sift",
    unary=(Attribute("descriptor", 128, 3.0), Attribute("orientation", 2, 0.5)),
    pairwise=(
        Attribute("relative orientation", 2, 0.1),
        Attribute("direction", 2, 3.0),
        Attribute("bearings", 4, 0.1),
        Attribute("scale ratio", 1, 0.25),
        Attribute("scales over distance", 2, 0.5),
    ),
)
PUBLISHED = Published((3.0, 1.0, 0.5, 0.5, 1.0, 0.5, 1.0), 3.0, 5.0, tau=2.5, iterations=20)


def extract(picture: Picture, network: Network | None = None) -> Graph:
    """The strongest SIFT points, with RootSIFT descriptors.

    Geometry rows: x, y, cosine and sine of the orientation, radius, log radius.
    """
    import cv2

    grey, zoom = working_grey(picture, WORKING_SIDE)
    detector = cv2.SIFT.create(contrastThreshold=MIN_CONTRAST, enable_precise_upscale=True)
    found, descriptors = detector.detectAndCompute(grey, None)
    table = np.array([(*p.pt, p.angle, p.size, p.response) for p in found]).reshape(-1, 5)
    keep = np.argsort(-table[:, 4] * table[:, 3], kind="stable")[:MAX_NODES]
    x, y, degrees, diameter, _ = table[keep].T
    descriptors = descriptors[keep] if len(keep) else np.zeros((0, 128), np.float32)
    descriptors = np.sqrt(descriptors / np.maximum(descriptors.sum(1, keepdims=True), 1))

    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    radius = diameter / 2 * zoom.max()
    rows = [(x + 0.5) * zoom[0], (y + 0.5) * zoom[1], cos, sin, radius, np.log(radius)]
    unary = quantise(np.column_stack([descriptors, cos, sin]))
    return Graph(SCHEMA, unary, np.array(rows, np.float32), picture.size, STEP)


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


FRONT_END = FrontEnd(extract, relate)

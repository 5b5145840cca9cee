"""What the default method knows of each node beyond its geometry: rings of samples round it.

The virtual root's content is the whole figure, as harmonics that can be compared at any rotation.
"""

import cv2
import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.shape.figure import CENTRE, SIDE
from partgraph.core.shape.nodes import ANGLE, LENGTH, WIDTH, X, Y, radii

OPACITY, LIGHT = 0, 1
_OPPONENTS = np.array([[0, 0, 0, 1], [1 / 3, 1 / 3, 1 / 3, 0], [1, -1, 0, 0], [0.5, 0.5, -1, 0]])

ROOT_RINGS = np.linspace(0.05, 0.44, 8) * SIDE
ROOT_RAYS = 48
HARMONICS = 10
"""More tell finer outlines apart, and slow the shortlist in proportion."""
ROOT_WEIGHTS = np.array([0.9, 1.0, 1.5, 1.5, 1.2], np.float32)
"""Opacity, lightness, the two opponent colours, and edge density."""

_RAYS = np.exp(2j * np.pi * np.arange(8) / 8)
PART_SAMPLES = np.concatenate([[0], 0.9 * _RAYS, 1.9 * _RAYS, 3.2 * _RAYS])
"""Where a part is sampled, in units of its half-axes."""
_HALF_TURN = np.concatenate([[0], *(np.roll(np.arange(8), 4) + first for first in (1, 9, 17))])
PART_WIDTH = 2 * len(PART_SAMPLES) + 2
MIN_PART_RADIUS = 3.0
"""Smaller parts are sampled as if this large, since they look alike without surroundings."""


def mixing(canvas: Array) -> Array:
    """The (4, 4) matrix from a canvas's RGBA to opacity, lightness and two opponent colours.

    It evens out exposure, except for figures that are nearly black.
    """
    *colour, opacity = cv2.sumElems(canvas)
    gain = 0.7 / (sum(colour) / (3 * opacity + 1e-6) + 0.15)
    return np.asarray(_OPPONENTS * np.array([[1], [gain], [gain], [gain]]) / 255, np.float32)


def layers(canvas: Array) -> Array:
    """(SIDE, SIDE, 4) float32 opacity, lightness and two opponent colours."""
    return cv2.transform(canvas.astype(np.float32), mixing(canvas))


def blurred(image: Array, sigma: float) -> Array:
    """Gaussian smoothing, with nothing beyond the canvas."""
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)


def sketch(canvas: Array) -> Array:
    """(SIDE / 2, SIDE / 2, 2) smooth opacity and lightness: all that alignment looks at."""
    image = cv2.resize(layers(canvas), (SIDE // 2, SIDE // 2), interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(blurred(image, 0.7)[..., :2] * np.array([0.6, 1], np.float32))


def _sample(image: Array, points: Array) -> Array:
    x, y = points.real.astype(np.float32), points.imag.astype(np.float32)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR)


def root_content(canvas: Array) -> Array:
    """(HARMONICS, rings x channels) complex64 angular harmonics about the figure's centre."""
    image = layers(canvas)
    dy, dx = np.gradient(image[..., LIGHT])
    slope = np.sqrt(dx * dx + dy * dy)
    rays = np.exp(2j * np.pi * np.arange(ROOT_RAYS) / ROOT_RAYS)
    points = CENTRE * (1 + 1j) + np.outer(rays, ROOT_RINGS)
    edges = _sample(blurred(slope / (slope + 0.04), 1.3), points)
    samples = np.dstack([_sample(blurred(image, 1.3), points), edges]) * ROOT_WEIGHTS
    samples *= np.sqrt(ROOT_RINGS / ROOT_RINGS.sum())[:, None]
    harmonics = np.fft.rfft(samples.reshape(ROOT_RAYS, -1), axis=0)[:HARMONICS] / ROOT_RAYS
    harmonics[1:] *= np.sqrt(2)
    return np.ascontiguousarray(harmonics, np.complex64)


def part_contents(canvas: Array, nodes: Array) -> Array:
    """(n, PART_WIDTH) float32 samples round each node, in its own frame and at its own scale."""
    contents = np.zeros((len(nodes), PART_WIDTH), np.float32)
    if not len(nodes):
        return contents
    sizes = np.maximum(radii(nodes), MIN_PART_RADIUS)
    stretch = (nodes[:, LENGTH, None] / nodes[:, WIDTH, None]) ** 0.25
    offsets = PART_SAMPLES.real * stretch + 1j * PART_SAMPLES.imag / stretch
    frames = sizes * np.exp(1j * nodes[:, ANGLE])
    points = (nodes[:, X] + 1j * nodes[:, Y])[:, None] + frames[:, None] * offsets
    image, levels = layers(canvas), np.log2(sizes / MIN_PART_RADIUS).astype(int)
    for level in np.unique(levels):
        samples = _sample(blurred(image, 1.5 * 2**level), points[levels == level])
        colour = 4 * samples[:, :9, 2:].mean(axis=1)
        contents[levels == level] = np.hstack([samples[..., OPACITY], samples[..., LIGHT], colour])
    return contents


def half_turned(contents: Array) -> Array:
    """Part contents as read from each node's other end: an axis has no head or tail."""
    count = len(PART_SAMPLES)
    return contents[:, np.concatenate([_HALF_TURN, _HALF_TURN + count, [-2, -1]])]

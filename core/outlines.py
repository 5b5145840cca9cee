"""Masks as polygons, polygons as masks, and the turned box round an outline.

A polygon is (k, 2) corners in image coordinates, so it runs along the edges of pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array

TOLERANCE, THICKNESS_SHARE = 0.8, 0.1
"""An outline strays from the pixels' staircase by at most this many pixels, and this share of the
piece's mean thickness. The first makes files short, and the second keeps thin objects."""

BRIDGE_SAMPLES = 256
"""The corners of each polygon that are tried as the ends of a bridge."""


@dataclass(frozen=True)
class MaskWindow:
    """The part of a mask that holds its object: bool (h, w) `pixels` from `left` and `top`."""

    pixels: Array
    left: int = 0
    top: int = 0

    def paint(self, canvas: Array, value: int) -> None:
        """Set the object's pixels in a whole image."""
        height, width = self.pixels.shape
        canvas[self.top : self.top + height, self.left : self.left + width][self.pixels] = value


def fill(polygons: Sequence[Array], size: tuple[int, int]) -> MaskWindow:
    """The pixels whose centres lie in any polygon. OpenCV would add all that an edge touches."""
    corners = np.vstack(polygons)
    low = np.floor(corners.min(axis=0)).clip(0, size).astype(int)
    width, height = np.ceil(corners.max(axis=0)).clip(0, size).astype(int) - low
    pixels = np.zeros((height, width), bool)
    for polygon in polygons:
        x, y = (polygon - low - 0.5).T
        next_x, next_y = np.roll(x, -1), np.roll(y, -1)
        first, end = np.sort(np.ceil([y, next_y]).clip(0, height).astype(int), axis=0)
        edge = np.repeat(np.arange(len(x)), end - first)
        row = first[edge] + np.arange(len(edge)) - np.searchsorted(edge, edge)
        crossing = x[edge] + (row - y[edge]) * (next_x - x)[edge] / (next_y - y)[edge]
        flips = np.zeros((height, width + 1), bool)
        np.logical_xor.at(flips, (row, np.ceil(crossing).clip(0, width).astype(int)), True)
        pixels |= np.logical_xor.accumulate(flips, axis=1)[:, :-1]
    return MaskWindow(pixels, *low.tolist())


def trace(mask: MaskWindow) -> list[Array]:
    """A polygon for each piece, the largest first. Its holes are joined to it by `bridged`."""
    import cv2

    if not mask.pixels.any():
        return []
    # OpenCV follows the centres of pixels. At twice the size, those round to the pixels' corners.
    doubled = mask.pixels.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    pieces: dict[int, list[Array]] = {}
    areas = {}
    for number, (contour, parent) in enumerate(zip(contours, tree[0, :, 3], strict=True)):
        ring = (contour + 1) // 2
        areas[number] = cv2.contourArea(ring)
        thickness = 2 * areas[number] / cv2.arcLength(ring, True)
        ring = cv2.approxPolyDP(ring, min(TOLERANCE, THICKNESS_SHARE * thickness), True)
        rings = pieces.setdefault(number if parent < 0 else parent, [])
        rings.insert(0 if parent < 0 else len(rings), ring[:, 0] + (float(mask.left), mask.top))
    return [bridged(pieces[number]) for number in sorted(pieces, key=lambda n: -areas[n])]


def bridged(polygons: Sequence[Array]) -> Array:
    """One polygon, which goes out to each of the others and back by the same short line.

    The lines have no area, so pieces stay apart and holes stay empty.
    """
    whole, *others = polygons
    for other in others:
        step, stride = (-(-len(one) // BRIDGE_SAMPLES) for one in (whole, other))
        gaps = np.square(whole[::step, None] - other[::stride]).sum(axis=2)
        here, there = np.multiply(np.unravel_index(gaps.argmin(), gaps.shape), (step, stride))
        whole = np.vstack([whole[: here + 1], other[there:], other[: there + 1], whole[here:]])
    return whole


def least_rectangle(points: Array) -> Array:
    """(4, 2) the corners of the least rectangle round these points, clockwise from the top one."""
    import cv2

    corners = cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32))).astype(float).round(3)
    return np.roll(corners, -np.lexsort(corners.T)[0], axis=0)

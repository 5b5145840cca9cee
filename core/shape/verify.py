"""Compare a query's parts with aligned views, letting each part move a little.

The canvas is shared out among the query's nodes. A part's content is the edges and the colours of
its share, on a grid of 2-pixel cells. Maps are flat, with a margin, so that a shift is an offset.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.shape.figure import CENTRE, SIDE
from partgraph.core.shape.graph import BlobGraph
from partgraph.core.shape.nodes import LENGTH, WIDTH, radii, reach

CELLS = SIDE // 2
ROW = CELLS + 2
AREA = CELLS * ROW
FIRST = ROW + 1
SHIFTS = np.array([(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)])
"""In cells."""
COLOURS, CHANNELS = 4, 9
CHANNEL_WEIGHTS = np.array([0.1, 0.4, 1, 1, 0.7, 0.7, 0.7, 1, 1], np.float32)
"""Opacity, lightness, two opponent colours; then the gradient, its size, and its doubled angle."""
FULL_EDGE = 0.1
"""A step of this contrast counts half as much as the strongest."""
OUTLINE = 0.25
"""How much the silhouette adds to the lightness whose edges are compared."""
SHIFT_COST = 0.002
"""For a part's moving by one cell."""
ROBUSTNESS = 1 / 3
"""The exponent of the mean over parts. Lower forgives hidden parts, and trusts chance fits."""
OTHER_COLOUR = 0.014
"""Colour costs level off from here: they pick out the same object, but not the same kind."""

_TAPS = np.array([0.05, 0.165, 0.285], np.float32)
_MARGIN = 3 * SIDE
_CELL_CENTRES = np.stack(np.divmod(np.arange(AREA), ROW)[::-1], axis=1).astype("f4") * 2 + 0.5
ONE, TWO = np.float32(1), np.float32(2)


def regions(graph: BlobGraph) -> Array:
    """(n, AREA) each node's share of each cell, finer nodes first."""
    nodes = graph.nodes.copy()
    nodes[:, [LENGTH, WIDTH]] += 1.5
    nearness = 1 / (1 + reach(nodes, _CELL_CENTRES) ** 2)
    claims = nearness * nearness * nearness / radii(nodes)[:, None] ** 1.5
    return np.asarray(claims / claims.sum(axis=0), np.float32)


def warped(views: Sequence[BlobGraph], transforms: Array) -> Array:
    """(k, SIDE, SIDE, 4) the views' canvases, drawn on the query's.

    Args:
        transforms: (k, 2, 3) from the query's canvas to each view's, about their centres.
    """
    matrices = transforms.copy()
    matrices[..., 2] += CENTRE * (1 - transforms[..., :2].sum(axis=-1))
    canvases = np.empty((len(views), SIDE, SIDE, 4), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for view, matrix, canvas in zip(views, matrices, canvases, strict=True):
        cv2.warpAffine(view.figure.canvas, matrix, (SIDE, SIDE), canvas, flags)
    return canvases


def compare(query: BlobGraph, views: Sequence[BlobGraph], transforms: Array) -> tuple[Array, Array]:
    """Each view's cost from 0 to 1, and (k, n, 2) how far each of the query's parts moved."""
    canvases = np.concatenate([query.figure.canvas[None], warped(views, transforms)])
    shares, mixings = regions(query), [graph.mixing for graph in (query, *views)]
    sums = np.zeros((len(canvases), 2, len(SHIFTS) + 1, len(shares)), np.float32)
    _compare_all(
        canvases.view(np.uint32).reshape(len(canvases), -1),
        np.array(mixings),
        CHANNEL_WEIGHTS,
        shares,
        np.zeros((CHANNELS + 1, SIDE * SIDE + 2 * _MARGIN), np.float32),
        np.zeros(2 * AREA + 8, np.float32),
        np.zeros((2, CHANNELS, AREA + 2 * FIRST), np.float32),
        np.zeros(AREA, np.float32),
        sums,
    )
    energies = sums[0, :, -1]
    totals = sums[1:, :, -1] + energies + 0.02 * energies.mean(axis=-1, keepdims=True) + 1e-9
    costs = sums[1:, :, :-1] / totals[:, :, None]
    costs += SHIFT_COST * np.array([0.25, 1])[:, None, None] * (SHIFTS**2).sum(axis=1)[:, None]
    colour, edges = ((costs.min(axis=2) ** ROBUSTNESS).mean(axis=-1) ** (1 / ROBUSTNESS)).T
    total = np.minimum(edges, 1) * colour / (colour + OTHER_COLOUR)
    return total, 2 * SHIFTS[costs[:, 1].argmin(axis=1)]


@kernel
def _compare_all(
    canvases: Array,
    mixings: Array,
    weights: Array,
    shares: Array,
    planes: Array,
    rows: Array,
    maps: Array,
    cells: Array,
    sums: Array,
) -> None:
    """For colours and for edges, sum by part the squared difference at each shift, then energy."""
    for index in range(len(canvases)):
        theirs = maps[min(index, 1)]
        _mix(canvases[index], mixings[index], planes)
        _edges(planes)
        for channel in range(CHANNELS):
            _pool(planes[channel], weights[channel], rows, theirs[channel, FIRST:])
        for group in range(2):
            for shift in range(len(SHIFTS) + 1):
                for i in range(AREA):
                    cells[i] = 0
                keep, offset = np.float32(0), FIRST
                if shift < len(SHIFTS):
                    keep, offset = ONE, FIRST + SHIFTS[shift, 1] * ROW + SHIFTS[shift, 0]
                for channel in range(group * COLOURS, CHANNELS if group else COLOURS):
                    a, b = maps[0, channel, FIRST:], theirs[channel, offset:]
                    for i in range(AREA):
                        difference = keep * a[i] - b[i]
                        cells[i] += difference * difference
                for part in range(len(shares)):
                    total = np.float32(0)
                    for i in range(AREA):
                        total += shares[part, i] * cells[i]
                    sums[index, group, shift, part] = total


@kernel
def _mix(pixels: Array, mixing: Array, planes: Array) -> None:
    for channel in range(COLOURS):
        plane, row = planes[channel, _MARGIN:], mixing[channel]
        r, g, b, a = row[0], row[1], row[2], row[3]
        for i in range(SIDE * SIDE):
            pixel = pixels[i]
            plane[i] = (
                r * np.float32(np.int32(pixel & 255))
                + g * np.float32(np.int32((pixel >> 8) & 255))
                + b * np.float32(np.int32((pixel >> 16) & 255))
                + a * np.float32(np.int32(pixel >> 24))
            )


@kernel
def _edges(planes: Array) -> None:
    light = planes[CHANNELS]
    for i in range(len(light)):
        light[i] = planes[1, i] + np.float32(OUTLINE) * planes[0, i]
    left, right = light[_MARGIN - 1 :], light[_MARGIN + 1 :]
    above, below = light[_MARGIN - SIDE :], light[_MARGIN + SIDE :]
    x, y, size = planes[4, _MARGIN:], planes[5, _MARGIN:], planes[6, _MARGIN:]
    for i in range(SIDE * SIDE):
        dx, dy = right[i] - left[i], below[i] - above[i]
        slope = np.sqrt(dx * dx + dy * dy)
        gain = ONE / (slope + np.float32(FULL_EDGE))
        x[i], y[i], size[i] = dx * gain, dy * gain, slope * gain
    cos, sin = planes[7, _MARGIN:], planes[8, _MARGIN:]
    for i in range(SIDE * SIDE):
        gain = ONE / (size[i] + np.float32(1e-6))
        cos[i], sin[i] = (x[i] * x[i] - y[i] * y[i]) * gain, TWO * x[i] * y[i] * gain


@kernel
def _pool(plane: Array, weight: float, rows: Array, cells: Array) -> None:
    """Smooth by six taps each way, and keep every second sample."""
    far, mid, near = _TAPS[0], _TAPS[1], _TAPS[2]
    for y in range(CELLS):
        source, row = plane[_MARGIN + (2 * y - 2) * SIDE :], rows[2 + 2 * y * ROW :]
        for x in range(SIDE):
            row[x] = weight * (
                far * (source[x] + source[x + 5 * SIDE])
                + mid * (source[x + SIDE] + source[x + 4 * SIDE])
                + near * (source[x + 2 * SIDE] + source[x + 3 * SIDE])
            )
    for i in range(AREA):
        cells[i] = (
            far * (rows[2 * i] + rows[2 * i + 5])
            + mid * (rows[2 * i + 1] + rows[2 * i + 4])
            + near * (rows[2 * i + 2] + rows[2 * i + 3])
        )

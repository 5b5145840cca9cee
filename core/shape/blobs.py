"""Blobs and ridges with automatic scale selection (Shokoufandeh et al., section 3.1)."""

from functools import cache

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.shape.figure import SIDE
from partgraph.core.shape.grouping import link_ridges, merge_responses
from partgraph.core.shape.nodes import (
    ANGLE,
    ANISOTROPY,
    BLUE,
    COLUMNS,
    IS_RIDGE,
    LENGTH,
    MAX_NODES,
    POLARITY,
    RED,
    SIGMA,
    STRENGTH,
    WIDTH,
    X,
    Y,
)

SCALE_STEP = 2 ** (1 / 3)
SIGMAS = 0.9 * SCALE_STEP ** np.arange(16)
"""The scale space, in canvas pixels: from a thin limb to beyond the whole figure."""
LIFT = 0.25
"""How much of a band is the silhouette, so that black parts of a masked object still show."""
MIN_RESPONSE = 0.025
"""The weakest normalised response kept, in units of the full intensity range."""
MIN_BULGE = 0.5
"""A ridge's least Laplacian against its ridge response. A straight bar has 1, a saddle 0."""
SOLID_LEVEL = 4
"""The scale at which strokes have faded and a solid figure has not."""
RESPONSES_A_BAND = 60
INTEGRATION = 1.5
"""The window of Eq. 3, in units of the detection sigma."""
MAX_ASPECT = 4.0
"""Of one ridge response. Longer ridges come from linking."""


def find_blobs(canvas: Array, band_weights: tuple[float, ...] = (1, 1, 1, 1)) -> Array:
    """The paper's feature map: (n, COLUMNS) float32 salient features, coarsest first.

    Args:
        canvas: A light-on-dark figure, as in `Figure.canvas`.
        band_weights: The significance of features in intensity, red, green and blue.
    """
    layers = np.ascontiguousarray(canvas.transpose(2, 0, 1)) / np.float32(255)
    colours = (1 - LIFT) * layers[:3] + LIFT * layers[3]
    weights = np.divide(band_weights, sum(band_weights))
    if np.ptp(colours, axis=0).any():
        bands = [colours.mean(axis=0), *colours]
    else:
        bands, weights = [colours[0]], np.ones(1)
    # An outline also excites the detectors from outside, where there is no part. But in a line
    # drawing, which is solid nowhere, the spaces between the strokes are the parts.
    cover = scale_space(layers[3])
    inside = (np.maximum(cover, layers[3]) > 0.5) | (cover[SOLID_LEVEL].max() < 0.6)
    found = [
        (index, _responses(scale_space(band), inside, weight))
        for index, (band, weight) in enumerate(zip(bands, weights, strict=True))
        if weight > 0
    ]
    band_of = np.concatenate([np.full(len(rows), index) for index, rows in found])
    nodes = link_ridges(merge_responses(np.concatenate([rows for _, rows in found]), band_of))
    salience = nodes[:, STRENGTH] * np.sqrt(nodes[:, LENGTH])
    nodes = nodes[np.argsort(-salience, kind="stable")[:MAX_NODES]]
    nodes[:, RED : BLUE + 1] = _mean_colours(colours, nodes)
    return np.asarray(nodes[np.argsort(-nodes[:, SIGMA], kind="stable")], np.float32)


@cache
def _gaussians() -> Array:
    """(scales, SIDE, SIDE) matrices that smooth one axis, taking zeros beyond the canvas."""
    offsets = np.subtract.outer(np.arange(SIDE), np.arange(SIDE))
    sigmas = SIGMAS[:, None, None]
    weights = np.exp(-0.5 * (offsets / sigmas) ** 2) / (np.sqrt(2 * np.pi) * sigmas)
    return np.where(weights > 1e-7, weights, 0).astype(np.float32)


def scale_space(band: Array) -> Array:
    """(scales, SIDE, SIDE) L(.; t) of one band at each of `SIGMAS`."""
    return np.asarray(_gaussians() @ band @ _gaussians())


def _responses(space: Array, inside: Array, weight: float) -> Array:
    """One band's strongest scale-space maxima, with their shapes."""
    detectors = np.zeros((2, *space.shape), np.float32)
    _detect(space, SIGMAS, detectors)
    rows = np.zeros((SIDE * SIDE, COLUMNS))
    rows = rows[: _maxima(space, detectors, inside, SIGMAS, rows)]
    rows = rows[np.argsort(-rows[:, STRENGTH] * np.sqrt(rows[:, SIGMA]))[:RESPONSES_A_BAND]]
    levels = np.rint(np.log(rows[:, SIGMA] / SIGMAS[0]) / np.log(SCALE_STEP)).astype(np.int64)
    xx, xy, yy = _second_moments(space, levels, rows, np.zeros((3, len(rows))))
    anisotropy = np.hypot(xx - yy, 2 * xy) / (xx + yy + 1e-20)  # Eq. 4
    aspect = np.minimum(np.sqrt((1 + anisotropy) / (1 - anisotropy + 1e-6)), MAX_ASPECT)
    ridge = rows[:, IS_RIDGE] > 0
    rows[:, ANISOTROPY] = anisotropy
    # The first eigenvector points across the feature.
    rows[:, ANGLE] = (0.5 * np.arctan2(2 * xy, xx - yy) + np.pi / 2) % np.pi
    rows[:, WIDTH] = rows[:, SIGMA] * np.where(ridge, 1.2, np.sqrt(2))
    rows[:, LENGTH] = rows[:, WIDTH] * np.where(ridge, np.maximum(aspect, 1.5), 1)
    rows[:, STRENGTH] *= weight
    return rows


def _mean_colours(colours: Array, nodes: Array) -> Array:
    def window(column: int) -> Array:
        offsets = (np.arange(SIDE) - nodes[:, column, None]) / nodes[:, WIDTH, None]
        weights = np.exp(-2 * offsets**2)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    return np.asarray(((window(Y) @ colours) * window(X)).sum(axis=2).T)


@kernel
def _detect(space: Array, sigmas: Array, detectors: Array) -> None:
    """The squares of Eq. 1, and Eq. 2."""
    for level in range(len(sigmas)):
        blob, ridge = np.float32(sigmas[level] ** 4), np.float32(sigmas[level] ** 3)
        for y in range(1, SIDE - 1):
            above, row, below = space[level, y - 1], space[level, y], space[level, y + 1]
            blobs, ridges = detectors[0, level, y], detectors[1, level, y]
            for x in range(SIDE - 2):
                xx = row[x] + row[x + 2] - row[x + 1] - row[x + 1]
                yy = above[x + 1] + below[x + 1] - row[x + 1] - row[x + 1]
                xy = np.float32(0.5) * (below[x + 2] + above[x] - below[x] - above[x + 2])
                blobs[x + 1] = blob * (xx + yy) * (xx + yy)
                ridges[x + 1] = ridge * ((xx - yy) * (xx - yy) + xy * xy)


@kernel
def _is_peak(values: Array, level: int, y: int, x: int) -> bool:
    for s in range(level - 1, level + 2):
        for v in range(y - 1, y + 2):
            for u in range(x - 1, x + 2):
                if values[s, v, u] > values[level, y, x]:
                    return False
    return True


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three samples peaks, from the middle one."""
    return 0.5 * (after - before) / (2 * peak - before - after + 1e-12)


@kernel
def _maxima(space: Array, detectors: Array, inside: Array, sigmas: Array, rows: Array) -> int:
    """Fill `rows` with the local maxima over position and scale, and count them."""
    count = 0
    for kind in range(2):
        values = detectors[kind]
        for level in range(1, len(sigmas) - 1):
            # Eq. 2 lacks a factor of sigma against Eq. 1.
            unit = sigmas[level] if kind else 1.0
            floor = MIN_RESPONSE**2 / unit
            for y in range(2, SIDE - 2):
                row, above, below = values[level, y], values[level, y - 1], values[level, y + 1]
                for x in range(2, SIDE - 2):
                    peak = row[x]
                    if peak < floor or not inside[level, y, x]:
                        continue
                    if peak < max(row[x - 1], row[x + 1], above[x], below[x]):
                        continue
                    # The ridge detector also fires on saddles and bent edges, which do not bulge.
                    if kind and detectors[0, level, y, x] < MIN_BULGE**2 * peak * unit:
                        continue
                    if count == len(rows) or not _is_peak(values, level, y, x):
                        continue
                    image = space[level]
                    around = image[y, x - 1] + image[y, x + 1] + image[y - 1, x] + image[y + 1, x]
                    step = _vertex(values[level - 1, y, x], peak, values[level + 1, y, x])
                    rows[count, X] = x + _vertex(row[x - 1], peak, row[x + 1])
                    rows[count, Y] = y + _vertex(above[x], peak, below[x])
                    rows[count, SIGMA] = sigmas[level] * SCALE_STEP**step
                    rows[count, STRENGTH] = np.sqrt(peak * unit)
                    rows[count, POLARITY] = 1.0 if around < 4 * image[y, x] else -1.0
                    rows[count, IS_RIDGE] = kind
                    count += 1
    return count


@kernel
def _second_moments(space: Array, levels: Array, rows: Array, moments: Array) -> Array:
    """Eq. 3 at each feature: xx, xy and yy."""
    for index in range(len(rows)):
        image = space[levels[index]]
        window = INTEGRATION * rows[index, SIGMA]
        stride = max(int(window / 2.5), 1)
        steps = int(2.5 * window / stride)
        for j in range(-steps, steps + 1):
            y = int(rows[index, Y] + 0.5) + j * stride
            for i in range(-steps, steps + 1):
                x = int(rows[index, X] + 0.5) + i * stride
                if 0 < x < SIDE - 1 and 0 < y < SIDE - 1:
                    distance = (x - rows[index, X]) ** 2 + (y - rows[index, Y]) ** 2
                    weight = np.exp(-0.5 * distance / window**2)
                    dx, dy = image[y, x + 1] - image[y, x - 1], image[y + 1, x] - image[y - 1, x]
                    moments[0, index] += weight * dx * dx
                    moments[1, index] += weight * dx * dy
                    moments[2, index] += weight * dy * dy
    return moments

"""Refine a proposed transform between two figures by robust inverse-compositional alignment.

A transform is a (2, 3) matrix from the query's canvas to a view's, both about their centres.
"""

import numpy as np

from partgraph.core.arrays import Array, kernel
from partgraph.core.shape.figure import RADIUS, SIDE

HALF = SIDE // 2
STEPS = 8
HUBER = 0.15
"""Larger differences pull no harder, so that a hidden part does not drag the rest."""
STIFFNESS = 0.1
"""Resistance to stretch and shear, against the evidence. Less forgives more change of viewpoint."""


def refine(query: Array, views: Array, transforms: Array) -> Array:
    """Better versions of (k, 2, 3) `transforms` from the sketch `query` to k sketches."""
    dy, dx = np.gradient(query, 2.0, axis=(0, 1))
    usable = np.pad(np.ones((HALF - 2, HALF - 2), bool), 1)[..., None]
    rows, columns, channels = np.nonzero((dx * dx + dy * dy > 1e-4) & usable)
    dx, dy = dx[rows, columns, channels], dy[rows, columns, channels]
    x, y = (2 * columns - HALF + 1) / RADIUS, (2 * rows - HALF + 1) / RADIUS
    # Shift, zoom, turn, stretch and shear.
    slopes = np.column_stack(
        [dx, dy, dx * x + dy * y, dy * x - dx * y, dx * x - dy * y, dx * y + dy * x]
    )
    hessian = slopes.T @ slopes
    evidence = np.trace(hessian) / 6 + 1e-6
    inverse = np.linalg.inv(hessian + evidence * np.diag([0.02] * 4 + [STIFFNESS] * 2))
    points = np.array([x * RADIUS, y * RADIUS, query[rows, columns, channels]], np.float32)
    refined = transforms.copy()
    _descend(
        points,
        channels,
        np.ascontiguousarray(inverse @ slopes.T / RADIUS, np.float32),
        np.ascontiguousarray(inverse[:, 4:] * evidence * STIFFNESS),
        views,
        refined,
        np.zeros(len(x), np.float32),
        np.zeros(6),
    )
    return refined


@kernel
def _differences(points: Array, channels: Array, view: Array, t: Array, errors: Array) -> None:
    for i in range(len(errors)):
        x = (t[0, 0] * points[0, i] + t[0, 1] * points[1, i] + t[0, 2] + HALF - 1) / 2
        y = (t[1, 0] * points[0, i] + t[1, 1] * points[1, i] + t[1, 2] + HALF - 1) / 2
        value = 0.0
        if 0 <= x < HALF - 1 and 0 <= y < HALF - 1:
            u, v, c = np.uint32(x), np.uint32(y), np.uint32(channels[i])
            top = view[v, u, c] + (x - u) * (view[v, u + 1, c] - view[v, u, c])
            bottom = view[v + 1, u, c] + (x - u) * (view[v + 1, u + 1, c] - view[v + 1, u, c])
            value = top + (y - v) * (bottom - top)
        errors[i] = min(max(points[2, i] - value, -HUBER), HUBER)


@kernel
def _descend(
    points: Array,
    channels: Array,
    solver: Array,
    springs: Array,
    views: Array,
    transforms: Array,
    errors: Array,
    step: Array,
) -> None:
    for index in range(len(views)):
        t = transforms[index]
        for _ in range(STEPS):
            _differences(points, channels, views[index], t, errors)
            a, b = (t[0, 0] + t[1, 1]) / 2, (t[1, 0] - t[0, 1]) / 2
            c, d = (t[0, 0] - t[1, 1]) / 2, (t[1, 0] + t[0, 1]) / 2
            norm = a * a + b * b + 1e-9
            stretch, shear = (a * c + b * d) / norm, (a * d - b * c) / norm
            for k in range(6):
                total = np.float32(0)
                for i in range(len(errors)):
                    total += solver[k, i] * errors[i]
                step[k] = 1.3 * total - springs[k, 0] * stretch - springs[k, 1] * shear
            for row in range(2):
                p, q = t[row, 0], t[row, 1]
                t[row, 0] += p * (step[2] + step[4]) + q * (step[5] + step[3])
                t[row, 1] += p * (step[5] - step[3]) + q * (step[2] - step[4])
                t[row, 2] += RADIUS * (p * step[0] + q * step[1])

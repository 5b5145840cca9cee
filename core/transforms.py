"""Carry boxes and points from an example into an image, along the matched parts.

A transform is a (2, 3) affine matrix from the example's pixels to the image's.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box, inlined, kernel
from partgraph.core.graph import Graph

TOLERANCE = 0.25
"""A part this far from its expected place, in radii of the layout, counts half in the fit."""

STIFFNESS = 0.05
"""The pull of the affine fit towards a similarity. It decides the axis that thin layouts lack."""

LOCALITY = 0.25
"""The reach, in radii of the layout, of the parts whose deformation a point follows."""


@dataclass(frozen=True)
class Pose:
    """How an object lies in the image plane: mirrored left to right, then turned clockwise."""

    mirrored: bool = False
    degrees: float = 0.0

    @property
    def transform(self) -> Array:
        """From the upright object to the image."""
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        flip = -1 if self.mirrored else 1
        return np.array([[cos * flip, -sin, 0], [sin * flip, cos, 0]])

    def upright(self, graph: Graph) -> Graph:
        """The graph with its positions moved so that such an object stands as in the example."""
        if self == UPRIGHT:
            return graph
        geometry = graph.geometry.copy()
        geometry[:2] = self.transform[:, :2].T @ geometry[:2]
        return replace(graph, geometry=geometry)


UPRIGHT = Pose()


def apply(transform: Array, points: Array) -> Array:
    """Map (k, 2) points."""
    return np.asarray(points @ transform[:, :2].T + transform[:, 2])


def invert(transform: Array) -> Array:
    """The transform back."""
    (a, b, x), (c, d, y) = transform.tolist()
    determinant = a * d - b * c
    if abs(determinant) > 1e-9 * (a * a + b * b + c * c + d * d):
        return np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]]) / float(determinant)
    linear = np.linalg.pinv(transform[:, :2])
    return np.column_stack([linear, -linear @ transform[:, 2]])


def compose(second: Array, first: Array) -> Array:
    """The transform that applies `first`, then `second`."""
    both = np.asarray(second[:, :2] @ first, np.float64)
    both[:, 2] += second[:, 2]
    return both


def radius(points: Array) -> float:
    """The root mean square distance of points from their mean; at least a pixel."""
    return _radius(_doubles(points))


def _doubles(points: Array) -> Array:
    """The one type of array that the kernels are compiled for."""
    return np.array(points, np.float64, order="C")


def spread(points: Array, merit: Array, count: int, taken: Array | None = None) -> Array:
    """The indices of up to `count` points, chosen in turn by merit times distance to the rest."""
    gaps = np.full(len(points), 4 * radius(points))
    if taken is not None:
        gaps = np.linalg.norm(points[:, None] - taken, axis=2).min(axis=1)
    return _spread(_doubles(points), _doubles(merit), _doubles(gaps), min(count, len(points)))


def carry_box(transform: Array, box: Box) -> Box:
    """The box round the carried ellipse in `box`: its corners would inflate a turned object."""
    (a, b, x), (c, d, y) = transform.tolist()
    left, top, width, height = map(float, box)
    across, down = math.hypot(a * width, b * height), math.hypot(c * width, d * height)
    u, v = left + width / 2, top + height / 2
    return a * u + b * v + x - across / 2, c * u + d * v + y - down / 2, across, down


def stretch_box(box: Box, source: Array, target: Array) -> Box:
    """Move and stretch a box as the extent of the points moved, whichever point went where.

    A fitted transform shrinks when a change of viewpoint or posture scrambles the parts.
    """
    return boxes.of_row(_stretched(np.array(box, np.float64), _doubles(source), _doubles(target)))


def carry_points(
    transform: Array, points: Array, source: Array, target: Array, weights: Array
) -> Array:
    """Map points, then move each as the nearby parts moved beyond the transform."""
    distances = np.square(points[:, None] - source).sum(axis=2)
    pull = weights * np.exp(-distances / (2 * (LOCALITY * radius(source)) ** 2))
    pull /= pull.sum(axis=1, keepdims=True) + 0.05
    return np.asarray(apply(transform, points) + pull @ (target - apply(transform, source)))


def fit(source: Array, target: Array) -> tuple[Array, Array]:
    """A robust transform between (k, 2) corresponding points, and each pair's trust, 0 to 1."""
    return _fit(_doubles(source), _doubles(target))


def with_spread(transform: Array, source: Array, target: Array, trust: Array) -> Array:
    """`transform`, stretched to give the parts the spread that they were found with.

    Least squares shrinks towards a point when parts trade places on the object.
    """
    shares = trust / trust.sum()
    roots = []
    for points in (source, target):
        offsets = points - shares @ points
        variances, axes = np.linalg.eigh((offsets.T * shares) @ offsets)
        roots.append((axes * np.sqrt(variances + 0.02 * variances.sum() + 1e-9)) @ axes.T)
    left, _, right = np.linalg.svd(np.linalg.solve(roots[1], transform[:, :2] @ roots[0]))
    linear = roots[1] @ left @ right @ np.linalg.inv(roots[0])
    return np.column_stack([linear, shares @ target - linear @ (shares @ source)])


@kernel
def _mean(points: Array, axis: int) -> float:
    total = 0.0
    for k in range(len(points)):
        total += points[k, axis]
    return total / max(len(points), 1)


@kernel
def _radius(points: Array) -> float:
    x, y, total = _mean(points, 0), _mean(points, 1), 0.0
    for k in range(len(points)):
        total += (points[k, 0] - x) ** 2 + (points[k, 1] - y) ** 2
    return max(math.sqrt(total / max(len(points), 1)), 1.0)


@kernel
def _spread(points: Array, merit: Array, gaps: Array, count: int) -> Array:
    """It overwrites `merit` and `gaps`."""
    chosen = np.zeros(count, np.int64)
    for turn in range(count):
        best = 0
        for k in range(len(points)):
            if merit[k] * (gaps[k] + 1e-3) > merit[best] * (gaps[best] + 1e-3):
                best = k
        chosen[turn], merit[best] = best, -np.inf
        for k in range(len(points)):
            x, y = points[k, 0] - points[best, 0], points[k, 1] - points[best, 1]
            gaps[k] = min(gaps[k], math.sqrt(x * x + y * y))
    return chosen


@kernel
def _quantile(values: Array, among: Array, share: float) -> float:
    """Of the values in a mask, by an insertion sort, which suits so few."""
    ranked, count = np.empty(len(values)), 0
    for k in range(len(values)):
        if among[k]:
            place, count = count, count + 1
            while place and ranked[place - 1] > values[k]:
                ranked[place], place = ranked[place - 1], place - 1
            ranked[place] = values[k]
    low = int(share * (count - 1))
    rise = ranked[min(low + 1, count - 1)] - ranked[low]
    return float(ranked[low] + (share * (count - 1) - low) * rise)


@kernel
def _stretched(box: Array, source: Array, target: Array) -> Array:
    """It overwrites `box`."""
    near, distances = np.full(len(target), True), np.empty(len(target))
    x, y = _quantile(target[:, 0], near, 0.5), _quantile(target[:, 1], near, 0.5)
    for k in range(len(target)):
        distances[k] = math.hypot(target[k, 0] - x, target[k, 1] - y)
    reach = 2.5 * _quantile(distances, near, 0.5)
    for k in range(len(target)):
        near[k] = distances[k] <= reach
    for axis in range(2):
        low, high = _quantile(source[:, axis], near, 0.08), _quantile(source[:, axis], near, 0.92)
        start, end = _quantile(target[:, axis], near, 0.08), _quantile(target[:, axis], near, 0.92)
        # The radii give slack for parts all in one line.
        scale = (end - start + 0.05 * _radius(target)) / (high - low + 0.05 * _radius(source))
        box[axis] = (start + end) / 2 + (box[axis] - (low + high) / 2) * scale
        box[axis + 2] *= scale
    return box


@kernel
def _fit(source: Array, target: Array) -> tuple[Array, Array]:
    """It overwrites `source`, which it centres and scales to a radius of 1."""
    transform, trust = np.zeros((2, 3)), np.full(len(source), 1.0)
    x, y, size = _mean(source, 0), _mean(source, 1), _radius(source)
    for axis in range(2):
        transform[axis, axis], transform[axis, 2] = size, _mean(target, axis)
    for k in range(len(source)):
        source[k, 0], source[k, 1] = (source[k, 0] - x) / size, (source[k, 1] - y) / size
    if len(source):
        _consensus(source, target, transform)
        _reweight(source, target, transform, trust, TOLERANCE, STIFFNESS)
    for axis in range(2):
        a, b = transform[axis, 0] / size, transform[axis, 1] / size
        transform[axis, 0], transform[axis, 1] = a, b
        transform[axis, 2] -= a * x + b * y
    return transform, trust


@inlined
def _misfit(source: Array, target: Array, transform: Array, index: int) -> float:
    """The squared error of one pair, in units of the transform's scale."""
    error, scale = 0.0, 1e-12
    for axis in range(2):
        a, b, shift = transform[axis, 0], transform[axis, 1], transform[axis, 2]
        error += (a * source[index, 0] + b * source[index, 1] + shift - target[index, axis]) ** 2
        scale += (a * a + b * b) / 2
    return error / scale


@kernel
def _consensus(source: Array, target: Array, best: Array) -> None:
    """Set `best` to the similarity through two pairs that most other pairs agree with."""
    trial = np.zeros((2, 3), np.float64)
    count, most = len(source), 0.0
    for i in range(count):
        for j in range(i + 1, count, 1 + count // 16):
            x, y = source[j, 0] - source[i, 0], source[j, 1] - source[i, 1]
            u, v = target[j, 0] - target[i, 0], target[j, 1] - target[i, 1]
            length = x * x + y * y
            if length < 0.05 or u * u + v * v < 1:
                continue
            cos, sin = (x * u + y * v) / length, (x * v - y * u) / length
            trial[0, 0], trial[0, 1], trial[1, 0], trial[1, 1] = cos, -sin, sin, cos
            trial[0, 2] = target[i, 0] - cos * source[i, 0] + sin * source[i, 1]
            trial[1, 2] = target[i, 1] - sin * source[i, 0] - cos * source[i, 1]
            support = 0.0
            for k in range(count):
                support += 1 / (1 + _misfit(source, target, trial, k) / TOLERANCE**2)
            if support > most:
                most = support
                for entry in range(6):
                    best[entry // 3, entry % 3] = trial[entry // 3, entry % 3]


@kernel
def _reweight(
    source: Array, target: Array, transform: Array, trust: Array, tolerance: float, stiffness: float
) -> None:
    """Iteratively reweighted least squares, from `transform`, in place."""
    for _ in range(8):
        total = mx = my = xx = xy = yy = 0.0
        for k in range(len(source)):
            weight = trust[k] = 1 / (1 + _misfit(source, target, transform, k) / tolerance**2)
            x, y = source[k, 0], source[k, 1]
            total, mx, my = total + weight, mx + weight * x, my + weight * y
            xx, xy, yy = xx + weight * x * x, xy + weight * x * y, yy + weight * y * y
        mx, my = mx / total, my / total
        xx, xy, yy = xx / total - mx * mx, xy / total - mx * my, yy / total - my * my
        xx, yy = xx + stiffness, yy + stiffness
        cos = (transform[0, 0] + transform[1, 1]) / 2
        sin = (transform[1, 0] - transform[0, 1]) / 2
        for axis in range(2):
            mean = 0.0
            tx, ty = stiffness * (sin if axis else cos), stiffness * (cos if axis else -sin)
            for k in range(len(source)):
                value = trust[k] * target[k, axis] / total
                mean += value
                tx, ty = tx + value * (source[k, 0] - mx), ty + value * (source[k, 1] - my)
            a = (yy * tx - xy * ty) / (xx * yy - xy * xy)
            b = (xx * ty - xy * tx) / (xx * yy - xy * xy)
            transform[axis, 0], transform[axis, 1] = a, b
            transform[axis, 2] = mean - a * mx - b * my

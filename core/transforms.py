"""Carry boxes and points from an example into an image, along the matched parts.

A transform is a (2, 3) affine matrix from the example's pixels to the image's.
"""

from dataclasses import dataclass, replace

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box, kernel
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
        cos, sin = np.cos(np.radians(self.degrees)), np.sin(np.radians(self.degrees))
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
    linear = np.linalg.pinv(transform[:, :2])
    return np.column_stack([linear, -linear @ transform[:, 2]])


def compose(second: Array, first: Array) -> Array:
    """The transform that applies `first`, then `second`."""
    return np.column_stack([second[:, :2] @ first[:, :2], apply(second, first[:, 2])])


def radius(points: Array) -> float:
    """The root mean square distance of points from their mean; at least a pixel."""
    return max(float(np.sqrt(points.var(axis=0).sum())), 1.0) if len(points) else 1.0


def spread(points: Array, merit: Array, count: int, taken: Array | None = None) -> Array:
    """The indices of up to `count` points, chosen in turn by merit times distance to the rest."""
    gaps = np.full(len(points), 4 * radius(points))
    if taken is not None:
        gaps = np.linalg.norm(points[:, None] - taken, axis=2).min(axis=1)
    merit, chosen = merit.astype(np.float64), []
    for _ in range(min(count, len(points))):
        chosen.append(int(np.argmax(merit * (gaps + 1e-3))))
        merit[chosen[-1]] = -np.inf
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.array(chosen, int)


def carry_box(transform: Array, box: Box) -> Box:
    """The box round the carried ellipse in `box`: its corners would inflate a turned object."""
    half = np.linalg.norm(transform[:, :2] * box[2:], axis=1) / 2
    middle = apply(transform, boxes.centre(box))
    return boxes.from_corners(middle - half, middle + half)


def stretch_box(box: Box, source: Array, target: Array) -> Box:
    """Move and stretch a box as the extent of the points moved, whichever point went where.

    A fitted transform shrinks when a change of viewpoint or posture scrambles the parts.
    """
    distances = np.linalg.norm(target - _quantiles(target, 0.5), axis=1)
    near = distances <= 2.5 * _quantiles(distances, 0.5)
    before, after = (_quantiles(points[near], 0.08, 0.92) for points in (source, target))
    slack = 0.05 * np.array([radius(source), radius(target)])  # For parts all in one line.
    scale = (after[1] - after[0] + slack[1]) / (before[1] - before[0] + slack[0])
    low, high = (after.mean(axis=0) + (c - before.mean(axis=0)) * scale for c in boxes.corners(box))
    return boxes.from_corners(low, high)


def _quantiles(values: Array, *shares: float) -> Array:
    """Along the first axis. On so few values, `np.quantile` takes ten times as long."""
    places = np.multiply(shares, len(values) - 1)[:, None]
    return np.asarray(
        np.maximum(1 - np.abs(places - np.arange(len(values))), 0) @ np.sort(values, 0)
    )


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
    transform, trust = np.eye(2, 3), np.ones(len(source))
    if len(source):
        middle = source.mean(axis=0, dtype=np.float64)
        start = np.ascontiguousarray(source - middle) / radius(source)
        end = np.ascontiguousarray(target, np.float64)
        transform[:, :2] *= radius(source)
        transform[:, 2] = end.mean(axis=0)
        _consensus(start, end, transform)
        _reweight(start, end, transform, trust, TOLERANCE, STIFFNESS)
        transform[:, :2] /= radius(source)
        transform[:, 2] -= transform[:, :2] @ middle
    return transform, trust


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

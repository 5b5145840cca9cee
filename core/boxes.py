"""Axis-aligned boxes, as x, y, width and height."""

import numpy as np

from partgraph.core.arrays import Array, Box


def from_corners(low: Array, high: Array) -> Box:
    """The box between two corners."""
    return float(low[0]), float(low[1]), float(high[0] - low[0]), float(high[1] - low[1])


def of_row(row: Array) -> Box:
    """An array's four numbers as a box."""
    x, y, width, height = row.tolist()
    return x, y, width, height


def corners(box: Box) -> tuple[Array, Array]:
    """The top-left and bottom-right corners."""
    return np.array(box[:2]), np.add(box[:2], box[2:])


def centre(box: Box) -> Array:
    """The middle of a box."""
    return np.array([box[0] + box[2] / 2, box[1] + box[3] / 2])


def extent(points: Array, margin: float = 0.0) -> Box:
    """The least box round (k, 2) points, with a margin."""
    return from_corners(points.min(axis=0) - margin, points.max(axis=0) + margin)


def square(middle: Array, side: float) -> Box:
    """A square about a point."""
    return from_corners(middle - side / 2, middle + side / 2)


def padded(box: Box, margin: float) -> Box:
    """The box with a margin on every side."""
    x, y, width, height, margin = map(float, (*box, margin))
    return x - margin, y - margin, width + 2 * margin, height + 2 * margin


def scaled(box: Box, factor: float) -> Box:
    """The box with its sides times `factor`, about the same centre."""
    half = np.array(box[2:]) * factor / 2
    return from_corners(centre(box) - half, centre(box) + half)


def clipped(box: Box, size: tuple[int, int]) -> Box:
    """The part of a box that lies in an image."""
    x, y, width, height = map(float, box)
    left, right = (float(min(max(edge, 0), size[0])) for edge in (x, x + width))
    top, bottom = (float(min(max(edge, 0), size[1])) for edge in (y, y + height))
    return left, top, right - left, bottom - top


def contains(box: Box, points: Array) -> Array:
    """Whether each of (k, 2) points is in the box."""
    x, y = points.T
    return (x >= box[0]) & (x <= box[0] + box[2]) & (y >= box[1]) & (y <= box[1] + box[3])


def area(box: Box) -> float:
    """Width times height."""
    return box[2] * box[3]


def intersection(first: Box, second: Box) -> float:
    """The area that two boxes share."""
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    return max(width, 0.0) * max(height, 0.0)


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    shared = intersection(first, second)
    return shared / max(area(first) + area(second) - shared, 1e-9)


def intersections(first: Array, second: Array) -> Array:
    """(n, m) the areas that (n, 4) boxes share with (m, 4) others."""
    (x, y, width, height), (left, top, across, down) = first.T[:, :, None], second.T
    widths = np.minimum(x + width, left + across) - np.maximum(x, left)
    heights = np.minimum(y + height, top + down) - np.maximum(y, top)
    return np.asarray(np.maximum(widths, 0) * np.maximum(heights, 0))


def overlaps(first: Array, second: Array) -> Array:
    """(n, m) intersection over union."""
    shared = intersections(first, second)
    areas = (first[:, 2] * first[:, 3])[:, None] + second[:, 2] * second[:, 3]
    return np.asarray(shared / np.maximum(areas - shared, 1e-9))


def nearest(first: Array, second: Array) -> Array:
    """(n,) the index of the box among `second` that each of `first` overlaps most."""
    return np.asarray(overlaps(first, second).argmax(axis=1))

"""Overlapping windows, in which networks look at small objects and at very wide images."""

from collections.abc import Mapping

import numpy as np

from partgraph.core.annotation import AnnotationSet
from partgraph.core.arrays import Array

OVERLAP = 0.25
"""What a window adds to its share of a side. Objects up to this size are whole in some window."""

SMALL, ENLARGED = 1 / 40, 1 / 20
"""Objects under the first share of an image's longer side need windows, which then show them at the
second. Time grows with the square of the scale, so one look is kept for as long as it serves."""

THIN = 1.5
"""A thin object counts as no larger than this many times its shorter side."""

MAX_SCALE = 8

MIN_WINDOW = 160
"""In pixels. A smaller window would only enlarge the pixels."""


def scale_for(marks: AnnotationSet, sizes: Mapping[str, tuple[int, int]]) -> int:
    """The windows along an image's longer side that suit the smallest class's usual box."""
    scale = 1
    for name in marks.categories:
        rows = [(*one.box[2:], max(sizes[one.image])) for one in marks.of(name) if one.box]
        widths, heights, sides = np.reshape(rows, (-1, 3)).T
        extents = np.minimum(np.sqrt(widths * heights), THIN * np.minimum(widths, heights))
        if rows and (share := np.median(extents / sides)) < SMALL:
            scale = max(scale, round(min(ENLARGED / share, np.median(sides) / MIN_WINDOW)))
    return min(scale, MAX_SCALE)


def counts(size: Array, scale: int) -> Array:
    """The windows across and down an image of this width and height."""
    return np.asarray(np.maximum(1, np.rint(scale * size / size.max())), int)


def spans(length: float, count: int) -> Array:
    """(count, 2) the starts and ends of windows along one side, as whole numbers."""
    side = min(length, length / count * (1 + OVERLAP))
    starts = np.linspace(0, length - side, count)
    return np.asarray(np.rint(np.column_stack([starts, starts + side])), int)


def resized(pixels: Array, width: int, height: int) -> Array:
    """The pixels at another size, without aliasing."""
    import cv2

    method = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))

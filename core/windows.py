"""Overlapping windows, in which networks look at small objects and at very wide images."""

import numpy as np

from partgraph.core.annotation import AnnotationSet
from partgraph.core.arrays import Array

OVERLAP = 0.25
"""What a window adds to its share of a side. Objects up to this size are whole in some window."""

SMALL, ENLARGED = 1 / 40, 1 / 20
"""Objects up to the first share of an image's longer side need windows, which then show them at the
second. Time grows with the square of the scale, so one look is kept for as long as it serves."""

THIN = 1.5
"""A thin object counts as no larger than this many times its shorter side."""

MAX_SCALE = 8

MIN_WINDOW = 160
"""In pixels. A smaller window would only enlarge the pixels."""


def object_size(marks: AnnotationSet) -> float | None:
    """The usual side, in pixels, of the smallest class's boxes; None if nothing has a box.

    It is rounded to half an octave, so that another mark seldom changes what the networks see.
    """
    sizes = []
    for name in marks.categories:
        if drawn := [one.box[2:] for one in marks.of(name) if one.box]:
            sides = np.minimum(np.sqrt(np.prod(drawn, axis=1)), THIN * np.min(drawn, axis=1))
            sizes.append(max(np.median(sides), 1))
    return float(2 ** (np.rint(2 * np.log2(min(sizes))) / 2)) if sizes else None


def scale_for(size: tuple[int, int], objects: float) -> int:
    """The windows along the longer side of an image, for objects of this `object_size`."""
    side = max(size)
    if objects > SMALL * side:
        return 1
    return int(np.clip(round(min(ENLARGED * side / objects, side / MIN_WINDOW)), 1, MAX_SCALE))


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

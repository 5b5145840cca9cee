"""What the `sift`, `edges` and `edges3d` front ends share."""

from dataclasses import dataclass

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.picture import Picture

STEP = 1 / 127
"""The worth of one unit of a quantised attribute."""


@dataclass(frozen=True)
class Published:
    """The paper's settings for one front end (section 5).

    Attributes:
        weights: For `Schema.with_weights`. An attribute that the paper lacks has weight 0.
    """

    weights: tuple[float, ...]
    dummy_unary: float
    dummy_pairwise: float
    tau: float
    iterations: int


def working_grey(picture: Picture, long_side: int) -> tuple[Array, Array]:
    """Grey pixels resized to `long_side`, and the original pixels (x, y) that one of them spans."""
    import cv2

    grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
    factor = long_side / max(grey.shape)
    width, height = (max(1, round(side * factor)) for side in grey.shape[::-1])
    interpolation = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    resized = cv2.resize(grey, (width, height), interpolation=interpolation)
    return resized, np.divide(picture.size, (width, height))


def quantise(attributes: Array, dtype: type = np.int8) -> Array:
    """`attributes` in units of `STEP`. The default type holds values from -1 to 1."""
    return np.asarray(np.rint(attributes / STEP), dtype)

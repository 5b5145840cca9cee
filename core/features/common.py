"""What the `sift`, `edges` and `edges3d` front ends share."""

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.picture import Picture

STEP = 1 / 127
"""The worth of one unit of a quantised attribute."""


def working_grey(picture: Picture, long_side: int) -> tuple[Array, Array]:
    """Grey pixels resized to `long_side`, and the original pixels (x, y) that one of them spans."""
    import cv2

    grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
    factor = long_side / max(grey.shape)
    width, height = (max(1, round(side * factor)) for side in grey.shape[::-1])
    interpolation = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    resized = cv2.resize(grey, (width, height), interpolation=interpolation)
    return resized, np.divide(picture.size, (width, height))


def patch_gradients(grey: Array, centres: Array, axes: Array, samples: int) -> tuple[Array, Array]:
    """(n, samples, samples) gradients along and across square patches.

    `axes` (n, 2) holds each patch's side as a vector. A patch is read from the level of an image
    pyramid that does not alias it.
    """
    import cv2

    side = samples + 2
    across, along = np.indices((side, side), np.float32).reshape(2, -1) - (side - 1) / 2
    ux, uy = (axes / samples).astype(np.float32).T[..., None]
    x = centres[:, :1].astype(np.float32) + along * ux - across * uy
    y = centres[:, 1:].astype(np.float32) + along * uy + across * ux

    patches = np.empty(x.shape, np.float32)
    levels = np.maximum(np.rint(np.log2(np.hypot(ux, uy)[:, 0])), 0).astype(int)
    image: Array = grey.astype(np.float32)
    for level in range(levels.max(initial=-1) + 1):
        if (chosen := levels == level).any():
            maps = x[chosen] / 2**level, y[chosen] / 2**level
            patches[chosen] = cv2.remap(image, *maps, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        image = cv2.pyrDown(image)
    patches = patches.reshape(-1, side, side)
    return (
        patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2],
        patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1],
    )


def quantise(attributes: Array, dtype: type = np.int8) -> Array:
    """`attributes` in units of `STEP`. The default type holds values from -1 to 1."""
    return np.asarray(np.rint(attributes / STEP), dtype)

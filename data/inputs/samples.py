"""An image's stored numbers, with what they mean, and the 8-bit image that they show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from partgraph.core.arrays import Array

Scale = Callable[[Array, Array | None], Array]
"""Takes deep values, and the pixels that show if some do not, to 8 bits."""


@dataclass(frozen=True)
class Samples:
    """Pixels as they are stored.

    Attributes:
        values: (height, width, channels): grey, RGB, or the four inks of CMYK.
        alpha: (height, width), opaque at 255 if it has 8 bits, or else at its greatest value.
        meaning: With "inverted", 0 is white. "premultiplied" values are weighted by `alpha`.
        profile: The ICC profile of inks.
    """

    values: Array
    alpha: Array | None = None
    meaning: Literal["light", "inverted", "premultiplied", "inks"] = "light"
    profile: bytes | None = None

    @classmethod
    def of(cls, array: Array) -> "Samples":
        """From grey or RGB channels, and perhaps alpha after them."""
        array = np.atleast_3d(array)
        colours = 3 if array.shape[2] >= 3 else 1
        return cls(array[..., :colours], array[..., colours] if array.shape[2] > colours else None)

    def image(self, scale: Scale) -> Image.Image:
        """As a Pillow image. 8-bit values stay as they are."""
        if self.meaning == "inks":
            solid = np.iinfo(self.values.dtype).max if self.values.dtype.kind in "ui" else 1
            shares = _shares(self.values, solid)
            inks = Image.frombytes("CMYK", shares.shape[1::-1], shares.tobytes())
            inks.info["icc_profile"] = self.profile
            return inks
        alpha = None if self.alpha is None else _shares(self.alpha, np.nanmax(self.alpha) or 1)
        if self.values.dtype in (np.uint8, np.bool_):
            values = _shares(self.values, 1)
        else:
            values = scale(self.values, None if alpha is None else alpha > 0)
        values = 255 - values if self.meaning == "inverted" else values
        if alpha is None:
            return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
        image = Image.fromarray(np.dstack([values, alpha]))
        if self.meaning == "premultiplied":
            weighted = image.mode[:-1] + "a"
            return Image.frombytes(weighted, image.size, image.tobytes()).convert(image.mode)
        return image


def _shares(values: Array, whole: float) -> Array:
    """Shares of a whole, such as opacity or ink, in 8 bits if they have any other number."""
    if values.dtype == np.uint8:
        return values
    shares = np.nan_to_num(values.astype(np.float32) / np.float32(whole)).clip(0, 1)
    return np.asarray(np.rint(shares * 255), np.uint8)

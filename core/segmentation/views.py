"""The windows in which SAM sees an image, and what it keeps of each.

They form a fixed pyramid, whatever the objects, so that one encoding serves every later run.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from partgraph.core import boxes, windows
from partgraph.core.arrays import Array, Box
from partgraph.core.networks.prompts import STRIDE, Encoding
from partgraph.core.picture import Picture

if TYPE_CHECKING:
    from partgraph.core.networks.sam import Sam

VERSION = 1
"""Raise it when a change alters a window's encoding."""

SIDE = 512
"""The network sees each window in this many pixels squared, in the window's own proportions."""

MAX_ASPECT = 4
"""A window that is longer than this for its width is squeezed."""

MIN_OBJECT = 16
"""An object whose mean side has fewer of the network's pixels is seen in a smaller window. Each
level of the pyramid gives finer outlines, and has four times as many windows."""

SCALES = (2, 4, 8, 16, 32)
"""The windows along the image's longer side, at each level below the whole image."""


@dataclass(frozen=True)
class Window:
    """A region of the original image in whole pixels, and its level's `scale`."""

    box: tuple[int, int, int, int]
    scale: int = 1

    @property
    def input_size(self) -> tuple[int, int]:
        """The width and height at which the network sees it."""
        stretch = np.sqrt(np.clip(self.box[2] / self.box[3], 1 / MAX_ASPECT, MAX_ASPECT))
        width, height = (STRIDE * round(SIDE * each / STRIDE) for each in (stretch, 1 / stretch))
        return width, height

    def shares(self, points: Array) -> Array:
        """(k, 2) points of the image, as shares of the window's sides."""
        return np.asarray((points - self.box[:2]) / self.box[2:])


def window_for(box: Box, size: tuple[int, int]) -> Window:
    """The largest window that shows an object well, in an image of this size."""
    chosen, (low, high) = Window((0, 0, *size)), boxes.corners(boxes.clipped(box, size))
    for scale in SCALES:
        large = np.prod(high - low) * SIDE**2 >= boxes.area(chosen.box) * MIN_OBJECT**2
        if large or max(size) / scale * (1 + windows.OVERLAP) < windows.MIN_WINDOW:
            break
        best = []
        for axis, count in enumerate(windows.counts(np.array(size), scale)):
            spans = windows.spans(size[axis], count)
            middle = (low[axis] + high[axis]) / 2
            best.append(spans[np.abs(spans.mean(axis=1) - middle).argmin()].tolist())
        (left, right), (top, bottom) = best
        if (low < (left, top)).any() or (high > (right, bottom)).any():
            break
        chosen = Window((left, top, right - left, bottom - top), scale)
    return chosen


@dataclass(frozen=True)
class StoredEncoding:
    """An `Encoding` in a byte a value: for each level, its codes and each channel's range."""

    codes: tuple[Array, ...]
    lows: tuple[Array, ...]
    steps: tuple[Array, ...]

    @classmethod
    def of(cls, encoding: Encoding) -> "StoredEncoding":
        """Round it."""
        rounded = []
        for level in (encoding.fine, encoding.middle, encoding.coarse):
            low, step = level.min(axis=(0, 1)), np.ptp(level, axis=(0, 1)) / 255 + 1e-9
            rounded.append((np.rint((level - low) / step).astype(np.uint8), low, step))
        return cls(*zip(*rounded, strict=True))

    def restored(self) -> Encoding:
        """What the decoder takes."""
        levels = zip(self.codes, self.lows, self.steps, strict=True)
        return Encoding(*(codes * step + low for codes, low, step in levels))


def encode(network: "Sam", picture: Picture, window: Window) -> StoredEncoding:
    """One pass through the encoder."""
    from PIL import Image

    image = Image.fromarray(picture.pixels)
    corners = np.array(boxes.corners(window.box)) * image.size / picture.size
    seen = image.resize(window.input_size, Image.Resampling.BILINEAR, tuple(corners.ravel()))
    return StoredEncoding.of(network.encode(np.asarray(seen)))

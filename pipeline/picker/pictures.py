"""The pixels that the page asks for: whole images, thumbnails, crops and enlarged regions."""

import math
import threading

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image

from partgraph.core.arrays import Box
from partgraph.core.picture import Picture
from partgraph.data.inputs.images import MAX_PIXELS, encode_jpeg
from partgraph.data.inputs.listing import Inputs
from partgraph.data.inputs.sources import Source

KEPT_BYTES = 3 * MAX_PIXELS
"""Decoded pixels to keep: the largest image must fit, or each pan would decode it again."""

MAX_SIDE = 4096
QUALITY = 92


class Pictures:
    """Decodes each image no larger than it is needed."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._sizes: dict[str, tuple[int, int]] = {}
        kept: LRUCache[object, Picture] = LRUCache(KEPT_BYTES, lambda one: one.pixels.nbytes)
        self._picture = cached(kept, condition=threading.Condition())(self._decode)

    def size(self, name: str) -> tuple[int, int]:
        """An image's upright width and height."""
        if name not in self._sizes:
            self._sizes[name] = Source(self._inputs.named(name)).size()
        return self._sizes[name]

    def jpeg(self, name: str, side: int, region: Box | None = None) -> bytes:
        """An image or a region of it, no longer than `side` and never enlarged."""
        side = min(max(side, 1), MAX_SIDE)
        if region is None:
            return encode_jpeg(self._decode(name, side).pixels, QUALITY)
        size = self.size(name)
        low = np.clip(region[:2], 0, np.subtract(size, 1))
        high = np.clip(np.add(region[:2], region[2:]), low + 1, size)
        scale = min(1.0, side / (high - low).max())
        # A few sizes serve all regions, so that an image's crops share one decoding.
        pixels = self._picture(
            name, math.ceil(max(size) * 2.0 ** math.ceil(math.log2(scale)))
        ).pixels
        shrink = np.divide(pixels.shape[1::-1], size)
        first, last = np.floor(low * shrink).astype(int), np.ceil(high * shrink).astype(int)
        cut = Image.fromarray(pixels[first[1] : last[1], first[0] : last[0]])
        corners = np.clip([low * shrink - first, high * shrink - first], 0, cut.size).ravel()
        width, height = np.maximum(1, np.round((high - low) * scale)).astype(int).tolist()
        return encode_jpeg(np.asarray(cut.resize((width, height), box=tuple(corners))), QUALITY)

    def _decode(self, name: str, side: int) -> Picture:
        return Source(self._inputs.named(name)).picture(side)

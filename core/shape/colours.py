"""Colour histograms: they change little with the viewpoint, and so tell an object from its kind."""

from collections.abc import Sequence

import numpy as np

from partgraph.core.arrays import Array

LEVELS, HUES = 8, 27
"""Bins of lightness, and of each of two colour differences. Grey lies in the middle of one."""
BINS = LEVELS * HUES * HUES
SOLID = 230
"""Less opaque pixels are mixed with the backdrop."""


def colour_bins(pixels: Array, levels: int = LEVELS, hues: int = HUES) -> Array:
    """The bin of each RGB pixel, from 0 to 255 in each channel."""
    red, green, blue = np.moveaxis(pixels.astype(np.float32) / 256, -1, 0)
    level = ((red + green + blue) * (levels / 3)).astype(int)
    first, second = (((one + 1) * (hues / 2)).astype(int) for one in (red - green, green - blue))
    return np.asarray((level * hues + first) * hues + second)


def histogram(canvas: Array) -> Array:
    """(BINS,) counts of a figure's colours."""
    solid = canvas[canvas[..., 3] >= SOLID]
    colours = np.minimum(solid[:, :3] * (255 / solid[:, 3:]), 255)
    return np.bincount(colour_bins(colours), minlength=BINS)


class Palettes:
    """The histograms of a gallery's figures."""

    def __init__(self, canvases: Sequence[Array]) -> None:
        filled = [(np.flatnonzero(one), one[one > 0]) for one in map(histogram, canvases)]
        self._used = np.unique(np.concatenate([bins for bins, _ in filled]))
        self._roots = np.zeros((len(self._used), len(canvases)), np.float32)
        for view, (bins, counts) in enumerate(filled):
            self._roots[np.searchsorted(self._used, bins), view] = np.sqrt(counts / counts.sum())

    def distances(self, counts: Array, bins: Array) -> Array:
        """(k, views) squared Hellinger distances, from 0 to 1, of (k, n) `counts` in n `bins`."""
        _, ours, theirs = np.intersect1d(bins, self._used, True, return_indices=True)
        roots = np.sqrt(counts[:, ours] / np.maximum(counts.sum(axis=1, keepdims=True), 1))
        return np.asarray(np.maximum(1 - roots.astype(np.float32) @ self._roots[theirs], 0))

    def distances_from(self, canvas: Array) -> Array:
        """Each view's distance from one figure."""
        counts = histogram(canvas)
        return np.asarray(self.distances(counts[None, counts > 0], np.flatnonzero(counts))[0])

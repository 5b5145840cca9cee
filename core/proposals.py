"""Boxes that may hold an object of any class, from OWL-ViT."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from partgraph.core import windows
from partgraph.core.arrays import Array
from partgraph.core.picture import Picture

VERSION = 2
"""Part of the cache key; raise it when `propose` changes its result."""

SIDE, PATCH = 768, 32
"""The longest side that the network takes, and its patches'. Time is in proportion to the area."""

EDGE = 0.005
"""A box this near a window's inner edge, as a share of its side, is cut off by it."""

Proposer = Callable[[Array], tuple[Array, Array, Array, Array]]
"""Maps pixels of an `input_size` to boxes in shares of a side, embeddings, shifts and scales."""


@dataclass(frozen=True)
class Proposals:
    """The network's boxes in one image. Many lie on each object, and most on none.

    Attributes:
        boxes: (n, 4) float32, in pixels of the original image.
        embeddings: (n, D) float16, of unit length.
        objectness: (n,) the part of a box's logit that holds for every class.
    """

    boxes: Array
    embeddings: Array
    objectness: Array


def input_size(size: Array | tuple[int, int], resolution: float = 1) -> tuple[int, int]:
    """The width and height at which the network sees a region: its shape, in whole patches."""
    columns, rows = windows.counts(np.array(size), round(resolution * SIDE / PATCH)).tolist()
    return columns * PATCH, rows * PATCH


def propose(
    picture: Picture, proposer: Proposer, scale: int = 1, resolution: float = 1
) -> Proposals:
    """The boxes of the whole image, and of nearly square windows: `scale` along its longer side."""
    size = np.array(picture.pixels.shape[1::-1])
    counts = np.maximum(windows.counts(size, scale), np.rint(size / np.sqrt(size.prod())))
    counts = np.minimum(counts, size)
    regions = [np.array([[0, 0], size])]
    if counts.prod() > 1:
        across, down = map(windows.spans, size, counts.astype(int))
        regions += [np.transpose(pair) for pair in product(across, down)]
    found = []
    for low, high in regions:
        pixels = picture.pixels[low[1] : high[1], low[0] : high[0]]
        pixels = windows.resized(pixels, *input_size(high - low, resolution))
        shares, embeddings, shifts, _ = proposer(pixels)
        starts, ends = shares[:, :2], shares[:, :2] + shares[:, 2:]
        whole = ~(((starts < EDGE) & (low > 0)) | ((ends > 1 - EDGE) & (high < size))).any(axis=1)
        boxes = np.hstack([low + starts * (high - low), shares[:, 2:] * (high - low)])
        found.append((boxes[whole], embeddings[whole], shifts[whole]))
    boxes, embeddings, shifts = map(np.concatenate, zip(*found, strict=True))
    boxes = boxes * np.tile(picture.size / size, 2)
    return Proposals(boxes.astype(np.float32), embeddings.astype(np.float16), shifts)

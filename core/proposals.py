"""Boxes that may hold an object of any class, from OWL-ViT."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from partgraph.core import windows
from partgraph.core.arrays import Array
from partgraph.core.picture import Picture

VERSION = 1
"""Part of the cache key; raise it when `propose` changes its result."""

SIDE, PATCH = 768, 32
"""The longest side that the network takes, and its patches'. Time is in proportion to the area."""

EDGE = 0.005
"""A box this near a window's inner edge, as a share of its side, is cut off by it."""

Proposer = Callable[[Array], tuple[Array, Array, Array, Array]]
"""Maps pixels in whole patches to boxes in shares of a side, embeddings, shifts and scales."""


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


def propose(
    picture: Picture, proposer: Proposer, scale: int = 1, resolution: float = 1
) -> Proposals:
    """The boxes of the whole image, and of nearly square windows: `scale` along its longer side.

    Each look is stretched to a square, which has the most patches. At a `resolution` under 1, an
    image without windows keeps its shape instead: at 4 by 3, that saves another quarter.
    """
    size = np.array(picture.pixels.shape[1::-1])
    counts = np.maximum(windows.counts(size, scale), np.rint(size / np.sqrt(size.prod())))
    counts = np.minimum(counts, size)
    regions = [np.array([[0, 0], size])]
    if counts.prod() > 1:
        across, down = map(windows.spans, size, counts.astype(int))
        regions += [np.transpose(pair) for pair in product(across, down)]
    shape = size if resolution < 1 and len(regions) == 1 else np.ones(2)
    width, height = (PATCH * windows.counts(shape, round(resolution * SIDE / PATCH))).tolist()
    found = []
    for low, high in regions:
        pixels = picture.pixels[low[1] : high[1], low[0] : high[0]]
        shares, embeddings, shifts, _ = proposer(windows.resized(pixels, width, height))
        starts, ends = shares[:, :2], shares[:, :2] + shares[:, 2:]
        whole = ~(((starts < EDGE) & (low > 0)) | ((ends > 1 - EDGE) & (high < size))).any(axis=1)
        boxes = np.hstack([low + starts * (high - low), shares[:, 2:] * (high - low)])
        found.append((boxes[whole], embeddings[whole], shifts[whole]))
    boxes, embeddings, shifts = map(np.concatenate, zip(*found, strict=True))
    boxes = boxes * np.tile(picture.size / size, 2)
    return Proposals(boxes.astype(np.float32), embeddings.astype(np.float16), shifts)

"""SAM's answers to a prompt, and how they become a mask in the image's pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.networks import prompts
from partgraph.core.networks.prompts import Encoding
from partgraph.core.segmentation.views import Window

if TYPE_CHECKING:
    from partgraph.core.networks.sam import Sam

REACH = 1.3
"""A mask stays within its box, enlarged by this. More forgives a tight box; less stops a leak."""

MIN_PIECE, MIN_HOLE = 0.02, 0.005
"""Pieces and holes with less than these shares of a mask's area are noise."""

Region = tuple[int, int, int, int]
"""x, y, width and height, in whole pixels."""

Click = tuple[float, float, bool]
"""x, y, and whether it is on the object."""


@dataclass(frozen=True)
class Answers:
    """(4, rows, columns) `logits` over a window, and SAM's (4,) estimates of their IoU."""

    window: Window
    logits: Array
    quality: Array


@dataclass(frozen=True)
class EncodedImage:
    """An image of this `size`, whose windows are encoded when they are first asked about."""

    size: tuple[int, int]
    network: Callable[[], "Sam"]
    encoding: Callable[[Window], Encoding]

    def ask(
        self,
        window: Window,
        box: Box | None,
        clicks: Sequence[Click] = (),
        earlier: Array | None = None,
    ) -> Answers:
        """Prompt with a box, clicks, and perhaps the logits of an `earlier` mask."""
        corners = boxes.corners(boxes.clipped(box, self.size)) if box else ()
        points = np.array([*corners, *(click[:2] for click in clicks)])
        labels = [prompts.TOP_LEFT, prompts.BOTTOM_RIGHT][: len(corners)]
        labels += [prompts.ON if click[2] else prompts.OFF for click in clicks]
        shares = window.shares(points)
        logits, quality = self.network().decode(self.encoding(window), shares, labels, earlier)
        return Answers(window, logits, quality)


def reach(box: Box, window: Window) -> Region:
    """The pixels of a window that the mask of this box may cover."""
    low, high = boxes.corners(boxes.scaled(box, REACH))
    corners = np.clip([np.floor(low), np.ceil(high)], *boxes.corners(window.box)).astype(int)
    (left, top), (right, bottom) = corners.tolist()
    return left, top, right - left, bottom - top


def sampled(logits: Array, window: Window, region: Region, step: int = 1) -> Array:
    """One answer's logits at every `step`th pixel of a region, interpolated linearly."""
    for axis in (0, 1):
        count, start, length = logits.shape[1], region[axis], region[axis + 2]
        centres = np.arange(start, start + length, step) + 0.5 - window.box[axis]
        places = np.clip(centres * count / window.box[axis + 2] - 0.5, 0, count - 1)
        first = np.minimum(places.astype(int), count - 2)
        share = (places - first).astype(np.float32)
        logits = (logits[:, first] * (1 - share) + logits[:, first + 1] * share).T
    return logits


def pieces_of(pixels: Array, connectivity: int = 8) -> Array:
    """A number from 1 for each connected piece of booleans, and 0 elsewhere."""
    import cv2

    return np.asarray(cv2.connectedComponents(pixels.astype(np.uint8), None, connectivity)[1])


def cleaned(pixels: Array) -> Array:
    """Booleans without specks and pinholes."""

    def without_small(chosen: Array, least: float, connectivity: int) -> Array:
        pieces = pieces_of(chosen, connectivity)
        areas = np.bincount(pieces[chosen], minlength=1)
        return np.asarray(chosen & (areas >= min(least, areas.max()))[pieces])

    area = int(pixels.sum())
    outside = np.pad(~without_small(pixels, MIN_PIECE * area, 8), 1, constant_values=True)
    return ~without_small(outside, MIN_HOLE * area, 4)[1:-1, 1:-1]

"""Masks from clicks, and clicks that correct a mask."""

from collections.abc import Sequence

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Array, Box
from partgraph.core.mask import Mask
from partgraph.core.outlines import MaskWindow
from partgraph.core.segmentation.answers import (
    Click,
    EncodedImage,
    Region,
    cleaned,
    pieces_of,
    reach,
    sampled,
)
from partgraph.core.segmentation.views import Window, window_for

OBJECT_SHARE = 1 / 12
"""A clicked object is first taken to have this share of the side of what the user sees."""

EARLIER_LOGIT = 6
"""How sure SAM is told that the mask so far is. Less lets it start anew."""

CLICK_LOGIT, CLICK_REACH = 4, 0.05
"""Where SAM does not heed a click, its logits are bent to this, over this share of the object."""


def mask_at(image: EncodedImage, x: float, y: float, seen: float) -> Mask:
    """The object under one click, when the user sees `seen` pixels of the longer side."""
    click, point = (x, y, True), np.array([x, y])
    window = window_for(boxes.square(point, OBJECT_SHARE * seen), image.size)
    answers = image.ask(window, None, [click])
    logits = answers.logits[1 + answers.quality[1:].argmax()]
    box = _extent(logits, window, point)
    if (closer := window_for(box, image.size)).scale > window.scale:
        window, logits = closer, image.ask(closer, box, [click]).logits[0]
    region = reach(_extent(logits, window, point), window)
    pixels = _heeding(sampled(logits, window, region), region, click, boxes.area(box)) > 0
    return Mask.of_window(MaskWindow(cleaned(pixels), *region[:2]), image.size)


def corrected(image: EncodedImage, mask: Mask, box: Box | None, clicks: Sequence[Click]) -> Mask:
    """The mask after the last of these clicks, which adds or removes only the piece under it.

    Args:
        box: The object's box, unless it began with a click.
    """
    from PIL import Image

    points, last = np.array([click[:2] for click in clicks]), clicks[-1]
    if box is not None:
        box = boxes.extent(np.vstack([*boxes.corners(box), *(c[:2] for c in clicks if c[2])]))
    known = np.vstack([points, *boxes.corners(mask.box), *boxes.corners(box or mask.box)])
    window, pixels = window_for(boxes.extent(known, 1), image.size), np.asarray(mask)
    grid = window.input_size[0] // 4, window.input_size[1] // 4
    shares = (
        Image.fromarray(_cut(pixels, window.box)).convert("L").resize(grid, Image.Resampling.BOX)
    )
    earlier = EARLIER_LOGIT * (np.asarray(shares) / 127.5 - 1)
    logits = image.ask(window, box, clicks, earlier).logits[0]
    region = reach(_extent(logits, window, known), window)
    wanted = _heeding(sampled(logits, window, region), region, last, mask.area) > 0
    part = _cut(pixels, region)
    pieces = pieces_of((wanted == last[2]) & (part != last[2]))
    if number := pieces[_place(last, region)]:
        part[pieces == number] = last[2]
    return Mask.of(pixels)


def _cut(pixels: Array, region: Region) -> Array:
    left, top, width, height = region
    return pixels[top : top + height, left : left + width]


def _place(click: Click, region: Region) -> tuple[int, int]:
    """The row and column of a click within a region."""
    column, row = np.clip(np.subtract(click[:2], region[:2]), 0, np.subtract(region[2:], 1))
    return int(row), int(column)


def _extent(logits: Array, window: Window, points: Array) -> Box:
    """Of the positive logits and these points, in the image's pixels."""
    cell = np.divide(window.box[2:], logits.shape[::-1])
    centres = (np.argwhere(logits.T > 0) + 0.5) * cell + window.box[:2]
    return boxes.extent(np.vstack([centres, points]), max(cell.max(), 1))


def _heeding(logits: Array, region: Region, click: Click, area: float) -> Array:
    """Logits over a region, bent round a click so that they agree with it."""
    row, column = _place(click, region)
    sign, spread = 1 if click[2] else -1, max(2, CLICK_REACH * area**0.5)
    lacking = max(0, CLICK_LOGIT - sign * logits[row, column])
    down = np.exp(-0.5 * ((np.arange(region[3]) - row) / spread) ** 2)
    across = np.exp(-0.5 * ((np.arange(region[2]) - column) / spread) ** 2)
    return np.asarray(logits + np.outer(sign * lacking * down, across))

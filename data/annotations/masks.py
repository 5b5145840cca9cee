"""The boxes of run-length masks. No mask is drawn, so a large one takes no memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from partgraph.core.arrays import Array, Box


def coco_mask_box(mask: dict[str, Any]) -> Box:
    """Of COCO's runs, which go down the columns, as numbers or as text."""
    counts = mask["counts"]
    ends = np.cumsum(_unpacked(counts) if isinstance(counts, str) else counts, dtype=np.int64)
    y, x, height, width = _extent(ends[:-1:2], ends[1::2], int(mask["size"][0]))
    return x, y, width, height


def _unpacked(text: str) -> list[int]:
    """Five bits to a character, with a sixth for "more follow"; later runs are differences."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 0x1F) << shift, shift + 5
        if shift > 60:
            raise ValueError("the mask's counts are damaged")
        if not code & 0x20:
            value -= (1 << shift) if code & 0x10 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def brush_box(packed: Sequence[int], width: int) -> Box:
    """Of a Label Studio brush: runs of RGBA values along the rows, in a stream of bits."""
    bits, position = "".join(f"{byte:08b}" for byte in bytes(list(packed))), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError("the brush's mask is cut short")
        return int(bits[position - count : position], 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    painted, at = [], 0
    while at < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        for step in [length] if repeats else [1] * length:
            if take(value_bits):
                painted.append((at, at + step))
            at += step
    starts, ends = np.array(painted, np.int64).reshape(-1, 2).T // 4  # The pixels of their alphas.
    return _extent(starts, ends, width)


def _extent(starts: Array, ends: Array, line: int) -> Box:
    """The box of these runs of pixels, in lines of `line` pixels: x along them and y across."""
    if line < 1:
        raise ValueError("the mask has no size")
    filled = ends > starts
    if not filled.any():
        return 0.0, 0.0, 0.0, 0.0
    (top, left), (bottom, right) = (
        np.divmod(starts[filled], line),
        np.divmod(ends[filled] - 1, line),
    )
    low, high = (0, line - 1) if (top != bottom).any() else (left.min(), right.max())
    return float(low), float(top.min()), float(high - low + 1), float(bottom.max() - top.min() + 1)

"""Masks as other tools write them. None is drawn here, so a large one takes no memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from partgraph.core.arrays import Array, Box
from partgraph.core.mask import Mask, extent_of_runs


def read_segmentation(written: Any, size: tuple[int, int]) -> Mask | None:
    """COCO's `segmentation` on an image of this size; None if it holds no pixel or polygon.

    Raises:
        ValueError, KeyError, TypeError: If it is neither runs nor polygons.
    """
    if not written:
        return None
    if isinstance(written, dict):
        return _read_runs(written)
    pieces = [written] if isinstance(written[0], int | float) else written
    polygons = [np.array(piece, np.float64).ravel() for piece in pieces]
    if any(len(one) % 2 or not np.isfinite(one).all() for one in polygons):
        raise ValueError(f"segmentation must be numbers, 2 at a time, not {written!r:.60}")
    return polygon_mask([one.reshape(-1, 2) for one in polygons], size)


def polygon_mask(polygons: Sequence[Array], size: tuple[int, int] = (0, 0)) -> Mask | None:
    """The mask of (k, 2) polygons, if any has three corners. A `size` of 0 is not yet known."""
    whole = tuple(one for one in polygons if len(one) > 2)
    return Mask(size, polygons=whole) if whole else None


def _read_runs(written: dict[str, Any]) -> Mask | None:
    (height, width), counts = map(int, written["size"]), written["counts"]
    runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    if runs.ndim != 1 or (runs < 0).any() or runs.sum() > width * height:
        raise ValueError("the mask's counts do not add up to its size")
    if rest := width * height - int(runs.sum()):  # Some tools leave out the last run.
        runs = np.append(runs, [0, rest] if len(runs) % 2 else [rest])
    mask = Mask((width, height), runs, compressed=isinstance(counts, str))
    return mask if mask.area else None


def write_segmentation(mask: Mask | None) -> Any:
    """COCO's `segmentation`, in the form that the mask has."""
    if mask is None:
        return []
    if mask.runs is None:
        return [polygon.ravel().tolist() for polygon in mask.polygons]
    counts = mask.runs.tolist()
    size = [int(side) for side in mask.size[::-1]]
    return {"size": size, "counts": _packed(counts) if mask.compressed else counts}


def _packed(counts: list[int]) -> str:
    """Undo `_unpacked`."""
    codes = bytearray()
    for number, value in enumerate(counts):
        value, more = value - (counts[number - 2] if number > 2 else 0), True
        while more:
            code, value = value & 0x1F, value >> 5
            more = value != (-1 if code & 0x10 else 0)
            codes.append(48 + code + 0x20 * more)
    return codes.decode()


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
    return extent_of_runs(starts, ends, width)

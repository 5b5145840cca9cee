"""One object's pixels, in the forms that COCO has: runs or polygons."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from partgraph.core import boxes, outlines
from partgraph.core.arrays import Array, Box
from partgraph.core.outlines import MaskWindow


@dataclass(frozen=True)
class Mask:
    """It keeps the form that it was given in. `numpy.asarray` gives (height, width) booleans.

    Attributes:
        size: The image's width and height.
        runs: The lengths of the runs off and on the object, in turn, down each column.
        polygons: In place of runs, (k, 2) corners of each piece.
        compressed: Whether a COCO file has the runs as text, and not as numbers.
    """

    size: tuple[int, int]
    runs: Array | None = field(default=None, repr=False)
    polygons: tuple[Array, ...] = field(default=(), repr=False)
    compressed: bool = field(default=True, repr=False)

    @classmethod
    def of(cls, pixels: Array) -> "Mask":
        """From (height, width) values that are not 0 on the object."""
        return cls.of_window(MaskWindow(pixels != 0), (pixels.shape[1], pixels.shape[0]))

    @classmethod
    def of_window(cls, window: MaskWindow, size: tuple[int, int]) -> "Mask":
        """From the part of an image of this size that holds the object."""
        column, row = np.nonzero(np.diff(window.pixels.T, prepend=False, append=False))
        places = (column + window.left) * size[1] + row + window.top
        # A run that ends at the foot of one column goes on at the head of the next.
        changes, counts = np.unique(places, return_counts=True)
        ends = np.union1d(changes[counts == 1], size[0] * size[1])
        return cls(size, np.diff(ends, prepend=0))

    def window(self) -> MaskWindow:
        """The pixels within its extent, so that a small object in a large image costs little."""
        if self.runs is None:
            return outlines.fill(self.polygons, self.size)
        left, top, width, height = map(int, self.box)
        column = self.size[1]
        ends = np.clip(np.cumsum(self.runs) - left * column, 0, width * column)
        pixels = np.repeat(np.arange(len(ends)) % 2 == 1, np.diff(ends, prepend=0))
        return MaskWindow(pixels.reshape(width, column)[:, top : top + height].T.copy(), left, top)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        pixels = np.zeros(self.size[::-1], dtype or bool)
        self.window().paint(pixels, 1)
        return pixels

    def outline(self) -> list[Array]:
        """(k, 2) corners of each piece. A hole is joined to its piece by a line of no width."""
        return list(self.polygons) or outlines.trace(self.window())

    @property
    def is_box(self) -> bool:
        """Whether it is one upright rectangle, which many tools write for a box with no mask."""
        if len(self.polygons) != 1 or len(corners := np.unique(self.polygons[0], axis=0)) != 4:
            return False
        return all(len(np.unique(values)) == 2 for values in corners.T)

    @property
    def area(self) -> int:
        """The number of its pixels."""
        return int(self.window().pixels.sum() if self.runs is None else self.runs[1::2].sum())

    @property
    def box(self) -> Box:
        """Its extent; all zeros if it is empty."""
        if self.runs is None:
            return boxes.extent(np.vstack(self.polygons))
        ends = np.cumsum(self.runs)
        y, x, height, width = extent_of_runs(ends[:-1:2], ends[1::2], self.size[1])
        return x, y, width, height


def extent_of_runs(starts: Array, ends: Array, line: int) -> Box:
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

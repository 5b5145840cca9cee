"""Groups of rows in one array, such as each image's objects, with no Python object a group."""

from array import array
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partgraph.core.arrays import Array


@dataclass(frozen=True)
class Ragged:
    """`rows` holds the groups one after another, and `counts` their lengths."""

    rows: Array
    counts: Array

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, group: int) -> Array:
        return self.rows[self.starts[group] : self.starts[group] + self.counts[group]]

    @cached_property
    def starts(self) -> Array:
        """The first row of each group."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def groups(self) -> Array:
        """The group of each row."""
        return np.repeat(np.arange(len(self)), self.counts)

    def take(self, groups: Array) -> "Ragged":
        """These groups, in this order."""
        counts = self.counts[groups]
        shifts = self.starts[groups] - (np.cumsum(counts) - counts)
        return Ragged(self.rows[np.arange(counts.sum()) + np.repeat(shifts, counts)], counts)


class RaggedBuilder:
    """Takes one group at a time, as the bytes of its rows."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype, self._content, self._lengths = dtype, bytearray(), array("q")

    def append(self, rows: bytes) -> None:
        """Add a group."""
        self._content += rows
        self._lengths.append(len(rows))

    def build(self) -> Ragged:
        """All the groups. None can be added afterwards."""
        counts = np.array(self._lengths, np.int64) // self._dtype.itemsize
        return Ragged(np.frombuffer(self._content, self._dtype), counts)

"""Small values as plain bytes, and a list of such records that does not fill the memory."""

import json
import os
import struct
import tempfile
import threading
import weakref
from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import IO, Any

import numpy as np

from partgraph.data.store.trees import flatten, structure, unflatten

SPOOL_BYTES = 8 << 20
"""The most that a spool keeps in memory. A smaller result never touches the disk."""


def join_fields(fields: Sequence[bytes]) -> bytes:
    """One record: the number of its fields, where each starts and ends, and the fields."""
    bounds = accumulate(map(len, fields), initial=4 * (len(fields) + 2))
    return b"".join([struct.pack(f"<{len(fields) + 2}I", len(fields), *bounds), *fields])


def split_fields(record: bytes) -> list[bytes]:
    """Undo `join_fields`."""
    bounds = struct.unpack_from(f"<{int.from_bytes(record[:4], 'little') + 1}I", record, 4)
    return [record[start:end] for start, end in pairwise(bounds)]


def to_record(value: object) -> bytes:
    """Whatever the cache can hold, without an archive's fixed cost."""
    tree, arrays = flatten(value)
    types = {name: one.dtype.str for name, one in arrays.items()}
    text = json.dumps([tree, types], separators=(",", ":")).encode()
    return join_fields([text, *(one.tobytes() for one in arrays.values())])


def from_record(record: bytes, hint: Any) -> Any:
    """Undo `to_record`."""
    text, *contents = split_fields(record)
    tree, types = json.loads(text)
    pairs = zip(types.items(), contents, strict=True)
    arrays = {name: np.frombuffer(content, dtype) for (name, dtype), content in pairs}
    return structure(unflatten(tree, arrays), hint)


class Spool:
    """Records by number. Most lie in a temporary file, which has no name and ends with the spool.

    Once it is filled, any thread or forked process may read it.
    """

    def __init__(self, records: Iterable[bytes] = ()) -> None:
        self._bounds, self._written = array("q", [0]), 0
        self._latest = bytearray()
        self._file: IO[bytes] | None = None
        self._seeking = threading.Lock()
        for record in records:
            self.append(record)

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, ([self[number] for number in range(len(self))],)

    def append(self, record: bytes) -> None:
        """Add a record."""
        self._latest += record
        self._bounds.append(self._bounds[-1] + len(record))
        if len(self._latest) > SPOOL_BYTES:
            try:
                self._spill()
            except OSError as error:  # The file has no name to tell which disk is full.
                raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from error

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._written += self._file.write(self._latest)
        self._file.flush()
        self._latest = bytearray()

    def __getitem__(self, number: int) -> bytes:
        start, end = self._bounds[number], self._bounds[number + 1]
        if self._file is None or start >= self._written:
            return bytes(self._latest[start - self._written : end - self._written])
        if hasattr(os, "pread"):  # Forked processes share the file's position.
            return os.pread(self._file.fileno(), end - start, start)
        with self._seeking:
            self._file.seek(start)
            return self._file.read(end - start)

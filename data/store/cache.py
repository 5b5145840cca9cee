"""The cache: immutable files named by content keys, in a folder or behind a URL.

A file appears whole or not at all, and equal names mean equal content, so writers need no lock.
"""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partgraph.core.errors import PartgraphError
from partgraph.data.files import locations
from partgraph.data.store import archive

ARCHIVE = ".zarr.zip"
_OURS = re.compile(
    r"[a-z][a-z0-9_-]*(/[0-9a-f]{32}){1,2}\.(zarr\.zip|keys|needs)(\.[0-9a-f]{32}\.partial)?"
)


class Damaged(PartgraphError):
    """A cache file is missing or has changed. The run checks the cache, and goes on."""


@dataclass(frozen=True)
class Store:
    """The cache at `location`. Names are relative to it. Nothing is created until a write."""

    location: str

    def names(self, folder: str = "") -> dict[str, int]:
        """The size of each file below `folder` that is named as only this store names files."""
        prefix = f"{folder}/" if folder else ""
        with self._explained("listed"):
            found = locations.list_folder(f"{self.location}/{folder}".rstrip("/")).sizes
        named = {prefix + name: size for name, size in found.items()}
        return {name: size for name, size in named.items() if _OURS.fullmatch(name)}

    def has(self, name: str) -> bool:
        """Whether the file exists."""
        with self._explained("read"):
            return locations.is_file(f"{self.location}/{name}")

    def read(self, names: Sequence[str]) -> list[bytes]:
        """The content of each file, or no bytes for a missing one."""
        with self._explained("read"):
            if len(names) > 1 and locations.is_url(self.location):
                from concurrent.futures import ThreadPoolExecutor

                with ThreadPoolExecutor(16) as pool:
                    return list(pool.map(self._read, names))
            return [self._read(name) for name in names]

    def write(self, name: str, content: bytes) -> None:
        """Publish a file in one step."""
        with self._explained("written"):
            if locations.is_url(self.location):
                system, path = locations.filesystem(f"{self.location}/{name}")
                if "s3" not in system.protocol:  # There, this would create a mistyped bucket.
                    system.makedirs(path.rpartition("/")[0], exist_ok=True)
                system.pipe_file(path, content)
            else:
                write_atomically(Path(self.location, name), content)

    def remove(self, name: str) -> None:
        """Delete a file, if it is still there."""
        with self._explained("written"), contextlib.suppress(FileNotFoundError):
            if locations.is_url(self.location):
                system, path = locations.filesystem(f"{self.location}/{name}")
                system.rm_file(path)
            else:
                Path(self.location, name).unlink()

    def save(self, name: str, value: object) -> None:
        """Commit a value as a sealed Zarr archive."""
        self.write(name, archive.to_zip(value))

    def load(self, name: str, hint: Any) -> Any:
        """The value that `save` committed, or `Damaged`."""
        [content] = self.read([name])
        if not archive.is_intact(content):
            raise Damaged(f"{self.location}/{name} is missing or damaged.")
        return archive.from_zip(content, hint)

    def holds_none(self, name: str) -> bool:
        """Whether `load` would give None."""
        return self.read([name]) == [archive.to_zip(None)]

    def is_intact(self, name: str) -> bool:
        """Whether `load` would succeed."""
        return archive.is_intact(self.read([name])[0])

    def _read(self, name: str) -> bytes:
        try:
            return locations.read_bytes(f"{self.location}/{name}")
        except FileNotFoundError:
            return b""

    @contextlib.contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except PartgraphError:
            raise
        except Exception as error:  # Each remote file system has error types of its own.
            raise PartgraphError(
                f"The cache at {self.location} cannot be {verb}: {locations.cause(error)}. "
                "Finished work is kept; put this right, or choose another --cache, and run again."
            ) from error


def write_atomically(path: Path, content: bytes) -> None:
    """Write beside `path`, then rename. A failed write leaves nothing behind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)

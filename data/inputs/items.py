"""One image, frame or graph of an input, named by the digest of its content."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import xxhash

from partgraph.data.files import locations


@dataclass(frozen=True)
class File:
    """A file, and the digest that its bytes had when the input was scanned."""

    location: str
    digest: str

    @classmethod
    def of(cls, location: str) -> "File":
        """The file as it is now."""
        with locations.open_file(location) as opened:
            return cls(location, content_digest(iter(partial(opened.read, 1 << 22), b"")))


def content_digest(blocks: Iterable[bytes]) -> str:
    """What stands for these bytes in a key."""
    hasher = xxhash.xxh3_128()
    for block in blocks:
        hasher.update(block)
    return hasher.hexdigest()


@dataclass(frozen=True)
class Item:
    """One image, frame or graph.

    Attributes:
        digest: Of all that its graph depends on. Duplicates share it.
        file: None for an item in memory.
        data: A `Picture` or a `Graph` in memory, or the `Video` of a frame.
        companions: Its depth map or mask, by role.
    """

    name: str
    digest: str
    file: File | None = None
    data: Any = field(default=None, repr=False, compare=False)
    frame: int | None = None
    time: float | None = None
    companions: Mapping[str, File] = field(default_factory=dict)

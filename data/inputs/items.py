"""One image, frame or graph of an input, named by the digest of its content."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import xxhash

from partgraph.data.files import locations
from partgraph.data.inputs.images import CONTRAST_RULE, special_rules

_INSPECTED = 32 << 20
"""The bytes at the start of a file from which its rules are told."""


@dataclass(frozen=True, slots=True)
class File:
    """A file, and the digest that its bytes had when the input was scanned.

    Attributes:
        rules: Its `special_rules`, if it is an image.
    """

    location: str
    digest: str
    rules: tuple[str, ...] = ()

    @classmethod
    def of(cls, location: str) -> "File":
        """The file as it is now."""
        start = bytearray()

        def blocks(opened: IO[bytes]) -> Iterator[bytes]:
            while block := opened.read(1 << 22):
                start.extend(block[: _INSPECTED - len(start)])
                yield block

        with locations.open_file(location) as opened:
            digest = content_digest(blocks(opened))
        return cls(location, digest, special_rules(bytes(start), len(start) < _INSPECTED))

    def key(self, shown: bool = True) -> str:
        """A digest of its bytes and of how they are decoded.

        Args:
            shown: False for a mask or a depth map, whose values are not stretched.
        """
        rules = [rule for rule in self.rules if shown or rule != CONTRAST_RULE]
        return text_digest(" ".join([self.digest, *rules])) if rules else self.digest


def text_digest(text: str) -> str:
    """What stands for a text in a key."""
    return content_digest([text.encode()])


def content_digest(blocks: Iterable[bytes]) -> str:
    """What stands for these bytes in a key."""
    hasher = xxhash.xxh3_128()
    for block in blocks:
        hasher.update(block)
    return hasher.hexdigest()


@dataclass(frozen=True, slots=True)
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

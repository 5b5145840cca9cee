"""Reading the items of an input, wherever the work on them runs."""

import contextlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from partgraph.core.errors import PartgraphError, UnreadableFile
from partgraph.core.picture import Picture
from partgraph.data.files import locations
from partgraph.data.inputs import video
from partgraph.data.inputs.images import WORKING_SIDE, as_picture, decode_image, image_size
from partgraph.data.inputs.items import File, Item, content_digest


class Source:
    """One item, read only if and when it is asked for."""

    def __init__(self, item: Item, reel: "_Reel | None" = None) -> None:
        self.item = item
        self._reel = reel

    def content(self) -> bytes:
        """The bytes of its file."""
        if self.item.file is None:
            raise TypeError(f"{self.item.name} is in memory, and has no file.")
        return _read(self.item.file)

    def companion(self, role: str) -> tuple[bytes, str] | None:
        """The bytes and the location of its depth map or mask."""
        file = self.item.companions.get(role)
        return None if file is None else (_read(file), file.location)

    def size(self) -> tuple[int, int]:
        """Its width and height, without decoding its pixels."""
        if self.item.data is not None:
            return int(self.item.data.size[0]), int(self.item.data.size[1])
        return image_size(self.content(), self.item.name)

    def picture(self, max_side: int | None = WORKING_SIDE) -> Picture:
        """Its pixels."""
        if self.item.frame is not None:
            if self._reel is not None:
                return self._reel.picture(self.item, max_side)
            with contextlib.closing(_Reel([self.item])) as reel:
                return reel.picture(self.item, max_side)
        if self.item.file is None:
            return as_picture(self.item.data, max_side)
        return decode_image(self.content(), self.item.name, max_side)


def sources(items: Sequence[Item]) -> Iterator[Source]:
    """A source for each item. Frames that are asked for in rising order take one pass."""
    with contextlib.closing(_Reel(items)) as reel:
        yield from (Source(item, reel) for item in items)


def pictures(
    items: Iterable[Item], max_side: int | None, threads: int = 1
) -> Iterator[tuple[str, Picture]]:
    """The name and picture of each item that can be read, streamed; frames in rising order."""

    def read(source: Source) -> tuple[str, Picture] | None:
        with contextlib.suppress(UnreadableFile):
            return source.item.name, source.picture(max_side)
        return None

    ordered = sorted(items, key=lambda item: item.frame or 0)
    if any(item.frame is not None for item in ordered):
        yield from filter(None, map(read, sources(ordered)))
        return
    step = 4 * threads
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(ordered), step):
            yield from filter(None, pool.map(read, map(Source, ordered[start : start + step])))


def _read(file: File) -> bytes:
    try:
        content = locations.read_bytes(file.location)
    except OSError as error:
        raise PartgraphError(
            f"{file.location} cannot be read: {locations.cause(error)}."
        ) from error
    # Work on other bytes would be cached under the old digest, and stay wrong.
    if content_digest([content]) != file.digest:
        raise PartgraphError(f"{file.location} changed during the run. Run again.")
    return content


class _Reel:
    """An open pass over some frames of one video."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._numbers = sorted(item.frame for item in items if item.frame is not None)
        self._frames: Generator[tuple[int, Picture], None, None] | None = None
        self._last: tuple[int, Picture] | None = None
        self._max_side: int | None = None

    def picture(self, item: Item, max_side: int | None) -> Picture:
        wanted = item.frame or 0
        if (
            not self._frames
            or not self._last
            or wanted < self._last[0]
            or max_side != self._max_side
        ):
            self.close()
            self._frames, self._max_side = self._pass(item, max_side), max_side
        try:
            while self._last is None or self._last[0] < wanted:
                self._last = next(self._frames)
        except UnreadableFile:
            self.close()
            raise
        return self._last[1]

    def close(self) -> None:
        if self._frames is not None:
            self._frames.close()
        self._frames = self._last = None

    def _pass(self, item: Item, max_side: int | None) -> Generator[tuple[int, Picture], None, None]:
        assert item.file is not None
        numbers = [number for number in self._numbers if number >= (item.frame or 0)]
        with locations.open_file(item.file.location) as file:
            yield from video.read_frames(file, item.data, numbers, max_side)

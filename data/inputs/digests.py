"""The digests of many files, without reading again those that are known to be unchanged."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from partgraph.core.errors import UnreadableFile
from partgraph.data.files import locations
from partgraph.data.inputs.decoders import check_file_size
from partgraph.data.inputs.items import File, content_digest

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_FILES_A_JOB = 64


class Place(NamedTuple):
    """A file, with its size and its `Listing.stamps` entry if those are known."""

    location: str
    size: int = 0
    stamp: str | None = None

    def key(self) -> str:
        """A digest of the location and the stamp. A location may hold a password."""
        return content_digest([f"{self.location}\0{self.stamp}".encode(errors="surrogatepass")])


class DigestMemory:
    """Each entry is a file's digest and rules, a line each, under its `Place.key`."""

    def __init__(self, earlier: dict[str, str] | None = None) -> None:
        self._earlier, self._current, self._grown = earlier or {}, dict[str, str](), False

    def recall(self, place: Place) -> File | None:
        """The file, if it had this stamp when it was digested."""
        if not place.stamp:
            return None
        key = place.key()
        if not (entry := self._earlier.pop(key, None) or self._current.get(key)):
            return None
        self._current[key] = entry
        digest, *rules = entry.split("\n")
        return File(place.location, digest, tuple(rules))

    def keep(self, place: Place, file: File) -> None:
        """The stamp was taken before the file was read, so an edit between the two outdates it."""
        if place.stamp:
            self._current[place.key()], self._grown = "\n".join([file.digest, *file.rules]), True

    def take(self) -> dict[str, str] | None:
        """Forget all. Gives the entries that were asked for, unless those are the earlier ones."""
        entries = self._current if self._grown or self._earlier else None
        self._earlier, self._current, self._grown = {}, {}, False
        return entries


def digest_all(
    places: Mapping[str, Place], mapper: Mapper | None = None, memory: DigestMemory | None = None
) -> tuple[dict[str, File], dict[str, str]]:
    """Each file with its digest, or why it has none.

    Args:
        mapper: Runs the digesting; by default, threads do.
    """
    memory = memory or DigestMemory()
    known = {name: memory.recall(place) for name, place in places.items()}
    left = [place for name, place in places.items() if not known[name]]
    jobs = [left[start : start + _FILES_A_JOB] for start in range(0, len(left), _FILES_A_JOB)]
    read = (result for batch in (mapper or _on_threads)(_digest_batch, jobs) for result in batch)
    files, failures = {}, {}
    for name, place in places.items():
        result = known[name] or next(read)
        if isinstance(result, File):
            if not known[name]:
                memory.keep(place, result)
            files[name] = result
        else:
            failures[name] = result
    return files, failures


def _digest_batch(places: Sequence[Place]) -> list[File | str]:
    results: list[File | str] = []
    for location, size, _ in places:
        try:
            check_file_size(size, location)
            if os.path.exists(location) and not os.path.isfile(location):
                raise UnreadableFile(location, "this is a pipe, a device or a folder, not a file")
            results.append(File.of(location))
        except UnreadableFile as error:
            results.append(error.reason)
        except OSError as error:
            its_own = isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError)
            if locations.is_url(location) and not its_own:  # A lost connection stops the run.
                raise
            results.append(f"the file cannot be read ({locations.cause(error)})")
    return results


def _on_threads(function: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
    remote = bool(jobs) and locations.is_url(jobs[0][0].location)
    with ThreadPoolExecutor(16 if remote else 1) as pool:
        return list(pool.map(function, jobs))

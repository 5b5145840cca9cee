"""An output folder, in which we replace only what we wrote ourselves."""

import contextlib
import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import xxhash

from partgraph.core.errors import InputError
from partgraph.data.files import locations
from partgraph.data.store.cache import write_atomically

STATE = ".partgraph"
"""The folder in OUT that holds what we know about it."""


class Outputs:
    """The folder OUT.

    Attributes:
        set_aside: The new names of results that someone had edited, and that were kept.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(locations.absolute(folder))
        self.set_aside: list[Path] = []
        self._state = self.folder / STATE

    def recall(self, name: str) -> dict[str, Any]:
        """What `remember` stored, or nothing."""
        try:
            return dict(json.loads((self._state / f"{name}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def remember(self, name: str, facts: dict[str, Any]) -> None:
        """Keep `facts` with the folder."""
        write_atomically(self._state / f"{name}.json", json.dumps(facts).encode())

    def owned(self) -> dict[str, list[str]]:
        """The names that we wrote, each with the digests of what we may have left there."""
        return self.recall("owned")

    def unchanged(self, name: str) -> bool:
        """Whether `name` is there just as we wrote it."""
        path = self.folder / name
        return path.exists() and _fingerprint(path) in self.owned().get(name, [])

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse if writing these names would replace something foreign."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"The output {self.folder} is a file. Give a folder.")
        for name in names:
            if os.path.lexists(self.folder / name) and name not in self.owned():
                raise InputError(
                    f"{self.folder / name} was not written by partgraph, so it will not be "
                    "replaced. Move it, or choose another output folder."
                )

    @contextlib.contextmanager
    def lock(self, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Wait until no other run uses the folder. The system ends a turn when its process dies."""
        import filelock

        self._state.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._state / "turn", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            waiting()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder, whose files and folders move to OUT if the block succeeds."""
        self.check_free([])
        with self.lock():
            self.discard_leftovers()
            new = self._state / "staging" / "new"
            new.mkdir(parents=True)
            try:
                yield new
                self._publish(new)
            finally:
                self.discard_leftovers()

    def discard_leftovers(self) -> None:
        """Remove what a killed run was about to publish. Call it during a turn."""
        shutil.rmtree(self._state / "staging", ignore_errors=True)
        for partial in self._state.glob("*.partial"):
            partial.unlink()

    def _publish(self, new: Path) -> None:
        coming = {path.name: _fingerprint(path) for path in sorted(new.iterdir())}
        self.check_free(coming)
        owned = self.owned()
        # Both versions count as ours until all have moved, so that a kill strands neither.
        both = {name: [*owned.get(name, []), digest] for name, digest in coming.items()}
        self.remember("owned", owned | both)
        for name, digest in coming.items():
            target = self.folder / name
            present = _fingerprint(target) if target.exists() else None
            if present == digest:
                continue
            if present is not None and present not in both[name]:
                self.set_aside.append(target.rename(_unused_name(target)))
            elif target.is_dir():
                target.rename(new.with_name(f"old-{name}"))
            os.replace(new / name, target)
        self.remember("owned", owned | {name: [digest] for name, digest in coming.items()})


def _fingerprint(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    for name in locations.list_files(str(path)) if path.is_dir() else [""]:
        hasher.update(os.fsencode(name) + b"\0")
        with contextlib.suppress(FileNotFoundError), open(path / name, "rb") as file:
            while block := file.read(1 << 22):
                hasher.update(block)
    return hasher.hexdigest()


def _unused_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.edited-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))

"""An output folder, in which we replace only what we wrote ourselves, and all of a set together.

A set of files is written in a staging folder, and committed by one rename: that of its journal.
The old files then leave before any new one arrives, so OUT never holds some of each. If the
process dies in between, whichever command next uses the folder finishes the moves.
"""

import contextlib
import itertools
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xxhash

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.files import locations
from partgraph.data.store.cache import write_atomically
from partgraph.data.store.locks import locked

STATE = ".partgraph"
"""The folder in OUT that holds what we know about it."""

RUN = "run.json"
"""Of a set, it leaves first and arrives last, so other programs can wait for it."""

EXPORT_MARKER = ".partgraph-export"
"""A folder that holds a file of this name is not searched for input."""

_JOURNAL = "moving"


@dataclass
class Changes:
    """What is committed together with a set of new files.

    Attributes:
        removed: Results to delete. One that someone edited is set aside instead.
        retired: Results to set aside.
        notes: For `Outputs.remember`, by name.
    """

    removed: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)


class Outputs:
    """The folder OUT.

    Attributes:
        set_aside: The new names of results that someone had edited, and that were kept.
        retired: The new names of results that did not belong with the new ones.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(locations.absolute(folder))
        self.set_aside: list[Path] = []
        self.retired: list[Path] = []
        self._state = self.folder / STATE
        self._staging = self._state / "staging"

    def recall(self, name: str) -> dict[str, Any]:
        """What `remember` stored, or nothing."""
        try:
            return dict(json.loads((self._state / f"{name}.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def remember(self, name: str, facts: dict[str, Any]) -> None:
        """Keep `facts` with the folder."""
        write_atomically(self._state / f"{name}.json", json.dumps(facts).encode())

    def keep_summary(self, staged: Path, summary: bytes) -> None:
        """Keep what a later run wants to know of a file that is about to be committed.

        It is named by the file's digest, so a kill at any moment leaves the right one.
        """
        folder, new = self._state / "summaries" / staged.name, _fingerprint(staged)
        write_atomically(folder / new, summary)
        for path in list(folder.iterdir()):
            if path.name not in (new, *self.owned().get(staged.name, ())):
                path.unlink()

    def summary(self, name: str) -> bytes:
        """What `keep_summary` stored for the file that we last wrote as `name`, or nothing."""
        with contextlib.suppress(OSError, LookupError):
            return (self._state / "summaries" / name / self.owned()[name][-1]).read_bytes()
        return b""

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
    def lock(self, waiting: Callable[[], None] = lambda: None) -> Iterator[bool]:
        """Wait until no other run uses the folder. Gives False if its file system has no locks."""
        self._state.mkdir(parents=True, exist_ok=True)
        with locked(self._state / "turn", waiting) as held:
            yield held

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Within the block the results are one whole set, and stay so. It waits for no run.

        Keep the block short, and do not enter `lock` or `staging` from it unless `lock` is held
        already: a run that holds `lock` may be waiting for the block to end.
        """
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # It may be read-only, or no folder of ours.
                if self._state.is_dir():
                    stack.enter_context(locked(self._state / "moves"))
            try:
                self._finish()
            except OSError as error:
                raise PartgraphError(
                    f"The results in {self.folder} are half replaced, and cannot be completed: "
                    f"{locations.cause(error)}. Put this right, and run again."
                ) from error
            yield

    @contextlib.contextmanager
    def staging(self, changes: Changes | None = None) -> Iterator[Path]:
        """An empty folder, whose files and folders move to OUT if the block succeeds.

        Args:
            changes: The block may still add to them.
        """
        self.check_free([])
        with self.lock():
            self.discard_leftovers()
            new = self._staging / "new"
            new.mkdir(parents=True)
            try:
                yield new
                self._commit(new, changes or Changes())
            finally:
                self.discard_leftovers()

    def discard_leftovers(self) -> None:
        """Finish what a killed run had committed, and remove the rest. Call it under `lock`."""
        with self.reading():
            for partial in self._state.glob("*.partial"):
                partial.unlink()
        shutil.rmtree(self._staging, ignore_errors=True)

    def _commit(self, new: Path, changes: Changes) -> None:
        coming = {path.name: _fingerprint(path) for path in sorted(new.iterdir())}
        with self.reading():
            self.check_free(coming)
            # Both versions count as ours until all have moved.
            owned = self.owned()
            both = {name: [*owned.get(name, []), digest] for name, digest in coming.items()}
            self.remember("owned", owned | both)
            self.remember(_JOURNAL, {"coming": coming, "changes": vars(changes)})
            self._finish()

    def _finish(self) -> None:
        """Do what the journal says. It may be stopped anywhere, and called again."""
        if not (journal := self.recall(_JOURNAL)):
            return
        coming, changes = journal["coming"], Changes(**journal["changes"])
        new, owned = self._staging / "new", self.owned()
        waiting = [name for name in coming if os.path.lexists(new / name)]
        present = {
            name: _fingerprint(self.folder / name)
            for name in (*waiting, *changes.removed, *changes.retired)
            if (self.folder / name).exists()
        }
        arriving = [name for name in waiting if present.get(name) != coming[name]]
        leaving = [name for name in present if present[name] != coming.get(name)]
        for name in sorted(leaving, key=lambda name: name != RUN):
            path = self.folder / name
            if present[name] not in owned.get(name, []):
                self.set_aside.append(path.rename(_unused_name(path, "edited")))
            elif name in changes.retired:
                self.retired.append(path.rename(_unused_name(path, "earlier")))
            elif path.is_dir() or not leaving == arriving == [name]:  # A lone file needs no gap.
                self._staging.mkdir(exist_ok=True)
                path.rename(_unused_name(self._staging / name, "earlier"))
        for name in sorted(arriving, key=lambda name: name == RUN):
            os.replace(new / name, self.folder / name)
        self.remember("owned", owned | {name: [digest] for name, digest in coming.items()})
        for name, facts in changes.notes.items():
            self.remember(name, facts)
        (self._state / f"{_JOURNAL}.json").unlink()


def original_name(name: str) -> str:
    """What a result was called before it was set aside. Any other name is returned as it is."""
    return re.sub(r"\.(edited|earlier)-\d+(?=(\.\w+)?$)", "", name)


def _fingerprint(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    for name in locations.list_files(str(path)) if path.is_dir() else [""]:
        hasher.update(os.fsencode(name) + b"\0")
        with contextlib.suppress(FileNotFoundError), open(path / name, "rb") as file:
            while block := file.read(1 << 22):
                hasher.update(block)
    return hasher.hexdigest()


def _unused_name(path: Path, label: str) -> Path:
    names = (path.with_stem(f"{path.stem}.{label}-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))

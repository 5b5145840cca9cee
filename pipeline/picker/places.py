"""Where `pick` reads and writes, chosen so that it replaces nobody else's work."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from partgraph.core.errors import InputError
from partgraph.data.files import locations
from partgraph.pipeline.jobs.exporting import load_record
from partgraph.pipeline.picker.marks_file import is_ours, marked_input

DEFAULT_STEM, DEFAULT_OUT = "annotation", "out"


@dataclass(frozen=True)
class Places:
    """The files and folders of one `pick`.

    Attributes:
        file: Where the marks are saved.
        foreign: Another tool's annotations that were named as that file, and are only read.
        results: The run to start from, if there is one.
        out: Where Update writes.
        other_input: What that file's marks were drawn on, if not on this input.
    """

    file: Path
    foreign: Path | None
    results: Path | None
    out: Path
    other_input: str | None

    @classmethod
    def choose(cls, input: str, file: str | None, after: str | None, out: str | None) -> "Places":
        """From INPUT and the options `-o`, `--after` and `--out`."""
        target = None if out is None else _local(out)
        results = _local(after) if after is not None else target if _has_run(target) else None
        saved = _usual_file(input, results) if file is None else _named_file(file)
        foreign = _local(file) if file is not None and saved != _local(file) else None
        if target is None and results and load_record(results).get("command") != "detect":
            target = results
        if target is None:
            # The results of `detect` come of a model that these marks alone would not give again.
            usual = results.with_name(f"{results.name}-mined") if results else _local(DEFAULT_OUT)
            folders = _numbered(usual)
            target = next(one for one in folders if not _has_run(one) or _is_of(one, saved, input))
            results = target if _has_run(target) else results
        return cls(saved, foreign, results, target, _other(marked_input(saved), input))


def _other(recorded: str | None, input: str) -> str | None:
    """A recorded input, if it is another one. One that is gone is taken to have moved here."""
    if recorded is None or recorded == locations.without_password(locations.absolute(input)):
        return None
    if not os.path.exists(recorded):
        return recorded if locations.is_url(recorded) else None
    return None if os.path.exists(input) and os.path.samefile(recorded, input) else recorded


def _usual_file(input: str, results: Path | None) -> Path:
    """The run's own, or else the first of the usual names that holds nothing else."""
    used = _annotations(results) if results else []
    names = itertools.chain(filter(is_ours, used), _numbered(_local(DEFAULT_STEM), ".json"))
    return next(n for n in names if _is_writable(n) and not _other(marked_input(n), input))


def _named_file(file: str) -> Path:
    """That file or, if it is another tool's, one beside it."""
    path = _local(file)
    if not _is_writable(path):
        return next(filter(_is_writable, _numbered(path.parent / f"{path.stem}.picked", ".json")))
    if path.suffix.lower() != ".json":
        raise InputError(f"The annotation file must end in .json, and {file} does not.")
    return path


def _is_writable(file: Path) -> bool:
    return is_ours(file) or not file.exists()


def _is_of(results: Path, file: Path, input: str) -> bool:
    """Whether this run labelled this input from this file."""
    other = _other(load_record(results).get("input"), input)
    return not other and file in _annotations(results)


def _local(path: str) -> Path:
    if locations.is_url(path):
        raise InputError(f"{locations.without_password(path)} must be on this machine.")
    return Path(locations.absolute(path))


def _has_run(folder: Path | None) -> bool:
    return folder is not None and (folder / "run.json").exists()


def _annotations(results: Path) -> list[Path]:
    return [Path(one) for one in load_record(results).get("settings", {}).get("annotation", ())]


def _numbered(path: Path, suffix: str = "") -> Iterator[Path]:
    yield path.with_name(path.name + suffix)
    yield from (path.with_name(f"{path.name}-{n}{suffix}") for n in itertools.count(2))

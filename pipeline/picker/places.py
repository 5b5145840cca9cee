"""Where `pick` reads and writes, chosen so that it replaces nobody else's work."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from partgraph.core.errors import InputError
from partgraph.data.files import locations
from partgraph.pipeline.jobs.exporting import load_record
from partgraph.pipeline.picker.marks_file import is_ours

DEFAULT_FILE, DEFAULT_OUT = "annotation.json", "out"


@dataclass(frozen=True)
class Places:
    """The files and folders of one `pick`.

    Attributes:
        file: Where the marks are saved.
        foreign: Another tool's annotations that were named as that file, and are only read.
        results: The run to start from, if there is one.
        out: Where Update writes.
    """

    file: Path
    foreign: Path | None
    results: Path | None
    out: Path

    @classmethod
    def choose(cls, file: str | None, after: str | None, out: str | None) -> "Places":
        """From the options `-o`, `--after` and `--out`."""
        target = None if out is None else _local(out)
        results = _local(after) if after is not None else target if _has_run(target) else None
        used = _annotations(results) if results else []
        wanted = _local(file or str(next(filter(is_ours, used), DEFAULT_FILE)))
        saved, foreign = wanted, None
        if wanted.exists() and not is_ours(wanted):
            names = _numbered(wanted.with_name(f"{wanted.stem}.picked"), ".json")
            saved, foreign = next(one for one in names if is_ours(one) or not one.exists()), wanted
        elif wanted.suffix.lower() != ".json":
            raise InputError(f"The annotation file must end in .json, and {file} does not.")
        if target is None and results and load_record(results).get("command") != "detect":
            target = results
        if target is None:
            # The results of `detect` come of a model that these marks alone would not give again.
            usual = results.with_name(f"{results.name}-mined") if results else _local(DEFAULT_OUT)
            folders = _numbered(usual)
            target = next(one for one in folders if not _has_run(one) or saved in _annotations(one))
            results = target if _has_run(target) else results
        return cls(saved, foreign, results, target)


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

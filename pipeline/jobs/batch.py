"""`run`: many jobs from one TOML file."""

import contextlib
import difflib
import os
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.files import locations
from partgraph.data.files.text import read_file, read_toml
from partgraph.data.store.outputs import Outputs
from partgraph.pipeline.engine import record
from partgraph.pipeline.engine.job import Job
from partgraph.pipeline.engine.progress import choose
from partgraph.pipeline.engine.running import Outcome, execute
from partgraph.pipeline.jobs.kinds import KINDS, job_class


@dataclass(frozen=True)
class Entry:
    """How one job of a file ended: with an outcome, or with an error."""

    name: str
    outcome: Outcome | None
    error: str | None = None


def read_jobs(file: str | os.PathLike[str], **overrides: Any) -> dict[str, Job]:
    """The file's jobs by name, in the order in which they run. Any mistake refuses the whole file.

    Args:
        overrides: Shared settings that replace the file's.
    """
    path = locations.absolute(file)
    document = read_toml(read_file(path), path)
    base = "" if locations.is_url(path) else os.path.dirname(path)
    known = [*Job.model_fields, *KINDS]
    for key in document.keys() - known:
        close = difflib.get_close_matches(key, known, 1)
        advice = f"did you mean '{close[0]}'?" if close else f"use {', '.join(known)}."
        raise InputError(f"{path} has the unknown key '{key}'; {advice}")
    shared = {key: value for key, value in document.items() if key not in KINDS}
    given = Job.of(**overrides).model_dump(
        include={k for k in overrides if overrides[k] is not None}
    )
    root = shared.pop("output", "out")
    jobs: dict[str, Job] = {}
    for kind in KINDS:
        tables = document.get(kind, [])
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
            if not isinstance(table, dict):
                raise InputError(f"{path}: write each {kind} job as a table, under [[{kind}]].")
            name = str(table.pop("name", None) or table.get("output") or "")
            try:
                if not name:
                    raise InputError("give it a name, which also names its output folder.")
                settings = {"output": f"{root}/{name}"} | shared | table | given
                job = job_class(kind).parse(settings, base)
                if name in jobs or job.output in [other.output for other in jobs.values()]:
                    raise InputError("an earlier job has the same name or output.")
            except InputError as error:
                raise InputError(f"{path}, {kind} job {name or number}: {error}") from None
            jobs[name] = job
    if not jobs:
        raise InputError(f"{path} has no jobs. Add a table such as [[mine]] or [[index]].")
    return jobs


def each(file: str | os.PathLike[str], progress: bool, **overrides: Any) -> Iterator[Entry]:
    """Run the jobs one after another, each on all the workers."""
    for name, job in read_jobs(file, **overrides).items():
        shown = choose(progress)
        shown.say(f"{job.kind} {name}")
        try:
            entry = Entry(name, execute(job, shown, load=False))
        except Exception as error:  # Even a bug must not cost the night's other jobs.
            expected = isinstance(error, PartgraphError)
            entry = Entry(name, None, str(error) if expected else repr(error))
            for line in [] if expected else traceback.format_exc().splitlines():
                shown.say(line)
            with contextlib.suppress(OSError):
                record.note_job(job, Outputs(job.output or ""), entry.error)
        yield entry


def run(file: str | os.PathLike[str], *, progress: bool = False, **overrides: Any) -> list[Entry]:
    """Run every job in a TOML file. A job that fails has an `error`, and the others go on.

    Args:
        overrides: `cache`, `workers` or `scheduler`, in place of the file's.
    """
    return list(each(file, progress, **overrides))

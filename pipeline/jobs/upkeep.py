"""`status` and `clean`: what an output folder's job would do now, and what its cache can lose."""

import json
import os
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.files import locations
from partgraph.data.store.cache import Store
from partgraph.data.store.outputs import STATE, Outputs
from partgraph.pipeline.engine import record
from partgraph.pipeline.engine.artifacts import PerItem, Publish
from partgraph.pipeline.engine.flow import Run, Task
from partgraph.pipeline.engine.running import CHECKED_AT_ONCE, damaged_files
from partgraph.pipeline.engine.settings import IN_MEMORY
from partgraph.pipeline.jobs.kinds import KINDS, job_class


@dataclass(frozen=True)
class StageStatus:
    """One stage: how many of its images or tasks are done and to do, and why any are to do.

    Attributes:
        skipped: The images that it could not read. Every run tries them again.
    """

    stage: str
    done: int
    to_do: int
    reason: str
    skipped: int = 0


@dataclass(frozen=True)
class JobStatus:
    """One output folder.

    Attributes:
        error: What stopped its last run.
        obstacle: Why its job cannot be planned now. There are then no stages.
    """

    output: Path
    kind: str
    stages: tuple[StageStatus, ...]
    error: str | None = None
    obstacle: str | None = None

    @property
    def up_to_date(self) -> bool:
        """Whether running the job again would compute nothing."""
        return self.obstacle is None and not any(stage.to_do for stage in self.stages)


@dataclass(frozen=True)
class Status:
    """Each job in or below a folder."""

    jobs: tuple[JobStatus, ...]

    def lines(self) -> Iterator[str]:
        """As the command prints it."""
        for job in self.jobs:
            state = "up to date" if job.up_to_date else "failed" if job.error else "would rerun"
            unknown = job.obstacle and not job.error
            yield f"{job.output} ({job.kind}): {'unknown' if unknown else state}"
            if job.error and not job.up_to_date:
                yield f"  The last run failed: {job.error}"
            if job.obstacle and job.obstacle != job.error:
                yield f"  {job.obstacle}"
            for one in job.stages:
                rest = f", {one.to_do:,} to do: {one.reason}" if one.to_do else ""
                skipped = f", {one.skipped:,} skipped" if one.skipped else ""
                yield f"  {one.stage:<11}{one.done:>8,} done{skipped}{rest}"


@dataclass(frozen=True)
class Freed:
    """What `clean` removed, and the bytes that it left."""

    files: int
    bytes: int
    kept_bytes: int


def status(folder: str | os.PathLike[str]) -> Status:
    """What is done in an output folder, or in those below it, and what would rerun."""
    return Status(tuple(_job_status(outputs) for outputs in _outputs_in(folder)))


def clean(folder: str | os.PathLike[str], *, dry_run: bool = False) -> Freed:
    """Remove the cache files that no result needs, in this folder or any that shares its cache."""
    removed: dict[tuple[Store, str], int] = {}
    kept: dict[tuple[Store, str], int] = {}
    for outputs in _outputs_in(folder):
        store = Store(outputs.recall("job")["settings"].get("cache") or f"{outputs.folder}/cache")
        with outputs.lock():
            sizes = store.names()  # Listed first: a run claims its files before it writes them.
            needed = _claimed(store, outputs)
            for name, size in sizes.items():
                if name in needed or name.rpartition("/")[0] in needed or _target(name) in needed:
                    kept[store, name] = size
                else:
                    removed[store, name] = size
                    if not dry_run:
                        store.remove(name)
            if not dry_run:
                outputs.discard_leftovers()
    return Freed(len(removed), sum(removed.values()), sum(kept.values()))


def _target(name: str) -> str:
    """What a half-written file was to become, marked so that only others' claims cover it."""
    return f"writing {name.rsplit('.', 2)[0]}" if name.endswith(".partial") else name


def _claimed(store: Store, outputs: Outputs) -> set[str]:
    needed = set(outputs.recall("claim").get("needs", ()))
    names = [name for name in store.names("results") if name.endswith(record.NEEDS)]
    for name, content in zip(names, store.read(names), strict=True):
        try:
            claim = json.loads(content)
            here, output, needs = (
                claim["host"] == socket.gethostname(),
                claim["output"],
                claim["needs"],
            )
        except (ValueError, KeyError, TypeError):
            continue
        if here and output == str(outputs.folder):
            needed |= {name, *needs}
        elif not here or os.path.isdir(f"{output}/{STATE}"):
            needed |= {name, *needs, *(f"writing {need}" for need in needs)}
    return needed


def _outputs_in(folder: str | os.PathLike[str]) -> list[Outputs]:
    root = Path(locations.absolute(folder))
    if root.suffix == ".toml" and root.is_file():
        from partgraph.pipeline.jobs.batch import read_jobs

        places = [Path(job.output or "") for job in read_jobs(root).values()]
    else:
        places = [root, *sorted(path.parent for path in root.glob(f"*/{STATE}"))]
    found = [one for one in map(Outputs, places) if one.recall("job").get("kind") in KINDS]
    if not found:
        raise InputError(f"{root} is not the output folder of a partgraph run.")
    return found


def _job_status(outputs: Outputs) -> JobStatus:
    noted = outputs.recall("job")
    known = outputs.folder, noted["kind"]
    if IN_MEMORY in noted["settings"].values():
        obstacle = "It ran on objects in memory, which cannot be compared."
        return JobStatus(*known, (), noted["error"], obstacle)
    try:
        job = job_class(noted["kind"]).parse(noted["settings"] | {"output": outputs.folder})
        run = Run(job)
        job.plan(run)
        damaged = (
            set()
            if locations.is_url(run.store.location)
            else set(damaged_files(run, CHECKED_AT_ONCE))
        )
        run.survey()
        stages = _stages(run, outputs.recall("ingredients"), damaged)
    except PartgraphError as error:
        return JobStatus(*known, (), noted["error"], str(error))
    return JobStatus(*known, stages, noted["error"])


def _stages(run: Run, before: dict[str, Any], damaged: set[str]) -> tuple[StageStatus, ...]:
    stages: dict[str, StageStatus] = {}
    for task in (one for one in run.tasks if one.counted):
        if task.files() & damaged:
            done, to_do, reason = 0, 1, "a cache file is damaged"
        elif isinstance(task, PerItem):
            done, to_do, reason = task.units(), len(task.missing()), _reason(task, before)
        elif task.stored():
            done, to_do, reason = task.units(), 0, ""
        else:
            done, to_do, reason = 0, 1, _reason(task, before)
        so_far = stages.get(task.stage, StageStatus(task.stage, 0, 0, ""))
        reason = so_far.reason or (reason if to_do else "")
        skipped = so_far.skipped + len(task.failures())
        stages[task.stage] = StageStatus(
            task.stage, so_far.done + done, so_far.to_do + to_do, reason, skipped
        )
    return tuple(stages.values())


def _reason(task: Task, before: dict[str, Any]) -> str:
    earlier = before.get(task.task_id)
    if earlier is None:
        return "not run yet" if before else "the first run did not finish"
    now = task.ingredients
    changed = [name for name in now | earlier if earlier.get(name) != now.get(name)]
    if changed:
        return f"the {' and the '.join(changed)} changed"
    missing = "a result" if isinstance(task, Publish) else "a cache file"
    return f"{missing} is missing or has changed"

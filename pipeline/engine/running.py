"""Executing a job: connect, plan, take the output folder's turn, let Luigi run, and record."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import luigi.scheduler
import luigi.worker

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.files import locations
from partgraph.data.store.cache import ARCHIVE, Damaged
from partgraph.data.store.outputs import RUN, Outputs
from partgraph.pipeline.engine import record
from partgraph.pipeline.engine.artifacts import Publish
from partgraph.pipeline.engine.flow import Outdated, Run
from partgraph.pipeline.engine.job import Job
from partgraph.pipeline.engine.progress import Progress, choose
from partgraph.pipeline.engine.workers import Threads, compilation_notice, serial_libraries

ATTEMPTS = 3
"""One to find damage in the cache, one to repair it, and one to spare."""

CHECKED_AT_ONCE = 256 << 20
"""A local cache of up to this many bytes is verified before a run; any other, as it is read."""


@dataclass(frozen=True)
class Outcome:
    """What a job did.

    Attributes:
        result: The verb's typed result, if it was asked for.
        stages: As in run.json.
        skipped: As in run.json.
        summary: What was found, in a few lines.
        files: What it left in OUT.
    """

    result: Any
    stages: dict[str, dict[str, Any]]
    skipped: list[dict[str, str]]
    summary: list[str]
    files: list[Path]


def execute(
    job: Job,
    progress: bool | Progress = False,
    load: bool = True,
    draft: Callable[..., None] | None = None,
) -> Outcome:
    """Bring a job's results up to date, computing only what the cache lacks."""
    run = Run(job, choose(progress), retries=True)
    run.draft = draft
    try:
        with _resources(run):
            final = job.plan(run)
            with _locked(run, final):
                final = _build_planned(job, run, final, load)
                summary, files = final.summary, []
                if run.outputs:
                    record.note_end(run, run.outputs)
                    summary = summary + _moved(run.outputs)
                    files = [run.outputs.folder / name for name in (*final.names, RUN)]
                result = final.result if load else None
                return Outcome(result, run.stages(), run.skipped(), summary, files)
    except OSError as error:
        place = error.filename or job.output or run.store.location
        raise PartgraphError(
            f"{place}: {locations.cause(error)}. Finished work is kept; fix this and run again."
        ) from error
    except MemoryError as error:
        raise PartgraphError(
            "Memory ran out. Finished work is kept; run again, if need be with fewer --workers."
        ) from error


def _moved(outputs: Outputs) -> list[str]:
    edited = [f"Your edited file is now {path}." for path in outputs.set_aside]
    return edited + [f"An earlier run's result is now {path}." for path in outputs.retired]


def damaged_files(run: Run, most_bytes: float = float("inf")) -> list[str]:
    """The run's cache files that have changed, unless checking would read over `most_bytes`."""
    sizes = run.store.names()
    wanted = {name for task in run.tasks for name in task.files()}
    names = sorted(name for name in wanted if name in sizes and name.endswith(ARCHIVE))
    if sum(sizes[name] for name in names) > most_bytes:
        return []
    spread = map if isinstance(run.workers, Threads) else run.workers.map
    intact = spread(run.store.is_intact, names)
    return [name for name, whole in zip(names, intact, strict=True) if not whole]


@contextlib.contextmanager
def _resources(run: Run) -> Iterator[None]:
    job, wait = run.job, True
    try:
        if job.scheduler and not (job.cache or job.output):
            raise InputError(
                "With a scheduler, give a cache or an output that its workers can see."
            )
        if job.scheduler:
            from partgraph.pipeline.engine.cluster import Cluster

            run.workers = Cluster(job.scheduler, job.wait, run.store, run.progress)
        yield
    except KeyboardInterrupt:
        wait = False
        raise
    finally:
        run.workers.close(wait)
        run.progress.close()
        if not (job.cache or job.output):
            system, path = locations.filesystem(run.store.location)
            with contextlib.suppress(FileNotFoundError):
                system.rm(path, recursive=True)


@contextlib.contextmanager
def _locked(run: Run, final: Publish[Any]) -> Iterator[None]:
    outputs = run.outputs
    if outputs is None:
        yield
        return
    outputs.check_free([*final.names, RUN])
    waiting = f"Waiting for another run on {outputs.folder}."
    with outputs.lock(lambda: run.progress.say(waiting)) as held:
        if not held:
            run.progress.say(f"{outputs.folder} cannot be locked, so start no other run on it.")
        record.note_start(run, outputs)
        try:
            yield
        except Exception as error:
            with contextlib.suppress(OSError):
                record.note_job(run.job, outputs, str(error))
            raise


def _build_planned(job: Job, run: Run, final: Publish[Any], load: bool) -> Publish[Any]:
    """Build, and plan again whenever it turns out that other items can be read."""
    while True:
        try:
            _build(run, final, load)
            return final
        except Outdated:
            final = run.plan_again(job.plan)
            if run.outputs:
                record.note_start(run, run.outputs)


def _build(run: Run, final: Publish[Any], load: bool) -> None:
    local = not locations.is_url(run.store.location)
    damaged = damaged_files(run, CHECKED_AT_ONCE) if local else []
    for attempts_left in reversed(range(ATTEMPTS)):
        for name in damaged:
            run.progress.say(f"{run.store.location}/{name} is damaged, and will be computed again.")
            run.store.remove(name)
        run.survey()
        try:
            if not final.done:
                _run_luigi(run, final)
            if load:
                _ = final.result
            return
        except Damaged:
            if not attempts_left:
                raise
            damaged = damaged_files(run)


def _run_luigi(run: Run, final: Publish[Any]) -> None:
    """Drive a worker directly, since `luigi.build` would set up logging and a signal handler."""
    run.error = None
    worker = luigi.worker.Worker(
        luigi.scheduler.Scheduler(record_task_history=False, resources={}),
        no_install_shutdown_handler=True,
        check_unfulfilled_deps=False,
        check_complete_on_run=False,
        cache_task_completion=False,
        force_multiprocessing=False,
        keep_alive=False,
        task_limit=None,
        timeout=0,
    )
    with contextlib.ExitStack() as stack:
        if not all(task.done for task in final.needs):
            stack.enter_context(serial_libraries())
            stack.enter_context(compilation_notice(run.progress))
        with worker:
            worker.add(final)
            worker.run()
    if run.error is not None:
        raise run.error
    if not final.done:
        raise PartgraphError("Luigi stopped before the job was done; see its log.")

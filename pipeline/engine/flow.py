"""A run, and the Luigi task that each box of its flow is.

A task's key is the digest of what it `uses`: upstream tasks, the settings that it reads, and its
version. Luigi notices no changed input, but a changed input makes a new key, and so a new task.
"""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import luigi
from luigi.task_register import Register

from partgraph.data.inputs.digests import DigestMemory
from partgraph.data.inputs.listing import Inputs, scan
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import Store
from partgraph.data.store.outputs import Outputs
from partgraph.pipeline.engine.progress import Progress
from partgraph.pipeline.engine.settings import Settings
from partgraph.pipeline.engine.versions import versions
from partgraph.pipeline.engine.workers import Threads
from partgraph.stages.batches import Workers

Planned = TypeVar("Planned")

_UNREADABLE = "skipped files"


class Outdated(Exception):
    """Other items can be read than when the run was planned, so its keys must be made again."""


class Run:
    """One execution of a job.

    Attributes:
        tasks: All that the job planned, each after those it needs.
        facts: More entries for run.json, which a job's `write` may add.
        report: Makes report.html, once the other results are safe. A job's `write` may set it.
        draft: Shows labels while the run goes on, for a caller that waits. `mine` may call it.
        retries: Whether items that earlier runs could not read are tried again.
        tried: The items that this run has tried, by the place of their task.
        digests: Of the input files. Another version may tell other rules from the same bytes.
        error: What stopped the run. It is kept from Luigi, which would only log it.
    """

    def __init__(
        self, job: Settings, progress: Progress | None = None, retries: bool = False
    ) -> None:
        self.job = job
        self.progress = progress or Progress()
        self.outputs = Outputs(job.output) if job.output else None
        default = f"{job.output}/cache" if job.output else f"memory://partgraph-{uuid.uuid4().hex}"
        self.store = Store(job.cache or default)
        self.workers: Workers = Threads(job.workers, self.progress)
        self.tasks: list[Task] = []
        self.error: Exception | None = None
        self.scans: list[Inputs] = []
        self.facts: dict[str, Any] = {}
        self.report: Callable[[], bytes] | None = None
        self.draft: Callable[..., None] | None = None
        self.retries = retries
        self.tried: dict[str, set[str]] = {}
        self._scanned: list[Inputs] = []
        noted = self.outputs.recall("digests") if self.outputs else {}
        self.digests = DigestMemory(noted.get(versions()["partgraph"]))

    def scan(
        self,
        source: Any,
        kinds: Sequence[str] = ("image",),
        exclude: Iterable[Any] = (),
    ) -> Inputs:
        """List an input, leaving out this run's own output and cache, and the `exclude` folders."""
        folders = [self.job.output, self.store.location, *exclude]
        mapper = None if isinstance(self.workers, Threads) else self.workers.map
        if len(self.scans) == len(self._scanned):
            excluded = [one for one in folders if isinstance(one, str)]
            self._scanned.append(scan(source, excluded, kinds, mapper, self.digests))
        self.scans.append(self._scanned[len(self.scans)])
        return self.scans[-1]

    def plan_again(self, plan: Callable[["Run"], Planned]) -> Planned:
        """Plan anew on the same scans, keeping the counts and times of the work so far."""
        earlier = {task.task_id: task for task in self.tasks}
        self.tasks, self.scans = [], []
        planned = plan(self)
        for task in self.tasks:
            if (same := earlier.get(task.task_id)) and same.key == task.key:
                task.computed, task.seconds = same.computed, same.seconds
        return planned

    def survey(self) -> None:
        """Look at the cache, and decide which tasks are complete."""
        for task in self.tasks:
            task.forget()
            ready = all(need.done for need in task.needs) and not task.outdated()
            task.done = ready and task.stored()

    def stages(self) -> dict[str, dict[str, Any]]:
        """run.json's counts and times, for the stages that have ended."""
        stages: dict[str, dict[str, Any]] = {}
        for task in self.tasks:
            if task.done:
                counts = stages.setdefault(task.stage, {"computed": 0, "reused": 0, "seconds": 0.0})
                computed = min(task.computed, task.units())
                counts["computed"] += computed
                counts["reused"] += task.units() - computed
                counts["seconds"] = round(counts["seconds"] + task.seconds, 3)
        return stages

    def skipped(self) -> list[dict[str, str]]:
        """run.json's list of the files that could not be used."""
        found = {entry for inputs in self.scans for entry in inputs.left_out.items()}
        for task in self.tasks:
            if task.done:
                found |= task.failures().items()
        return [{"file": file, "reason": reason} for file, reason in sorted(found)]


class Fresh(Register):
    """Luigi keeps one instance of each task for ever, which would outlive changes to its input."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        return type.__call__(cls, *arguments, **keywords)


class Task(luigi.Task, metaclass=Fresh):
    """One box of the flow.

    Attributes:
        place: The file or folder in the cache that it writes.
        ingredients: The digest of each thing that it uses, from which `status` tells what changed.
        upstream: The tasks with a value an item that it depends on, however indirectly.
        counted: False for one that only prepares another's work. `status` leaves it out.
    """

    task_namespace = "partgraph"
    place = ""
    per_item = False
    counted = True

    def __init__(
        self, run: Run, stage: str, uses: Mapping[str, Any], after: Iterable["Task"] = ()
    ) -> None:
        super().__init__()
        self.owner, self.stage = run, stage
        self.needs = [*(used for used in uses.values() if isinstance(used, Task)), *after]
        self.ingredients = {
            name: used.key if isinstance(used, Task) else digest(used)
            for name, used in sorted(uses.items())
        }
        self.upstream: set[Task] = {need for need in self.needs if need.per_item}
        self.upstream.update(*(need.upstream for need in self.needs))
        # A file may be unreadable only for now. What is made without it must not outlive that.
        if unreadable := self._unreadable():
            self.ingredients[_UNREADABLE] = unreadable
        self.key: str = digest(stage, self.ingredients)
        self.task_id = f"{stage} {1 + sum(task.stage == stage for task in run.tasks)}"
        self.done, self.computed, self.seconds = False, 0, 0.0
        run.tasks.append(self)

    def __hash__(self) -> int:
        return id(self)

    def requires(self) -> list["Task"]:
        return self.needs

    def complete(self) -> bool:
        return self.done

    def run(self) -> None:
        if self.owner.error is not None:
            return
        started = time.perf_counter()
        try:
            if self.outdated():
                raise Outdated
            if not self.stored():
                self.compute()
            self.done = True
        except Exception as error:
            self.owner.error = error
        self.seconds += time.perf_counter() - started

    def outdated(self) -> bool:
        """Whether its key was made for other unreadable items than there are now."""
        return self._unreadable() != self.ingredients.get(_UNREADABLE)

    def _unreadable(self) -> str | None:
        upstream = () if self.per_item else self.upstream
        failed = sorted({key for task in upstream for key in task.failed()})
        return digest(failed) if failed else None

    def stored(self) -> bool:
        """Whether the artifact is there."""
        raise NotImplementedError

    def compute(self) -> None:
        """Make and commit the artifact."""
        raise NotImplementedError

    def files(self) -> set[str]:
        """The artifact's files in the cache."""
        return set()

    def units(self) -> int:
        """What the task counts for in run.json."""
        return 1

    def failed(self) -> Iterable[str]:
        """The digests of the items that have no value."""
        return ()

    def failures(self) -> dict[str, str]:
        """Why some of its items have no value, by name."""
        return {}

    def forget(self) -> None:
        """Drop what is remembered about the cache."""

"""The three kinds of task that every job is wired from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from partgraph.core.errors import InputError, PartgraphError, UnreadableFile
from partgraph.data.files.locations import cause
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.listing import Inputs
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import ARCHIVE, Damaged
from partgraph.data.store.outputs import Changes, Outputs
from partgraph.data.store.packs import PackFinder, Packs
from partgraph.pipeline.engine import record
from partgraph.pipeline.engine.flow import Run, Task
from partgraph.pipeline.engine.versions import versions
from partgraph.stages.batches import Ref, fill_packs

Value = TypeVar("Value")

REPORT = "report.html"


class Compute(Task, Generic[Value]):
    """Commits the value of `function()`, which runs in this process and may use the workers."""

    def __init__(
        self,
        run: Run,
        stage: str,
        hint: Any,
        function: Callable[[], Value],
        uses: Mapping[str, Any],
        after: Iterable[Task] = (),
    ) -> None:
        super().__init__(run, stage, uses, after)
        self.function = function
        self.place = f"{stage}/{self.key}{ARCHIVE}"
        self.ref: Ref[Value] = Ref(run.store, self.place, hint)

    @property
    def value(self) -> Value:
        """Always as read back from the cache, so that a resumed run sees the very same numbers."""
        return self.ref()

    def stored(self) -> bool:
        return self.owner.store.has(self.place)

    def compute(self) -> None:
        self.owner.store.save(self.place, self.function())
        self.computed = 1

    def files(self) -> set[str]:
        return {self.place}


class PerItem(Task, Generic[Value]):
    """Commits `function(source)` for each distinct item that no earlier run has done.

    With `over`, the function also gets the item's value from each of those tasks.
    """

    per_item = True

    def __init__(
        self,
        run: Run,
        stage: str,
        hint: Any,
        inputs: Inputs,
        function: Callable[..., Value],
        uses: Mapping[str, Any],
        over: "Sequence[PerItem[Any]]" = (),
        after: Iterable[Task] = (),
    ) -> None:
        uses = {**uses, "extraction": [task.recipe for task in over]} if over else uses
        super().__init__(run, stage, uses, [*after, *over])
        self.hint, self.inputs, self.function, self.over = hint, inputs, function, over
        self.recipe: str = self.key
        """The key of the function alone, which names the folder of its packs."""
        self.ingredients["inputs"] = inputs.content_digest
        self.key = digest(stage, self.ingredients)
        self.place = f"{stage}/{self.recipe}"
        self._finder = PackFinder(run.store, self.place, hint, inputs.digests)
        self._packs: Packs[Value] | None = None

    def packs(self) -> Packs[Value]:
        """Where the values are."""
        if self._packs is None:
            self._packs = self._finder.find()
        return self._packs

    def values(self) -> dict[str, Value]:
        """The value of each readable item, by name."""
        found = dict(self.packs().items())
        return {item.name: found[item.digest] for item in self.inputs.items if item.digest in found}

    def failed(self) -> Iterable[str]:
        return self.packs().failures

    def failures(self) -> dict[str, str]:
        """Why some items have no value, by name."""
        reasons = self.packs().failures
        items = self.inputs.items if reasons else ()
        return {i.name: reasons[i.digest] for i in items if i.digest in reasons}

    def check_readable(self, item: Item) -> None:
        """Refuse an item that the job cannot do without."""
        if item.digest not in self.packs():
            raise UnreadableFile(item.name, self.packs().failures[item.digest])

    def missing(self) -> list[Item]:
        """The items that are still to do. A failure may pass, so it holds for one run only."""
        run, packs = self.owner, self.packs()
        left = set[str]()
        if len(packs.where) < len(self.inputs.digests):
            left.update(self.inputs.digests.difference(packs.where))
        if run.retries:
            left.update(packs.failures.keys() - run.tried.get(self.place, ()))
        return [self.inputs.with_digest(key) for key in sorted(left - self._lacking())]

    def _lacking(self) -> set[str]:
        """The items for which one of the function's arguments has failed, however indirectly."""
        return {key for task in self.over for key in (*task.failed(), *task._lacking())}

    def stored(self) -> bool:
        return not self.missing()

    def compute(self) -> None:
        run, missing = self.owner, self.missing()
        over = [task.packs() for task in self.over]
        fill_packs(run.workers, run.store, self.place, self.function, missing, over, self.stage)
        run.tried.setdefault(self.place, set()).update(item.digest for item in missing)
        self.forget()
        self.computed += sum(item.digest in self.packs() for item in missing)
        if self.missing():
            raise Damaged(
                f"Packs vanished from {run.store.location}/{self.place} as they were written."
            )
        # Mining takes an image that has a graph to have its proposals too.
        for earlier in (task for task in self.needs if task.per_item and task not in self.over):
            for name in self.failures().keys() - earlier.failures().keys():
                raise PartgraphError(
                    f"{name} was read once, and then not: {self.failures()[name]}. "
                    "Finished work is kept; run again, if need be with fewer --workers."
                )

    def files(self) -> set[str]:
        return self.packs().files()

    def units(self) -> int:
        """Readable images. A duplicate counts as reused."""
        packs = self.packs()
        if packs.count == len(self.inputs.digests):
            return len(self.inputs.items)
        return sum(item.digest in packs for item in self.inputs.items)

    def forget(self) -> None:
        self._packs = None


class Publish(Task, Generic[Value]):
    """Writes a job's files into OUT as one set, and sets aside any other job's.

    Args:
        files: The names that it will write, to refuse a clash before any work.
        collect: Gathers the typed result.
        write: Writes that result into a folder, and returns the lines of the closing summary.
        belongs: Whether another job's result in OUT, such as a model, belongs with these. By
            default, those do that the settings name.
    """

    def __init__(
        self,
        run: Run,
        files: Sequence[str],
        uses: Mapping[str, Any],
        collect: Callable[[], Value],
        write: Callable[[Value, Path], list[str]],
        belongs: Callable[[Path], bool] | None = None,
    ) -> None:
        own = {
            "settings": run.job.result_settings(),
            "names": [inputs.fingerprint for inputs in run.scans],
            "partgraph": versions()["partgraph"],
        }
        super().__init__(run, "report", {**uses, **own}, list(run.tasks))
        self.names, self._collect, self._write = list(files), collect, write
        self._belongs = belongs or self._is_named
        self.summary: list[str] = []

    @cached_property
    def result(self) -> Value:
        """What the Python API returns."""
        return self._collect()

    def stored(self) -> bool:
        outputs = self.owner.outputs
        if outputs is None:
            return True
        with outputs.reading():
            published = outputs.recall("published")
            whole = published.get("key") == self.key
            if not whole or not all(map(outputs.unchanged, published["names"])):
                return False
        self.summary, self.owner.facts = published["summary"], published["facts"]
        return True

    def compute(self) -> None:
        run, outputs, changes = self.owner, self.owner.outputs, Changes()
        assert outputs is not None
        with outputs.staging(changes) as folder:
            self.summary = self._write(self.result, folder)
            record.write_run(run, folder)
            names = {path.name for path in folder.iterdir()}
            if run.report:
                names.add(REPORT)
                changes.removed.append(REPORT)
            before = outputs.recall("published")
            others = {*before.get("names", ()), *before.get("kept", ())} - names
            kept = sorted(name for name in others if self._belongs(outputs.folder / name))
            changes.retired += sorted(others.difference(kept))
            said = {
                "names": sorted(names),
                "kept": kept,
                "summary": self.summary,
                "facts": run.facts,
            }
            changes.notes["published"] = said | {"key": None if run.report else self.key}
        if run.report:
            self._add_report(outputs, run.report, said | {"key": self.key})
        self.computed = 1

    def _is_named(self, result: Path) -> bool:
        settings = [one for _, value in self.owner.job for one in _locations_in(value)]
        return any(Path(one).resolve().is_relative_to(result.resolve()) for one in settings)

    def _add_report(
        self, outputs: Outputs, report: Callable[[], bytes], published: dict[str, Any]
    ) -> None:
        try:
            with outputs.staging(Changes(notes={"published": published})) as folder:
                (folder / REPORT).write_bytes(report())
        except Exception as error:
            raise PartgraphError(
                f"The results are in {outputs.folder}, but {REPORT} could not be made: "
                f"{cause(error).rstrip('.')}. Put this right, and run again to add it."
            ) from error

    def units(self) -> int:
        return int(self.owner.outputs is not None)


def _locations_in(setting: object) -> list[str]:
    values = setting if isinstance(setting, tuple) else (setting,)
    return [value for value in values if isinstance(value, str) and Path(value).is_absolute()]


def require_readable(task: PerItem[Any], least: int = 1) -> None:
    """Refuse an input with fewer than `least` different readable items."""
    count, inputs = task.packs().count, task.inputs
    if count < least:
        failures = {**inputs.skipped, **task.failures()}
        reason = "".join(f" ({name}: {why})" for name, why in list(failures.items())[:1])
        found = f"only {count} different readable" if count else "no readable"
        noun = "frame" if inputs.kind == "video" else inputs.kind
        raise InputError(
            f"There is {found} {noun} in {inputs.title}{reason}, and this needs {least}."
        )

"""The three kinds of task that every job is wired from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from partgraph.core.errors import InputError, UnreadableFile
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.listing import Inputs
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import ARCHIVE, Damaged
from partgraph.data.store.packs import Packs
from partgraph.pipeline.engine.flow import Run, Task
from partgraph.pipeline.engine.versions import versions
from partgraph.stages.batches import Ref, fill_packs

Value = TypeVar("Value")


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
        self.ingredients["inputs"] = digest([item.digest for item in inputs.distinct])
        self.key = digest(stage, self.ingredients)
        self.place = f"{stage}/{self.recipe}"
        self._packs: Packs[Value] | None = None

    def packs(self) -> Packs[Value]:
        """Where the values are."""
        if self._packs is None:
            found: Packs[Value] = Packs.find(self.owner.store, self.place, self.hint)
            self._packs = found.only(item.digest for item in self.inputs.distinct)
        return self._packs

    def values(self) -> dict[str, Value]:
        """The value of each readable item, by name."""
        found = dict(self.packs().items())
        return {item.name: found[item.digest] for item in self.inputs.items if item.digest in found}

    def failures(self) -> dict[str, str]:
        """Why some items have no value, by name."""
        reasons = self.packs().failures
        return {i.name: reasons[i.digest] for i in self.inputs.items if i.digest in reasons}

    def check_readable(self, item: Item) -> None:
        """Refuse an item that the job cannot do without."""
        if item.digest not in self.packs():
            raise UnreadableFile(item.name, self.packs().failures[item.digest])

    def missing(self) -> list[Item]:
        """The items that are still to do."""
        failed = {key for task in self.over for key in task.packs().failures}
        tried = self.packs().where
        return [i for i in self.inputs.distinct if i.digest not in tried and i.digest not in failed]

    def stored(self) -> bool:
        return not self.missing()

    def compute(self) -> None:
        run, missing = self.owner, self.missing()
        over = [task.packs() for task in self.over]
        fill_packs(run.workers, run.store, self.place, self.function, missing, over, self.stage)
        self.forget()
        self.computed += sum(item.digest in self.packs() for item in missing)
        if self.missing():
            raise Damaged(
                f"Packs vanished from {run.store.location}/{self.place} as they were written."
            )

    def files(self) -> set[str]:
        return self.packs().files()

    def units(self) -> int:
        """Readable images. A duplicate counts as reused."""
        packs = self.packs()
        return sum(item.digest in packs for item in self.inputs.items)

    def forget(self) -> None:
        self._packs = None


class Publish(Task, Generic[Value]):
    """Writes a job's files into OUT.

    Args:
        files: The names that it will write, to refuse a clash before any work.
        collect: Gathers the typed result.
        write: Writes that result into a folder, and returns the lines of the closing summary.
    """

    def __init__(
        self,
        run: Run,
        files: Sequence[str],
        uses: Mapping[str, Any],
        collect: Callable[[], Value],
        write: Callable[[Value, Path], list[str]],
    ) -> None:
        own = {
            "settings": run.job.result_settings(),
            "names": [inputs.fingerprint for inputs in run.scans],
            "partgraph": versions()["partgraph"],
        }
        super().__init__(run, "report", {**uses, **own}, list(run.tasks))
        self.names, self._collect, self._write = list(files), collect, write
        self.summary: list[str] = []

    @cached_property
    def result(self) -> Value:
        """What the Python API returns."""
        return self._collect()

    def stored(self) -> bool:
        outputs = self.owner.outputs
        if outputs is None:
            return True
        published = outputs.recall("published")
        if published.get("key") != self.key or not all(map(outputs.unchanged, published["names"])):
            return False
        self.summary, self.owner.facts = published["summary"], published["facts"]
        return True

    def compute(self) -> None:
        outputs = self.owner.outputs
        assert outputs is not None
        with outputs.staging() as folder:
            self.summary = self._write(self.result, folder)
            names = sorted(path.name for path in folder.iterdir())
            outputs.remember("published", {})
        said = {"summary": self.summary, "facts": self.owner.facts}
        outputs.remember("published", {"key": self.key, "names": names, **said})
        self.computed = 1

    def units(self) -> int:
        return int(self.owner.outputs is not None)


def require_readable(task: PerItem[Any], least: int = 1) -> None:
    """Refuse an input with fewer than `least` different readable items."""
    packs, inputs = task.packs(), task.inputs
    count = sum(item.digest in packs for item in inputs.distinct)
    if count < least:
        failures = {**inputs.skipped, **task.failures()}
        reason = "".join(f" ({name}: {why})" for name, why in list(failures.items())[:1])
        found = f"only {count} different readable" if count else "no readable"
        noun = "frame" if inputs.kind == "video" else inputs.kind
        raise InputError(
            f"There is {found} {noun} in {inputs.title}{reason}, and this needs {least}."
        )

"""Mining as a chain of tasks: the template, and then one checkpoint an iteration."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from partgraph.core import mining
from partgraph.core.annotation import Annotation
from partgraph.core.graph import Graph
from partgraph.core.mining import Mining, Model
from partgraph.data.inputs.items import Item
from partgraph.pipeline.engine.artifacts import Compute, PerItem, require_readable
from partgraph.pipeline.engine.flow import Run, Task
from partgraph.pipeline.jobs.extraction import extractor_of
from partgraph.stages.collection import PackedScenes
from partgraph.stages.template import make_template


def collection(graphs: PerItem[Graph], items: Sequence[Item]) -> PackedScenes:
    """These extracted items, in this order, as the miner takes them."""
    extractor = extractor_of(graphs)
    return PackedScenes(items, graphs.packs(), extractor, graphs.owner.workers)


class Sample:
    """The items that mining reads: the first ones by digest, and those with examples.

    Only these are in mining's keys, so most additions to a large input leave its model standing.
    """

    def __init__(self, graphs: PerItem[Graph], settings: Mining, marked: Sequence[Item] = ()):
        self.graphs, self.marked = graphs, marked
        chosen = {i.digest: i for i in (*graphs.inputs.distinct[: settings.sample], *marked)}
        self.digests = sorted(chosen)
        self._items = [chosen[digest] for digest in self.digests]

    def scenes(self, least: int = 1) -> PackedScenes:
        """The readable ones, once they are extracted."""
        for item in self.marked:
            self.graphs.check_readable(item)
        require_readable(self.graphs, least)
        packs = self.graphs.packs()
        return collection(self.graphs, [item for item in self._items if item.digest in packs])


class Chain:
    """The tasks of one mining run. Iteration n has the same key however many follow it.

    Args:
        swept: Mine instead with the nth tau that is worth trying after this other chain.
    """

    def __init__(
        self,
        sample: Sample,
        markings: Sequence[Annotation],
        settings: Mining,
        swept: tuple["Chain", int] | None = None,
    ) -> None:
        self._sample, self._settings, self._swept = sample, settings, swept
        self._stage = "sweep" if swept else "mine"
        run = sample.graphs.owner
        uses: dict[str, Any] = {
            **{name: value for name, value in vars(settings).items() if name != "iterations"},
            "inputs": sample.digests,
            "extraction": sample.graphs.recipe,
            "examples": markings,
            "version": mining.VERSION,
        }
        if swept:
            uses |= {"first model": swept[0].last, "tau": ("sweep", swept[1])}

        def start() -> Model:
            return make_template(sample.scenes(least=2), markings, self.settings())

        self._tasks = [_Checkpoint(run, "template", start, uses, [sample.graphs])]
        for number in range(1, settings.iterations + 1):
            iterate = partial(self._iterate, number)
            self._tasks.append(_Checkpoint(run, self._stage, iterate, {"model": self.last}))

    @property
    def last(self) -> Task:
        """The task that ends the chain."""
        return self._tasks[-1]

    def model(self) -> Model:
        """The mined model, once the chain has run."""
        return next(task.value for task in reversed(self._tasks) if task.value is not None)

    def settings(self) -> Mining:
        """The settings, with the tau of a sweep filled in."""
        if self._swept is None:
            return self._settings
        first, number = self._swept
        return replace(self._settings, tau=mining.tau_sweep(first.model())[number])

    def _iterate(self, number: int) -> Model | None:
        previous, most = self._tasks[number - 1].value, self._settings.iterations
        if previous is None or previous.converged:
            return None
        progress = self.last.owner.progress
        progress.update(self._stage, number - 1, most)
        model = mining.iterate(previous, self._sample.scenes(), self.settings())
        progress.update(self._stage, number, number if model.converged else most)
        return model


class _Checkpoint(Compute[Model | None]):
    """It holds None, and counts for nothing, if mining had converged before it."""

    def __init__(
        self,
        run: Run,
        stage: str,
        function: Callable[[], Model | None],
        uses: dict[str, Any],
        after: Sequence[Task] = (),
    ) -> None:
        super().__init__(run, stage, Model | None, function, uses, after)

    def units(self) -> int:
        return int(not self.owner.store.holds_none(self.place))

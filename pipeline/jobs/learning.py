"""From graphs and marks to a model, as tasks. `mine` and `evaluate mining` both plan these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from partgraph.core import detection
from partgraph.core.annotation import DEFAULT_CATEGORY, Annotation, AnnotationSet
from partgraph.core.detection.classify import MAX_ROUNDS, ClassCrops, Classified
from partgraph.core.detection.estimates import Estimate
from partgraph.core.errors import InputError, UnreadableFile
from partgraph.core.mining import Mining, mine
from partgraph.core.mining.penalties import tau_sweep
from partgraph.core.model import ClassModel, Model
from partgraph.core.scene import Collection, Mapper, serial
from partgraph.core.windows import object_size
from partgraph.data.inputs.items import Item
from partgraph.pipeline.engine.artifacts import Compute, require_readable
from partgraph.pipeline.engine.flow import Task
from partgraph.pipeline.engine.workers import Threads
from partgraph.pipeline.jobs.extraction import Extraction
from partgraph.stages import parameters, template
from partgraph.stages.collection import PackedScenes, in_threads
from partgraph.stages.parameters import TauTrial

SWEPT = 2
"""The number of values that `tau_sweep` gives."""


class Sample:
    """The items that mining reads: the first `size` of `items` by digest, and the marked ones.

    Only these are in mining's keys, so most additions to a large input leave its model standing.
    """

    def __init__(
        self, extraction: Extraction, items: Sequence[Item], size: int, marked: Sequence[Item] = ()
    ) -> None:
        self.extraction, self.graphs, self.marked = extraction, extraction.graphs, marked
        known = {item.digest: item for item in (*items, *marked)}
        first = sorted({item.digest for item in items})[:size]
        self.digests = sorted({*first, *(item.digest for item in marked)})
        self._items = [known[digest] for digest in self.digests]

    def scenes(self, least: int = 1) -> PackedScenes:
        """The readable ones, once they are extracted."""
        for item in self.marked:
            self.graphs.check_readable(item)
        require_readable(self.graphs, least)
        packs = self.graphs.packs()
        return self.extraction.scenes([item for item in self._items if item.digest in packs])

    @property
    def mapper(self) -> Mapper:
        """For crops and candidates, which would take longer to send to a cluster than to use."""
        workers = self.graphs.owner.workers
        return partial(in_threads, workers) if isinstance(workers, Threads) else serial

    def ingredients(self) -> dict[str, Any]:
        """What stands for it in a key."""
        recipes = [task.recipe for task in self.extraction.tasks]
        return {"inputs": self.digests, "extraction": recipes, "version": detection.VERSION}


@dataclass(frozen=True)
class Start:
    """What one class is mined from.

    Attributes:
        marks: Without their names, which change no result.
        classified: The classify task, if there is one, and the class's index in it.
        uniform: Start with every attribute's weight at 1.
        lenient: If no template can be made, give no model instead of an error.
    """

    sample: Sample
    marks: Sequence[Annotation]
    settings: Mining
    classified: tuple[Compute[Classified], int] | None = None
    uniform: bool = False
    lenient: bool = False

    def template(self, settings: Mining) -> ClassModel:
        """The first model."""
        if crops := self.crops():
            return template.from_crops(crops, settings, self.uniform)
        return template.from_scenes(self.sample.scenes(least=2), self.marks, settings, self.uniform)

    def crops(self) -> ClassCrops | None:
        """The crops of its objects, if the classifier finds them."""
        return self.classified[0].value.classes[self.classified[1]] if self.classified else None

    def scenes(self) -> Collection:
        """What the patterns are mined from: those crops, or else the whole images."""
        crops = self.crops()
        return crops.scenes(self.sample.mapper) if crops else self.sample.scenes()

    def in_images(self, model: ClassModel) -> ClassModel:
        """A model of those scenes, in the coordinates of the marks."""
        crops = self.crops()
        return crops.in_images(model) if crops else model


class Chain:
    """The template, then a checkpoint an iteration. Each has one key however many follow it.

    Args:
        tau: For a sweep: gives the tau to mine with, once the tasks in `uses` have run.
    """

    def __init__(
        self,
        start: Start,
        tau: Callable[[], float | None] | None = None,
        uses: Mapping[str, Any] | None = None,
    ) -> None:
        self.start, self._tau, self._stage = start, tau, "sweep" if tau else "mine"
        graphs, settings = start.sample.graphs, vars(start.settings)
        uses = {
            **{name: value for name, value in settings.items() if name != "iterations"},
            **(uses or {}),
            **start.sample.ingredients(),
            "classifier": start.classified and start.classified[0],
            "examples": (
                start.marks,
                start.classified and start.classified[1],
                start.uniform,
                start.lenient,
            ),
        }
        hint: Any = ClassModel | None
        self.first = _Checkpoint(graphs.owner, "template", hint, self._template, uses, [graphs])
        self._tasks = [self.first]
        for number in range(1, start.settings.iterations + 1):
            iterate, uses = partial(self._iterate, number), {"model": self.last}
            self._tasks.append(_Checkpoint(graphs.owner, self._stage, hint, iterate, uses))

    @property
    def last(self) -> Task:
        """The task that ends the chain."""
        return self._tasks[-1]

    def model(self) -> ClassModel | None:
        """The mined model, once the chain has run."""
        return next(filter(None, (task.value for task in reversed(self._tasks))), None)

    def settings(self) -> Mining:
        """The settings, with the tau of a sweep filled in."""
        return replace(self.start.settings, tau=self._tau()) if self._tau else self.start.settings

    def finished(self, negatives: Sample | None = None) -> ClassModel | None:
        """The mined model, ready to detect."""
        model, absent = self.model(), negatives.scenes() if negatives else None
        if model is None:
            return None
        return self.start.in_images(
            detection.finish(model, self.start.scenes(), self.settings(), absent)
        )

    def _template(self) -> ClassModel | None:
        if self._tau and self._tau() is None:
            return None
        try:
            return self.start.template(self.settings())
        except InputError as error:
            if isinstance(error, UnreadableFile) or not self.start.lenient:
                raise
            return None

    def _iterate(self, number: int) -> ClassModel | None:
        previous, most = self._tasks[number - 1].value, self.start.settings.iterations
        if previous is None or previous.converged:
            return None
        progress, scenes = self.last.owner.progress, self.start.scenes()
        progress.update(self._stage, number - 1, most)
        model = next(mine(previous, scenes, detection.search_for(previous), self.settings()))
        progress.update(self._stage, number, number if model.converged else most)
        return model


class _Checkpoint(Compute[ClassModel | None]):
    """It holds None, and counts for nothing, if mining had ended before it."""

    def units(self) -> int:
        return int(not self.owner.store.holds_none(self.place))


class ClassTasks:
    """Mining one class. Given negatives and no tau, it mines with three, and takes the best."""

    def __init__(self, start: Start, negatives: Sample | None) -> None:
        self.chains, self._negatives = [Chain(start)], negatives
        self.trials: Compute[tuple[TauTrial, ...]] | None = None
        if negatives and start.settings.tau is None and start.settings.iterations:
            for number in range(SWEPT):
                uses = {"first model": self.chains[0].last, "tau": ("sweep", number)}
                self.chains.append(Chain(start, partial(self._swept_tau, number), uses))
            ends = [chain.last for chain in self.chains]
            uses = {"sweep": [end.key for end in ends], "negatives": negatives.digests}
            judge, after = partial(self._judge, negatives), [*ends, negatives.graphs]
            hint = tuple[TauTrial, ...]
            self.trials = Compute(negatives.graphs.owner, "tau", hint, judge, uses, after)
        self.last = self.trials or self.chains[0].last

    def finished(self) -> ClassModel | None:
        """The class's model, once `last` has run."""
        best = parameters.best(self.trials.value) if self.trials else 0
        return self.chains[best].finished(self._negatives)

    def _swept_tau(self, number: int) -> float | None:
        model = self.chains[0].model()
        return tau_sweep(model)[number] if model else None

    def _judge(self, negatives: Sample) -> tuple[TauTrial, ...]:
        models = [model for chain in self.chains if (model := chain.model())]
        return parameters.judge(models, self.chains[0].start.scenes(), negatives.scenes())


class ModelTasks:
    """(classify) -> for each class: template -> mine 1..M -> (sweep -> tau) -> parameters.

    Args:
        category: The name of the class that the miner chooses, if nothing is marked.
        on_classified: Called with a new classifier, before any pattern is mined.
        options: `uniform` and `lenient`, as `Start` has them.
    """

    def __init__(
        self,
        sample: Sample,
        marks: AnnotationSet,
        settings: Mining,
        negatives: Sample | None = None,
        category: str = DEFAULT_CATEGORY,
        on_classified: Callable[[Classified], None] | None = None,
        **options: bool,
    ) -> None:
        self._marks = {name: marks.of(name) for name in marks.categories or [category]}
        self._object_size = object_size(marks) if sample.extraction.proposals else None
        self._classified = task = _classify(sample, marks, settings, negatives, on_classified)
        self.classes = {
            name: ClassTasks(
                Start(sample, _unnamed(own), settings, (task, index) if task else None, **options),
                negatives,
            )
            for index, (name, own) in enumerate(self._marks.items())
        }
        after = [one.last for one in self.classes.values()]
        uses = {
            "mined model": [task.key for task in after],
            "negatives": negatives and negatives.digests,
            "names": [(name, _point_names(own)) for name, own in self._marks.items()],
        }
        after += [negatives.graphs] if negatives else []
        after += sample.extraction.tasks
        self.model: Compute[Model] = Compute(
            sample.graphs.owner,
            "parameters",
            Model,
            partial(self._finish, sample, marks, settings),
            uses,
            after,
        )

    def estimates(self) -> dict[str, Estimate]:
        """By class, once `model` has run. Only a class that the classifier finds has counts."""
        if not self._classified or not (found := self._classified.value).estimates:
            return dict.fromkeys(self.classes, Estimate())
        return dict(zip(self.classes, found.estimates, strict=True))

    def _finish(self, sample: Sample, marks: AnnotationSet, settings: Mining) -> Model:
        classes = [
            model.named(name, _point_names(self._marks[name]))
            for name, tasks in self.classes.items()
            if (model := tasks.finished())
        ]
        classifier = self._classified.value.classifier if self._classified else None
        whole = Model(
            tuple(classes),
            classifier=classifier if classes else None,
            object_size=self._object_size,
            resolution=settings.resolution,
        )
        return detection.with_point_models(whole, sample.scenes(), marks, settings.large_network)


def _classify(
    sample: Sample,
    marks: AnnotationSet,
    settings: Mining,
    negatives: Sample | None,
    then: Callable[[Classified], None] | None,
) -> Compute[Classified] | None:
    """The classify task, if there are proposals. Classes go by number, so a new name is free."""
    if sample.extraction.proposals is None:
        return None
    numbers = {name: str(index) for index, name in enumerate(marks.categories)} | {"": ""}
    marks = AnnotationSet(
        tuple(
            replace(one, category=numbers[one.category], point_names=()) for one in marks.objects
        ),
        tuple(
            replace(o, category=numbers[o.category])
            for o in marks.rejected
            if o.category in numbers
        ),
        marks.complete,
    )
    rounds = min(settings.iterations, MAX_ROUNDS)

    def classify() -> Classified:
        absent = negatives.scenes() if negatives else None
        scenes = sample.scenes(least=2)
        found = detection.classify(scenes, marks, rounds, settings.sample, absent, sample.mapper)
        if then:
            then(found)
        return found

    uses: dict[str, Any] = {"examples": marks, "iterations": rounds, "sample": settings.sample}
    uses |= {**sample.ingredients(), "negatives": negatives and negatives.digests}
    after = [task for one in filter(None, [sample, negatives]) for task in one.extraction.tasks]
    return Compute(sample.graphs.owner, "classify", Classified, classify, uses, after)


def _unnamed(marks: Sequence[Annotation]) -> list[Annotation]:
    return [replace(mark, category=DEFAULT_CATEGORY, point_names=()) for mark in marks]


def _point_names(marks: Sequence[Annotation]) -> tuple[str, ...]:
    return marks[0].point_names if marks else ()

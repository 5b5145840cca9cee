"""`mine`: find the object that the images share, and label it in all of them."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import BeforeValidator

from partgraph.core import mining
from partgraph.core.errors import InputError
from partgraph.core.graph import Graph
from partgraph.core.mining import PRESETS, Mining, Model
from partgraph.data.inputs import Inputs, Item
from partgraph.data.models import save_model
from partgraph.pipeline import labelling, marks
from partgraph.pipeline.graph import Compute, PerItem, Publish, Run, Task, require_readable
from partgraph.pipeline.jobs import Images, Location, explain
from partgraph.pipeline.labelling import LabelJob, extract_graphs
from partgraph.pipeline.marks import BoxSetting, Examples, Mark, Name, Points, Words
from partgraph.pipeline.results import Result
from partgraph.pipeline.running import execute
from partgraph.stages import parameters
from partgraph.stages.collection import PackedScenes
from partgraph.stages.extract import OWN_GRAPHS
from partgraph.stages.mine import improve, make_template
from partgraph.stages.parameters import Trial

__all__ = ["MineJob", "collection", "extract_graphs", "mine"]

SWEPT = 2
"""The number of values that `core.mining.tau_sweep` gives."""


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


class MineJob(LabelJob):
    """The settings of `mine`; docs/settings.md describes them."""

    kind = "mine"

    template: Name | None = None
    box: BoxSetting | None = None
    points: Points | None = None
    nodes: Words | None = None
    examples: tuple[Mark, ...] = ()
    annotation: Annotated[tuple[Location, ...], BeforeValidator(_listed)] = ()
    point_names: Words = ()
    category: str | None = None
    features: str | None = None
    preset: str = "default"
    iterations: int | None = None
    tau: float | None = None
    mining: dict[str, Any] = pydantic.Field(default_factory=dict)
    negatives: Images = None
    negatives_depth: Location | None = None

    def plan(self, run: Run) -> Publish[Result]:
        """extract -> template -> mine, iteration 1..M -> (tau) -> parameters -> detect -> report"""
        settings = self._mining()
        inputs, features, examples = self._inputs(run)
        camera = self.intrinsics(features)
        graphs = extract_graphs(run, inputs, features, self.weights, *camera)
        sample = Sample(graphs, settings, examples.items)
        others = self._negatives(run, features, inputs.kind, settings)
        negatives = others and Sample(
            extract_graphs(run, others, features, self.weights, *camera), settings
        )

        chains = [mine_chain("mine", sample, examples, settings)]
        trials = None
        if negatives and settings.tau is None and settings.iterations:
            chains += [
                mine_chain("sweep", sample, examples, settings, (chains[0], n))
                for n in range(SWEPT)
            ]
            trials = _judge(chains, sample, negatives)

        def settle() -> Model:
            choice = parameters.best(trials.value) if trials else 0
            chosen, absent = chains[choice], negatives.scenes() if negatives else None
            names = examples.point_names, examples.category
            return parameters.settle(
                chosen.model, sample.scenes(), chosen.settings(), absent, *names
            )

        uses = {
            "iterations": trials or chains[0],
            "negatives": negatives and negatives.digests,
            "point names": (examples.point_names, examples.category),
        }
        model: Compute[Model] = Compute(run, "parameters", Model, settle, uses, list(run.tasks))
        found = labelling.detect_in(graphs, model.ref, model)

        def collect() -> Result:
            scene = sample.scenes().items[model.value.examples[0].scene]
            example = examples.items[0] if examples.items else scene
            return replace(labelling.collect(self, found, model.value), example=example.name)

        def write(result: Result, folder: Path) -> list[str]:
            save_model(folder / "model.zarr", model.value)
            lines = _describe(
                run, result, chosen=not examples.items, trials=trials and trials.value
            )
            return lines + labelling.write(run, result, folder, chosen=not examples.items)

        return Publish(run, ("model.zarr", *labelling.FILES), {"detections": found}, collect, write)

    def _mining(self) -> Mining:
        if self.preset not in PRESETS:
            raise InputError(f"There is no preset '{self.preset}'; choose {', '.join(PRESETS)}.")
        known = dataclasses.asdict(PRESETS[self.preset])
        for name in self.mining.keys() - known.keys():
            raise InputError(f"There is no mining setting '{name}'; choose {', '.join(known)}.")
        direct = {"iterations": self.iterations, "tau": self.tau}
        given = self.mining | {name: value for name, value in direct.items() if value is not None}
        try:
            return pydantic.TypeAdapter(Mining).validate_python(known | given)
        except pydantic.ValidationError as errors:
            raise InputError(explain(errors)) from None

    def _inputs(self, run: Run) -> tuple[Inputs, str, Examples]:
        kinds = {None: ("image", "video", "graph"), OWN_GRAPHS: ("graph",)}
        inputs = run.scan(
            self.input,
            kinds.get(self.features, ("image", "video")),
            exclude=[self.depth, self.negatives, self.negatives_depth],
        )
        usual = OWN_GRAPHS if inputs.kind == "graph" else "edges3d" if self.depth else "patches"
        features = self.features or usual
        inputs = self.with_depth(inputs, features, self.depth)
        if len(inputs.distinct) < 2:
            noun = "frame" if inputs.kind == "video" else inputs.kind
            copies = ", copies apart" * (len(inputs.items) > 1)
            raise InputError(
                f"Mining needs two {noun}s or more, and {inputs.title} has one{copies}."
            )
        examples = self._examples(inputs)
        names = inputs.names[:: self.stride] + [item.name for item in examples.items]
        return inputs.only(names), features, examples

    def _examples(self, inputs: Inputs) -> Examples:
        found, names, category = list(self.examples), self.point_names, self.category
        marked = bool(self.box or self.points or self.nodes)
        if marked and self.template is None:
            raise InputError("Say with --template which image the box, points or nodes are on.")
        if self.template is not None and (marked or not self.annotation):
            mark = Mark(template=self.template, box=self.box, points=self.points, nodes=self.nodes)
            found.insert(0, mark)
        if self.annotation:
            only = None if marked else self.template
            more, theirs, category = marks.from_annotation(self.annotation, inputs, only, category)
            found, names = found + more, names or theirs
        return marks.check(found, inputs, names, category or "object", self.input)

    def _negatives(self, run: Run, features: str, kind: str, settings: Mining) -> Inputs | None:
        if self.negatives is None:
            return None
        if isinstance(self.negatives, str) and self.negatives == run.scans[0].source:
            raise InputError("The negatives must be other images than the input.")
        kinds = ("graph",) if kind == "graph" else ("image", "video")
        others = run.scan(self.negatives, kinds, exclude=[self.input, self.negatives_depth])
        if features == "edges3d" and isinstance(self.negatives, str) and not self.negatives_depth:
            raise InputError("With edges3d, the negatives need depth too: give --negatives-depth.")
        others = self.with_depth(others, features, self.negatives_depth)
        return others.only(item.name for item in others.distinct[: settings.sample])


def collection(graphs: PerItem[Graph], items: Sequence[Item]) -> PackedScenes:
    """These extracted items, in this order, as the miner takes them."""
    extractor = labelling.extractor_of(graphs)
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


class Checkpoint(Compute[Model | None]):
    """The template or one iteration. It holds None if mining had converged before it."""

    previous: "Checkpoint | None" = None
    settings: Callable[[], Mining]

    @property
    def model(self) -> Model:
        """The model as of this checkpoint."""
        task = self
        while task.value is None and task.previous is not None:
            task = task.previous
        assert task.value is not None
        return task.value

    def units(self) -> int:
        return int(not self.owner.store.holds_none(self.place))


def mine_chain(
    stage: str,
    sample: Sample,
    examples: Examples,
    settings: Mining,
    swept: tuple[Checkpoint, int] | None = None,
) -> Checkpoint:
    """The template task, and a task for each iteration; returns the last.

    Args:
        swept: Mine instead with the nth tau that is worth trying after this other chain.
    """
    run = sample.graphs.owner

    def current() -> Mining:
        if swept is None:
            return settings
        return replace(settings, tau=mining.tau_sweep(swept[0].model)[swept[1]])

    def start() -> Model:
        return make_template(sample.scenes(least=2), examples.markings, current())

    def step(previous: Checkpoint, number: int) -> Callable[[], Model | None]:
        def iterate() -> Model | None:
            if previous.value is None:
                return None
            run.progress.update(stage, number - 1, settings.iterations)
            model = improve(previous.value, sample.scenes(), current())
            last = model is None or model.converged
            done = number - (model is None)
            run.progress.update(stage, done, done if last else settings.iterations)
            return model

        return iterate

    uses: dict[str, Any] = {
        **{name: value for name, value in vars(settings).items() if name != "iterations"},
        "inputs": sample.digests,
        "extraction": sample.graphs.recipe,
        "examples": examples.markings,
        "version": mining.VERSION,
    }
    if swept:
        uses |= {"first sweep": swept[0], "tau": ("sweep", swept[1])}
    task = Checkpoint(run, "template", Model | None, start, uses, [sample.graphs])
    for number in range(1, settings.iterations + 1):
        previous = task
        task = Checkpoint(run, stage, Model | None, step(previous, number), {"model": previous})
        task.previous = previous
    task.settings = current
    return task


def _judge(
    chains: Sequence[Checkpoint], sample: Sample, negatives: Sample
) -> Compute[tuple[Trial, ...]]:
    def judge() -> tuple[Trial, ...]:
        models = [chain.model for chain in chains]
        return parameters.judge(models, sample.scenes(), negatives.scenes())

    uses = {"sweep": [chain.key for chain in chains], "negatives": negatives.digests}
    after: list[Task] = [*chains, negatives.graphs]
    return Compute(sample.graphs.owner, "tau", tuple[Trial, ...], judge, uses, after)


def _describe(run: Run, result: Result, chosen: bool, trials: Sequence[Trial] | None) -> list[str]:
    """What was mined, for the closing summary and for run.json."""
    model = result.model.model
    box, count = model.examples[0].box, len(model.history)
    run.facts["example"] = {"file": result.example, "box": box, "chosen": chosen}
    run.facts["model"] = {
        "features": model.schema.front_end,
        "parts": model.part_count,
        "iterations": count,
        "converged": model.converged,
        "tau": model.tau,
        "threshold": model.threshold,
    }
    lines = []
    if chosen:
        where = f", box {','.join(f'{number:.0f}' for number in box)}" if box else ""
        lines.append(f"Chose {result.example}{where} as the example.")
    if trials:
        run.facts["tau_sweep"] = [dataclasses.asdict(trial) for trial in trials]
        lines.append(f"Chose tau {model.tau:.3g} of {len(trials)} tried, by the energy ratio.")
    ending = ", and converged" if model.converged else ""
    plural = "" if count == 1 else "s"
    return [*lines, f"Mined {model.part_count} parts in {count} iteration{plural}{ending}."]


def mine(
    input: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    template: str | int | None = None,
    box: Sequence[float] | None = None,
    points: Any = None,
    examples: Sequence[Mark | Mapping[str, Any]] | None = None,
    features: str | None = None,
    min_score: float | None = None,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Mine the object that the images share, and label it in all of them.

    Args:
        input: A folder, video file or URL; or a list or dictionary of paths, arrays or graphs.
        output: The folder for the files. Without one, none is written.
        template: The image that `box` and `points` are on: a name, a frame number or an index.
            With no example at all, the miner chooses one.
        box: x, y, width and height.
        points: (k, 2) points to carry into every image.
        examples: More examples, each with its own `template`, `box` and `points`.
        features: "patches" (the default), "sift", "edges" or "edges3d".
        min_score: The least score to keep. By default the model's threshold.
        settings: Any other setting of docs/settings.md, such as `iterations` or `negatives`.
    """
    marked = {"template": template, "box": box, "points": points, "examples": examples}
    job = MineJob.of(
        input=input, output=output, features=features, min_score=min_score, **marked, **settings
    )
    return labelling.result_of(execute(job, progress))

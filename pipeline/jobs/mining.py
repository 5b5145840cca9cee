"""`mine`: find the object that the images share, and label it in all of them."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import pydantic

from partgraph.core.annotation import DEFAULT_CATEGORY
from partgraph.core.errors import InputError
from partgraph.core.mining import PRESETS, Mining, Model
from partgraph.core.segmentation.style import MaskStyle
from partgraph.core.windows import object_size
from partgraph.data.inputs.listing import Inputs
from partgraph.data.store.models import save_model
from partgraph.data.weights import OWLVIT, SAM, is_available
from partgraph.pipeline.engine.artifacts import Compute, PerItem, Publish
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.running import execute
from partgraph.pipeline.engine.settings import Images, Location, Locations, explain
from partgraph.pipeline.jobs import labelling, marks, masking, publishing
from partgraph.pipeline.jobs.drafting import show_draft
from partgraph.pipeline.jobs.extraction import Extraction, uses_proposals
from partgraph.pipeline.jobs.labelling import LabelJob
from partgraph.pipeline.jobs.learning import ModelTasks, Sample
from partgraph.pipeline.jobs.marks import BoxSetting, Examples, Mark, Name, Points, Words
from partgraph.pipeline.results import Detector, Result
from partgraph.stages.batches import Held
from partgraph.stages.detect import ImageDetections
from partgraph.stages.extract import OWN_GRAPHS
from partgraph.stages.parameters import TauTrial
from partgraph.stages.segment import Styles

NO_PROPOSER = "Mined without OWL-ViT, which cannot be fetched. For crowds, put it at {}."
NO_SEGMENTER = "Made no masks, since SAM cannot be fetched. Give --segment to see what to do."


def mining_settings(
    preset: str, iterations: int | None, tau: float | None, changes: Mapping[str, Any]
) -> Mining:
    """A preset with the user's changes, whose values may be text."""
    if preset not in PRESETS:
        raise InputError(f"There is no preset '{preset}'; choose {', '.join(PRESETS)}.")
    known = dataclasses.asdict(PRESETS[preset])
    for name in changes.keys() - known.keys():
        raise InputError(f"There is no mining setting '{name}'; choose {', '.join(known)}.")
    direct = {"iterations": iterations, "tau": tau}
    given = {name: value for name, value in direct.items() if value is not None}
    try:
        return pydantic.TypeAdapter(Mining).validate_python({**known, **changes, **given})
    except pydantic.ValidationError as errors:
        raise InputError(explain(errors)) from None


class MineJob(LabelJob):
    """The settings of `mine`; docs/settings.md describes them."""

    kind = "mine"

    template: Name | None = None
    box: BoxSetting | None = None
    points: Points | None = None
    nodes: Words | None = None
    examples: tuple[Mark, ...] = ()
    annotation: Locations = ()
    point_names: Words = ()
    category: str | None = None
    complete: bool = False
    features: str | None = None
    preset: str = "default"
    iterations: int | None = None
    tau: float | None = None
    mining: dict[str, Any] = pydantic.Field(default_factory=dict)
    negatives: Images = None
    negatives_depth: Location | None = None

    def plan(self, run: Run) -> Publish[Result]:
        """extract -> (propose) -> the tasks of `ModelTasks` -> detect -> (masks) -> report"""
        settings = self._mining()
        inputs, features, examples = self._inputs(run)
        propose, notes = uses_proposals(features, settings), []
        if propose and self.weights and not is_available(OWLVIT, self.weights):
            propose, notes = False, [NO_PROPOSER.format(self.weights / OWLVIT.relative_path)]
        size = object_size(examples.annotations) if propose else None
        extractor = self.extractor(features, size, settings.resolution, inputs)
        named = len(examples.annotations.categories) > 1
        extraction = Extraction.of(run, inputs, extractor, propose, named)
        sample = Sample(extraction, inputs.distinct, settings.sample, examples.items)
        negatives = None
        if others := self._negatives(run, features, inputs.kind, settings):
            absent = Extraction.of(run, others, extractor, propose)
            negatives = Sample(absent, others.distinct, settings.sample)
        category, chosen = self.category or DEFAULT_CATEGORY, not examples.annotations.objects
        boxed = examples.annotations.without_masks()
        draft = run.draft and partial(show_draft, run.draft, extraction, boxed, self.min_score)
        tasks = ModelTasks(sample, boxed, settings, negatives, category, draft)
        model = tasks.model
        found = labelling.detect_in(extraction, model.ref, model)
        segment = self.segments(any(one.is_outlined for one in examples.annotations.objects))
        if segment and not self.segment and not is_available(SAM, self.weights):
            segment, notes = False, [*notes, NO_SEGMENTER]
        styles, masks = self._mask_tasks(found, model, examples) if segment else (None, None)
        labels = publishing.LabelsTask(self, found, model.ref, examples.annotations, masks)

        def collect() -> Result:
            detector = Detector(model.value, self.weights, styles=styles.value if styles else {})
            result = labels.result(detector)
            names = {item.digest: item.name for item in (*inputs.distinct, *examples.items[::-1])}
            first = {one.name: names[one.examples[0].image] for one in model.value.classes}
            return replace(result, examples=first, estimates=tasks.estimates())

        def write(result: Result, folder: Path) -> list[str]:
            save_model(folder / "model.zarr", model.value, result.model.styles)
            trials = next(iter(tasks.classes.values())).trials
            lines = _describe(run, result, chosen, trials.value if trials else ())
            return notes + lines + publishing.write(run, result, folder, chosen)

        uses = {"detections": found, "marks": examples.annotations, "masks": masks}
        return Publish(run, ("model.zarr", *publishing.FILES), uses, collect, write)

    def _mask_tasks(
        self, found: PerItem[ImageDetections], model: Compute[Model], examples: Examples
    ) -> tuple[Compute[dict[str, MaskStyle]] | None, masking.SegmentTask]:
        said = examples.annotations
        task = masking.style_task(self, found, examples.items, said)
        styles = task.ref if task else Held[Styles]({})
        return task, masking.SegmentTask(self, found, model.ref, styles, task or "", said)

    def _mining(self) -> Mining:
        return mining_settings(self.preset, self.iterations, self.tau, self.mining)

    @pydantic.model_validator(mode="after")
    def _check_mining(self) -> Self:
        self._mining()
        return self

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
        examples = self.examples_in(inputs)
        names = inputs.names[:: self.stride] + [item.name for item in examples.items]
        return inputs.only(names), features, examples

    def examples_in(self, inputs: Inputs) -> Examples:
        """All that the settings mark, on the command line and in files."""
        found = list(self.examples)
        marked = bool(self.box or self.points or self.nodes)
        if marked and self.template is None:
            raise InputError("Say with --template which image the box, points or nodes are on.")
        if self.template is not None and (marked or not self.annotation):
            mark = Mark(template=self.template, box=self.box, points=self.points, nodes=self.nodes)
            found.insert(0, mark)
        return marks.gather_examples(
            inputs,
            self.input,
            found,
            self.annotation,
            template=None if marked else self.template,
            category=self.category,
            point_names=self.point_names,
            complete=self.complete,
        )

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


def _describe(run: Run, result: Result, chosen: bool, trials: Sequence[TauTrial]) -> list[str]:
    """What was mined, for the closing summary and for run.json."""
    whole = result.model.model
    model, parts = whole.classes[0], sum(one.part_count for one in whole.classes)
    box, count = model.examples[0].box, max(len(one.history) for one in whole.classes)
    converged = all(one.converged for one in whole.classes)
    run.facts["example"] = {"file": result.example, "box": box, "chosen": chosen}
    run.facts["model"] = {
        "features": whole.schema.front_end,
        "parts": parts,
        "iterations": count,
        "converged": converged,
        "tau": model.tau,
        "threshold": whole.threshold,
    }
    lines = []
    if chosen:
        where = f", box {','.join(f'{number:.0f}' for number in box)}" if box else ""
        lines.append(f"Chose {result.example}{where} as the example.")
    if trials:
        run.facts["tau_sweep"] = [dataclasses.asdict(trial) for trial in trials]
        lines.append(f"Chose tau {model.tau:.3g} of {len(trials)} tried, by the energy ratio.")
    ending = ", and converged" if converged else ""
    plural = "" if count == 1 else "s"
    return [*lines, f"Mined {parts} parts in {count} iteration{plural}{ending}."]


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
    segment: bool | None = None,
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
        examples: More examples, each with its own `template`, `box`, `points` and `mask`.
        features: "patches" (the default), "sift", "edges" or "edges3d".
        min_score: The least score to keep. By default the model's threshold.
        segment: Whether each object gets a mask. By default, if any example has one.
        settings: Any other setting of docs/settings.md, such as `iterations` or `negatives`.
    """
    marked = {"template": template, "box": box, "points": points, "examples": examples}
    settings |= {"features": features, "min_score": min_score, "segment": segment}
    job = MineJob.of(input=input, output=output, **marked, **settings)
    return publishing.result_of(execute(job, progress))

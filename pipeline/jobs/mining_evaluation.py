"""`evaluate mining`: mine labelled classes from a few templates each, and score the results.

With an annotation, the job is that of `scene_evaluation` instead.
"""

import json
import math
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, overload

from pydantic import Field, model_validator

from partgraph.core.errors import InputError
from partgraph.core.evaluation import protocol
from partgraph.core.evaluation.protocol import METRICS, Scores, Start
from partgraph.core.evaluation.scene_sets import SceneEvaluation
from partgraph.core.evaluation.trials import MiningEvaluation, MiningTrial
from partgraph.core.features import front_end
from partgraph.core.mining import Mining
from partgraph.core.picture import Camera
from partgraph.core.windows import object_size
from partgraph.data.annotations.truth import TruthFile, coco_results, find_truth, truth_of
from partgraph.data.files.text import read_file
from partgraph.data.inputs import depth
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.listing import Inputs
from partgraph.pipeline.engine.artifacts import Compute, Publish
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.job import Job
from partgraph.pipeline.engine.settings import FileNames, Location, Locations
from partgraph.pipeline.jobs.extraction import Extraction, effective_size, uses_proposals
from partgraph.pipeline.jobs.learning import Chain, ModelTasks, Sample
from partgraph.pipeline.jobs.marks import Words
from partgraph.pipeline.jobs.mining import mining_settings
from partgraph.pipeline.jobs.scene_evaluation import SceneProtocol, plan_scenes
from partgraph.stages import evaluate_mining as stage
from partgraph.stages.evaluate_mining import FILES, Case, Detections, Setup
from partgraph.stages.extract import Extractor

TEMPLATES_ONLY = "classes", "templates", "start", "split", "negatives", "mix", "rivals", "uniform"
"""The settings that mean nothing with an annotation."""
PASSED_TO_MINE = "complete", "features", "weights", "preset", "iterations", "tau", "mining"
TAU_FACTORS = (0.6, 0.85, 1.1, 1.5)
"""The plot of growth mines again with tau at these multiples of a part's mean penalty."""

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Lens = tuple[Camera | None, depth.Unit]


class EvaluateMiningJob(Job):
    """The settings of `evaluate mining`; docs/evaluating.md describes them."""

    kind = "evaluate-mining"

    datasets: Locations = Field(min_length=1)
    classes: Words = ()
    truth: str = "truth.json"
    annotation: FileNames = ()
    complete: bool = False
    leave_out: FileNames = ()
    templates: int = Field(3, ge=1)
    start: Start = "box"
    split: bool = False
    negatives: Location | None = None
    mix: bool = False
    rivals: bool = False
    uniform: bool = False
    sweep: bool = True
    features: str = "patches"
    weights: Location | None = None
    preset: str = "default"
    iterations: int | None = None
    tau: float | None = None
    mining: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_protocol(self) -> Self:
        foreign = TEMPLATES_ONLY if self.annotation else ("complete", "leave_out")
        for name in foreign:
            if getattr(self, name) != type(self).model_fields[name].default:
                relation = "is for templates, and cannot go with" if self.annotation else "needs"
                raise InputError(f"--{name.replace('_', '-')} {relation} --annotation.")
        return self

    def plan(self, run: Run) -> Publish[MiningEvaluation] | Publish[SceneEvaluation]:
        """From the annotation if there is one, and else from templates."""
        if not self.annotation:
            return self._plan_trials(run)
        settings = {name: getattr(self, name) for name in PASSED_TO_MINE}
        scenes = SceneProtocol(self.truth, self.annotation, self.leave_out, settings)
        return plan_scenes(run, self.datasets, scenes)

    def _plan_trials(self, run: Run) -> Publish[MiningEvaluation]:
        """extract -> for each trial: mine -> detect -> (rivals) -> evaluate -> report"""
        settings = mining_settings(self.preset, self.iterations, self.tau, self.mining)
        files = self._truth_files()
        classes = [self._cases(run, file) for file in files]
        negatives = self._negatives(run)

        propose = uses_proposals(self.features, settings)
        planned = []
        for file, cases, lens in zip(files, classes, map(self._lens, files), strict=True):
            for setup in self._setups(file, cases, negatives):
                size = effective_size(object_size(setup.marks()), setup.items) if propose else None
                extractor = Extractor(self.features, self.weights, *lens, size, settings.resolution)
                planned.append((file, setup, extractor))
        # One extraction for each camera and object size, so that trials share their images.
        extractions = {}
        for extractor in dict.fromkeys(one for _, _, one in planned):
            setups = [setup for _, setup, one in planned if one == extractor]
            items = {item.name: item for one in setups for item in one.items}
            named = any(len(one.marks().categories) > 1 for one in setups)
            inputs = Inputs(self.datasets[0], "image", tuple(items.values()))
            extractions[extractor] = Extraction.of(run, inputs, extractor, propose, named)
        trials = [
            _TrialTasks(extractions[extractor], file, setup, settings, self.rivals)
            for file, setup, extractor in planned
        ]
        growth = trials[0].growth() if self.sweep and settings.iterations else None

        def collect() -> MiningEvaluation:
            return MiningEvaluation(
                [t.scored.value for t in trials], growth.value if growth else ()
            )

        uses: dict[str, Any] = {"trials": [one.scored.key for one in trials], "growth": growth}
        uses["ids"] = [(file.image_ids, file.category_id) for file in files]
        return Publish(run, FILES, uses, collect, partial(_write, run, trials))

    def _truth_files(self) -> list[TruthFile]:
        files = [file for folder in self.datasets for file in find_truth(folder, self.truth)]
        if not files:
            raise InputError(f"No {self.truth} in {', '.join(self.datasets)} labels an object.")
        for name in self.classes:
            if not any(name in file.aliases for file in files):
                known = ", ".join(file.name for file in files)
                raise InputError(f"There is no class '{name}'; choose from {known}.")
        return [file for file in files if not self.classes or file.aliases & {*self.classes}]

    def _cases(self, run: Run, file: TruthFile) -> list[Case]:
        """The images that the truth lists, in its order."""
        masks, depths = file.part("masks"), file.part("depth")
        inputs = run.scan(file.part("images") or file.folder, exclude=[masks, depths])
        listed = [image for image in file.images if image.name not in inputs.skipped]
        names = [inputs.named(image.name).name for image in listed]
        inputs = inputs.only(names)
        if front_end(self.features).needs_depth:
            inputs = inputs.paired("depth", f"{file.folder}/depth")
        masked = inputs.paired("mask", masks, optional=True) if masks else inputs
        return [
            Case(
                image.name,
                _located(inputs, inputs.named(name)),
                truth_of(image),
                masked.named(name),
                image.size if min(image.size) else None,
            )
            for image, name in zip(listed, names, strict=True)
        ]

    def _negatives(self, run: Run) -> list[Case]:
        if self.negatives is None:
            if self.mix:
                raise InputError("--mix needs --negatives DIR.")
            return []
        if front_end(self.features).needs_depth:
            raise InputError("Negatives have no depth; list such images in the truth, with no box.")
        inputs = run.scan(self.negatives)
        return [Case(item.name, _located(inputs, item)) for item in inputs.distinct]

    def _lens(self, file: TruthFile) -> Lens:
        if not front_end(self.features).needs_depth:
            return None, None
        location = f"{file.folder}/camera.json"
        return depth.read_camera(read_file(location), location)

    def _setups(self, file: TruthFile, cases: list[Case], negatives: list[Case]) -> Iterator[Setup]:
        labelled = [case for case in cases if case.labels.boxes]
        if len(labelled) < 2:
            raise InputError(f"{file.name} needs boxes in two images or more in {self.truth}.")
        templates = [None] if self.start == "none" else labelled[: self.templates]
        for seed, template in enumerate(templates):
            mined = tested = [case for case in cases if case is not template]
            absent, mixed = negatives, negatives if self.mix else []
            if self.split or self.rivals:
                mined, tested = protocol.split(tested, seed)
                mixed, absent = protocol.split(negatives, seed) if self.mix else ([], negatives)
            unique = {case.item.digest: case for case in (*mixed, *mined, template) if case}
            ordered = [unique[digest] for digest in sorted(unique)]
            images = template, ordered, tested, absent
            yield Setup(file.group, file.name, self.start, *images, self.uniform)


def _located(inputs: Inputs, item: Item) -> Item:
    """The item under its whole path, since classes may use the same file names."""
    return replace(item, name=posixpath.join(inputs.source, item.name))


class _TrialTasks:
    """The tasks of one trial."""

    def __init__(
        self, extraction: Extraction, file: TruthFile, setup: Setup, settings: Mining, rivals: bool
    ) -> None:
        self.file, self.planned, self.settings = file, setup, settings
        self.graphs, scenes, run = extraction.graphs, extraction.scenes, extraction.graphs.owner
        marked = [setup.template.item] if setup.template else []
        sample = Sample(extraction, [case.item for case in setup.mined], settings.sample, marked)
        learning = ModelTasks(sample, setup.marks(), settings, uniform=setup.uniform, lenient=True)
        self.mined, [tasks] = learning.model, learning.classes.values()
        self.chain = tasks.chains[0]

        def detect() -> Detections:
            return stage.detect(self.setup, scenes, self.mined.value)

        uses = {"model": self.mined, "inputs": [case.item.digest for case in setup.searched]}
        self.found: Compute[Detections] = Compute(run, "detect", Detections, detect, uses)

        def compare() -> dict[str, Scores]:
            if not (first := self.chain.first.value):
                return {}
            size = self.mined.value.classes[0].part_count
            return stage.run_rivals(
                self.setup, scenes, settings, self.chain.start.in_images(first), size
            )

        truth = [case.fingerprint for case in (*setup.mined, *setup.searched)]
        uses = {"detections": self.found, "truth": truth, "class": (file.group, file.name)}
        uses |= {"start": setup.start, "version": stage.VERSION}
        others = Compute(run, "rivals", dict[str, Scores], compare, uses) if rivals else None

        def score() -> MiningTrial:
            theirs = others.value if others else {}
            trial = stage.score(self.setup, scenes, self.mined.value, self.found.value, theirs)
            return replace(trial, failure=self._failure())

        self.scored: Compute[MiningTrial] = Compute(
            run, "evaluate", MiningTrial, score, {**uses, "rivals": others}
        )

    @property
    def setup(self) -> Setup:
        """The planned trial without the images that could not be read."""
        planned, packs = self.planned, self.graphs.packs()
        if planned.template:
            self.graphs.check_readable(planned.template.item)
        mined, tested, negatives = (
            [case for case in cases if case.item.digest in packs]
            for cases in (planned.mined, planned.tested, planned.negatives)
        )
        return replace(planned, mined=mined, tested=tested, negatives=negatives)

    def growth(self) -> Compute[list[tuple[float, int]]]:
        """The task that gives the pattern's size at several values of tau (Fig. 10)."""

        def tau(factor: float) -> float | None:
            model = self.chain.model()
            value = factor * model.history[-1].energy if model else 0
            return value if 0 < value < math.inf else None

        chains = [
            Chain(self.chain.start, partial(tau, one), {"first model": self.chain.last, "tau": one})
            for one in TAU_FACTORS
        ]

        def sizes() -> list[tuple[float, int]]:
            models = [*self.mined.value.classes, *(chain.finished() for chain in chains)]
            return sorted((model.tau, model.part_count) for model in models if model)

        hint, ends = list[tuple[float, int]], [chain.last for chain in chains]
        return Compute(self.graphs.owner, "growth", hint, sizes, {"model": self.mined}, ends)

    def _failure(self) -> str:
        """Why mining could not start, if it could not."""
        try:
            if not self.mined.value.classes:
                self.chain.start.template(self.settings)
        except InputError as error:
            return str(error)
        return ""


def _write(
    run: Run, trials: Sequence[_TrialTasks], evaluation: MiningEvaluation, folder: Path
) -> list[str]:
    from partgraph.data.report.evaluate_mining import evaluation_json, evaluation_report

    (folder / "results").mkdir()
    worst = []
    for number, (tasks, trial) in enumerate(zip(trials, evaluation.trials, strict=True)):
        results = coco_results(tasks.file, trial.found)
        (folder / "results" / f"{number}.json").write_text(json.dumps(results), "utf-8")
        if not number or trials[number - 1].file is not tasks.file:
            worst += stage.draw_worst(tasks.setup, tasks.found.value, trial)
    means = evaluation.by_dataset()
    page = evaluation_report(
        evaluation, worst, title=", ".join(means), stages=run.stages(), skipped=run.skipped()
    )
    (folder / "report.html").write_bytes(page)
    (folder / "evaluation.json").write_bytes(evaluation_json(evaluation))
    lines = [
        f"{name}: " + ", ".join(f"{METRICS[key]} {value:.3g}" for key, value in scores.items())
        for name, scores in means.items()
    ]
    return lines + [
        f"Could not mine {trial.category} from {trial.template or 'no template'}: {trial.failure}"
        for trial in evaluation.trials
        if trial.failure
    ]


@overload
def evaluate_mining(
    datasets: Paths,
    output: str | os.PathLike[str] | None = None,
    *,
    annotation: None = None,
    progress: bool = False,
    **settings: Any,
) -> MiningEvaluation: ...


@overload
def evaluate_mining(
    datasets: Paths,
    output: str | os.PathLike[str] | None = None,
    *,
    annotation: Paths,
    progress: bool = False,
    **settings: Any,
) -> SceneEvaluation: ...


def evaluate_mining(
    datasets: Paths,
    output: str | os.PathLike[str] | None = None,
    *,
    annotation: Paths | None = None,
    progress: bool = False,
    **settings: Any,
) -> MiningEvaluation | SceneEvaluation:
    """Mine labelled data sets, and score the results against the truth.

    Args:
        datasets: Folders with `truth.json` (COCO) and `images/`, or with one such folder a class.
        output: The folder for the files. Without one, none is written.
        annotation: The file of marks in each set's folder, from which all its classes are mined
            into one model. Without one, each class is mined alone, from a few templates.
        settings: Any setting of docs/evaluating.md, such as `features`, `start` or `negatives`.
    """
    from partgraph.pipeline.engine.running import execute

    job = EvaluateMiningJob.of(datasets=datasets, output=output, annotation=annotation, **settings)
    result: MiningEvaluation | SceneEvaluation = execute(job, progress).result
    return result

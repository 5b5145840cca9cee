"""`evaluate mining --annotation`: mine all classes of each set from its marks, and score them."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from partgraph.core.errors import InputError
from partgraph.core.evaluation.scene_sets import SceneEvaluation
from partgraph.core.features import front_end
from partgraph.data.annotations.coco import write_coco
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.truth import TruthFolder, read_truth, truth_folders
from partgraph.data.inputs.listing import Inputs
from partgraph.pipeline.engine.artifacts import Publish
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.jobs.marks import gather_examples
from partgraph.pipeline.jobs.mining import MineJob
from partgraph.stages import evaluate_scenes as stage
from partgraph.stages.evaluate_mining import FILES


@dataclass(frozen=True)
class SceneProtocol:
    """How each set is mined and scored. Files are named from the set's folder.

    Attributes:
        annotation: All that the miner is told.
        leave_out: More annotation files, whose marked images are not scored either.
        settings: Those of `mine`, apart from its input and its marks.
    """

    truth: str
    annotation: Sequence[str]
    leave_out: Sequence[str]
    settings: Mapping[str, Any]


def plan_scenes(
    run: Run, datasets: Sequence[str], protocol: SceneProtocol
) -> Publish[SceneEvaluation]:
    """For each set, the tasks of `mine` up to detect; then one report."""
    found = (one for dataset in datasets for one in truth_folders(dataset, protocol.truth))
    folders = list({one.location: one for one in found}.values())
    namesakes = Counter(one.name for one in folders)
    sets = {
        one.name if namesakes[one.name] == 1 else one.shown: _SceneSet(run, one, protocol)
        for one in folders
    }

    def collect() -> SceneEvaluation:
        return SceneEvaluation({name: stage.score(*one.compared()) for name, one in sets.items()})

    uses = {
        "detections": [one.mining.key for one in sets.values()],
        "truth": [(name, one.truth) for name, one in sets.items()],
        "version": stage.VERSION,
    }
    return Publish(run, FILES, uses, collect, partial(_write, run, sets))


class _SceneSet:
    """One set's tasks. `mine` plans them, and is never given the truth.

    Attributes:
        truth: Of the images to score, under the names that the input has for them.
    """

    def __init__(self, run: Run, folder: TruthFolder, protocol: SceneProtocol) -> None:
        if "images" not in folder.beside:
            raise InputError(f"With --annotation, {folder.shown} needs a folder called images.")
        within = partial(posixpath.join, folder.location)
        marks = [within(name) for name in protocol.annotation]
        settings = {**protocol.settings, "input": within("images"), "annotation": marks}
        if front_end(settings["features"]).needs_depth:
            settings |= {"depth": within("depth"), "camera": within("camera.json")}
        self.mining = MineJob.of(**settings, min_score=0).plan(run)
        run.tasks.remove(self.mining)  # It gives the labels, and must not write mine's files.
        self.inputs = inputs = run.scans[-1]

        location = within(protocol.truth)
        truth, given = read_truth(location), gather_examples(inputs, inputs.source, files=marks)
        _check_classes(given.annotations.categories, truth, location)
        marked = [*given.items]
        for name in protocol.leave_out:
            marked += gather_examples(inputs, inputs.source, files=[within(name)]).items
        self.truth = _without(truth, inputs, {item.digest for item in marked})
        if not any(self.truth.counts().values()):
            raise InputError(f"{location} has no object to score outside the marked images.")

    def compared(self) -> tuple[Labels, Labels, float]:
        """Every candidate, the truth, and the model's threshold, once the tasks have run."""
        result = self.mining.result
        return result.labels, self.truth, result.model.model.threshold


def _check_classes(marked: Sequence[str], truth: Labels, location: str) -> None:
    known = ", ".join(truth.class_index)
    if not marked:
        raise InputError(f"The annotation marks no object; mark one of {known}, as in {location}.")
    for name in marked:
        if name not in truth.class_index:
            raise InputError(f"The class '{name}' is marked, but {location} has only {known}.")


def _without(truth: Labels, inputs: Inputs, digests: set[str]) -> Labels:
    """Images go by content, since the copies of a marked image get its marks."""
    listed = [image for image in truth.images if image.name not in inputs.skipped]
    named = ((image, inputs.named(image.name)) for image in listed)
    kept = [replace(image, name=item.name) for image, item in named if item.digest not in digests]
    return replace(truth, images=kept)


def _write(
    run: Run, sets: Mapping[str, _SceneSet], evaluation: SceneEvaluation, folder: Path
) -> list[str]:
    from partgraph.data.report.evaluate_scenes import scenes_json, scenes_report, scenes_summary

    (folder / "results").mkdir()
    worst = []
    for number, (name, one) in enumerate(sets.items()):
        (folder / "results" / f"{number}.json").write_bytes(write_coco(one.mining.result.labels))
        drawn = stage.draw_worst(*one.compared(), one.inputs)
        worst += [(f"{name}: {image}", picture) for image, picture in drawn]
    page = scenes_report(evaluation, worst, stages=run.stages(), skipped=run.skipped())
    (folder / "report.html").write_bytes(page)
    (folder / "evaluation.json").write_bytes(scenes_json(evaluation))
    return scenes_summary(evaluation)

"""What `mine` and `detect` share: extract, detect, and publish the labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field

from partgraph.core import mining
from partgraph.core.errors import InputError
from partgraph.core.features import front_end
from partgraph.core.graph import Graph
from partgraph.core.mining import Model
from partgraph.core.picture import Camera
from partgraph.data.coco import write_coco
from partgraph.data.depth import Unit, metres_per_count, read_camera
from partgraph.data.inputs import Inputs
from partgraph.data.labels import Labels
from partgraph.data.sources import pictures
from partgraph.data.text import read_file
from partgraph.pipeline.graph import PerItem, Run, Task, require_readable
from partgraph.pipeline.jobs import Images, Job, Location
from partgraph.pipeline.results import Detector, Result, check_depth
from partgraph.pipeline.running import Outcome
from partgraph.stages.detect import Candidates, find
from partgraph.stages.extract import Extractor

FILES = ("detections.json", "report.html")
DOUBTS_LISTED, DOUBTS_SAID = 20, 3
"""Least certain images in run.json, and in the closing summary."""


class LabelJob(Job):
    """The settings that `mine` and `detect` share; docs/settings.md describes them."""

    input: Images
    depth: Location | None = None
    camera: Location | None = None
    depth_unit: str | float | None = None
    weights: Location | None = None
    stride: int = Field(1, ge=1)
    min_score: float | None = Field(None, ge=0, le=1)

    def with_depth(self, inputs: Inputs, features: str, folder: str | None) -> Inputs:
        """The inputs with their depth maps, if these features read any."""
        if folder and front_end(features).needs_depth:
            if not self.camera:
                raise InputError(f"The depth in {folder} needs intrinsics: give --camera FILE.")
            inputs = inputs.paired("depth", folder)
        check_depth(features, inputs)
        return inputs

    def intrinsics(self, features: str) -> tuple[Camera | None, Unit]:
        """The camera and the depth unit, if these features read them."""
        if not self.camera or not front_end(features).needs_depth:
            return None, None
        camera, unit = read_camera(read_file(self.camera), self.camera)
        return camera, metres_per_count(self.depth_unit) if self.depth_unit else unit


def extract_graphs(
    run: Run,
    inputs: Inputs,
    features: str,
    weights: str | None = None,
    camera: Camera | None = None,
    depth_unit: Unit = None,
) -> PerItem[Graph]:
    """The extract task."""
    extractor = Extractor(features, weights, camera, depth_unit)
    return PerItem(run, "extract", Graph, inputs, extractor, extractor.ingredients())


def extractor_of(graphs: PerItem[Graph]) -> Extractor:
    """What made these graphs."""
    assert isinstance(graphs.function, Extractor)
    return graphs.function


def detect_in(
    graphs: PerItem[Graph], load: Callable[[], Model], identity: Task | str
) -> PerItem[Candidates]:
    """The detect task, for the model that `load` gives on a worker and `identity` stands for."""
    function = partial(find, load, extractor_of(graphs))
    uses = {"model": identity, "version": mining.VERSION}
    return PerItem(graphs.owner, "detect", Candidates, graphs.inputs, function, uses, over=graphs)


def collect(job: LabelJob, found: PerItem[Candidates], model: Model) -> Result:
    """The labels that pass the threshold."""
    require_readable(found.over or found)
    threshold = model.threshold if job.min_score is None else job.min_score
    values, inputs = found.values(), found.inputs
    images = [values[i.name].labelled(i, threshold) for i in inputs.items if i.name in values]
    labels = Labels(images, model.point_names, model.part_count, model.category)
    return Result(labels, Detector(model, job.weights), threshold, inputs)


def write(run: Run, result: Result, folder: Path, chosen: bool = False) -> list[str]:
    """Write detections.json and report.html, and sum them up.

    Args:
        chosen: Whether the miner chose the example.
    """
    from partgraph.data.report.mining import Template, mining_report
    from partgraph.data.report.page import folder_link

    inputs, model = result.inputs, result.model.model

    def previews(names: Sequence[str], side: int) -> Any:
        return pictures(inputs.only(names).items, side)

    example = model.examples[0]
    page = mining_report(
        result.labels,
        None if inputs.kind == "graph" else previews,
        title=Path(inputs.source).name or result.labels.category,
        threshold=result.threshold,
        template=Template(result.example, model.layout, example.box, example.points, chosen),
        history=model.history,
        stages=run.stages(),
        skipped=run.skipped(),
        settings=run.job.settings(),
        link=folder_link(inputs.source, run.job.output or ""),
    )
    (folder / "report.html").write_bytes(page)
    (folder / "detections.json").write_bytes(write_coco(result.labels))
    doubts = [one for one in result.least_certain(DOUBTS_LISTED) if one.best_score is not None]
    run.facts["threshold"] = result.threshold
    run.facts["least_certain"] = [{"file": one.name, "score": one.best_score} for one in doubts]
    found = [image for image in result.labels.images if image.detections]
    objects = sum(len(image.detections) for image in found)
    noun = {"image": "images", "video": "frames", "graph": "graphs"}[inputs.kind]
    lines = [
        f"Found {objects:,} {'object' if objects == 1 else 'objects'} in {len(found):,} of "
        f"{len(result):,} {noun}, with a score of {result.threshold:.2g} or more."
    ]
    if doubts:
        said = (f"{one.name} ({one.best_score:.2f})" for one in doubts[:DOUBTS_SAID])
        lines.append(f"Least certain: {', '.join(said)}")
    return lines


def result_of(outcome: Outcome) -> Result:
    """The job's result, with the run's own facts added."""
    output = outcome.files[0].parent if outcome.files else None
    result: Result = outcome.result
    return replace(result, stages=outcome.stages, skipped=outcome.skipped, output=output)

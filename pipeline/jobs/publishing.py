"""The labels of `mine` and `detect`: their result, their files and their summary."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from partgraph.core.annotation import AnnotationSet
from partgraph.core.detection.point_tracks import with_neighbours
from partgraph.core.review import review_order
from partgraph.data.annotations.changes import NOT_OURS, count_changes, read_boxes
from partgraph.data.annotations.coco import write_coco
from partgraph.data.annotations.labels import Labels
from partgraph.data.files import locations
from partgraph.data.inputs.sources import pictures
from partgraph.data.report.quality import summary_lines
from partgraph.pipeline.engine.artifacts import REPORT, PerItem, require_readable
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.running import Outcome
from partgraph.pipeline.jobs.labelling import LabelJob
from partgraph.pipeline.jobs.masking import SegmentTask
from partgraph.pipeline.results import Detector, Result
from partgraph.stages.detect import ImageDetections
from partgraph.stages.segment import final_labels, with_masks

FILES = ("detections.json", REPORT)
DOUBTS_LISTED, DOUBTS_SAID = 1000, 3
"""Least certain images in run.json, and in the closing summary."""


def collect(
    job: LabelJob,
    found: PerItem[ImageDetections],
    detector: Detector,
    marks: AnnotationSet | None = None,
    masks: SegmentTask | None = None,
) -> Result:
    """The user's marks, and the model's labels that pass the threshold."""
    require_readable(found.over[0])
    model = detector.model
    threshold = model.threshold if job.min_score is None else job.min_score
    values, inputs, said = found.values(), found.inputs, marks.by_image() if marks else {}
    for item in (one for one in inputs.items if one.digest in said):
        values[item.name] = final_labels(values[item.name], said[item.digest], model)
    images = [values[i.name].labelled(i, threshold) for i in inputs.items if i.name in values]
    made = masks.values() if masks else {}
    images = [
        replace(one, detections=with_masks(one.detections, made[one.name]))
        if one.name in made
        else one
        for one in images
    ]
    if inputs.kind == "video" and any(one.point_model for one in model.classes):
        steadied = zip(images, with_neighbours([one.detections for one in images]), strict=True)
        images = [replace(one, detections=detections) for one, detections in steadied]
    complete = set(marks.complete if marks else ())
    names = [i.name for i in inputs.items if i.name in values and i.digest not in complete]
    order = review_order([values[name].detections for name in names], model.threshold)
    reasons = {names[one.image]: one.reason for one in order}
    return Result(Labels(images, detector.categories), detector, threshold, inputs, reasons=reasons)


def write(run: Run, result: Result, folder: Path, chosen: bool = False) -> list[str]:
    """Write detections.json, and sum it up. The report follows once that is in OUT.

    Args:
        chosen: Whether the miner chose the example.
    """
    inputs, counts = result.inputs, result.labels.counts()
    run.report = partial(_report, run, result, chosen)
    (folder / "detections.json").write_bytes(write_coco(result.labels))
    scores = {image.name: image.best_score or 0.0 for image in result.labels.images}
    doubts = list(islice(result.reasons.items(), DOUBTS_LISTED))
    run.facts["threshold"] = result.threshold
    run.facts["least_certain"] = [
        {"file": name, "score": scores[name], "reason": reason} for name, reason in doubts
    ]
    run.facts["changes"] = changes = _changes(run, result.labels)
    run.facts["estimates"] = estimates = {
        name: {"precision": one.precision, "recall": one.recall, "marks": one.marks}
        for name, one in result.estimates.items()
    }
    found = [image for image in result.labels.images if image.detections]
    objects = sum(counts.values())
    noun = {"image": "images", "video": "frames", "graph": "graphs"}[inputs.kind]
    lines = [
        f"Found {objects:,} {'object' if objects == 1 else 'objects'} in {len(found):,} of "
        f"{len(result):,} {noun}, with a score of {result.threshold:.2g} or more."
    ]
    if len(counts) > 1:
        each = ", ".join(f"{name} {count:,}" for name, count in counts.items())
        lines.append(f"By class: {each}")
    lines += summary_lines(estimates, changes)
    if doubts:
        said = (f"{name} ({reason})" for name, reason in doubts[:DOUBTS_SAID])
        lines.append(f"Least certain: {', '.join(said)}")
    return lines


def _changes(run: Run, labels: Labels) -> dict[str, int] | None:
    """Against the labels that are in OUT now, if there are any that can be read."""
    assert run.outputs is not None
    path = run.outputs.folder / "detections.json"
    try:
        return count_changes(read_boxes(path.read_bytes()), labels)
    except (OSError, *NOT_OURS):
        return None


def _report(run: Run, result: Result, chosen: bool) -> bytes:
    from partgraph.data.report.mining import Template, mining_report
    from partgraph.data.report.page import folder_link

    inputs, counts = result.inputs, result.labels.counts()
    threads = (run.job.workers or 1) if run.job.scheduler else run.workers.count

    def previews(names: Sequence[str], side: int) -> Any:
        return pictures(inputs.only(names).items, side, threads)

    templates = {}
    for name, mined in zip(counts, result.model.classes, strict=True):
        image, first = result.examples.get(name), mined.examples[0]
        templates[name] = Template(
            image, mined.layout, first.box, first.points, chosen, mined.history
        )
    return mining_report(
        result.labels,
        None if inputs.kind == "graph" else previews,
        title=locations.file_name(inputs.source) or ", ".join(counts),
        threshold=result.threshold,
        templates=templates,
        stages=run.stages(),
        skipped=run.skipped(),
        settings=run.job.settings(),
        link=folder_link(inputs.source, run.job.output or ""),
        **{name: run.facts[name] for name in ("least_certain", "estimates", "changes")},
    )


def result_of(outcome: Outcome) -> Result:
    """The job's result, with the run's own facts added."""
    output = outcome.files[0].parent if outcome.files else None
    result: Result = outcome.result
    return replace(result, stages=outcome.stages, skipped=outcome.skipped, output=output)

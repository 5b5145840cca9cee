"""The labels of `mine` and `detect`: their result, their files and their summary."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from partgraph.core.annotation import AnnotationSet
from partgraph.core.arrays import Array
from partgraph.core.detection.point_tracks import with_neighbours
from partgraph.core.model import Model
from partgraph.data.annotations.changes import LabelBoxes, count_changes
from partgraph.data.annotations.encoded import EncodedImages
from partgraph.data.annotations.labels import LabelledImage, Labels
from partgraph.data.files import locations
from partgraph.data.inputs.sources import Source, pictures
from partgraph.data.report.quality import summary_lines
from partgraph.data.store import archive
from partgraph.pipeline.engine.artifacts import REPORT, PerItem, require_readable
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.running import Outcome
from partgraph.pipeline.engine.versions import versions
from partgraph.pipeline.jobs.labelling import LabelJob
from partgraph.pipeline.jobs.masking import SegmentTask
from partgraph.pipeline.results import Detector, Result
from partgraph.stages import labels
from partgraph.stages.detect import ImageDetections

DETECTIONS = "detections.json"
FILES = (DETECTIONS, REPORT)

FRAMES_AT_ONCE = 256
"""Of a video, those whose labels are in memory while they are checked against each other."""

DOUBTS_LISTED, DOUBTS_SAID = 1000, 3
"""Least certain images in run.json, and in the closing summary."""


class LabelsTask(PerItem[Array]):
    """Each image's final labels, encoded by the workers. It counts as part of the report.

    Args:
        model: Gives it on a worker.
    """

    counted = False

    def __init__(
        self,
        job: LabelJob,
        found: PerItem[ImageDetections],
        model: Callable[[], Model],
        marks: AnnotationSet | None = None,
        masks: SegmentTask | None = None,
    ) -> None:
        self._found, self._masks, self._min_score = found, masks, job.min_score
        self._complete = marks.complete if marks else ()
        function = partial(labels.encode, model, marks.by_image() if marks else {}, job.min_score)
        version = labels.VERSION, versions()["partgraph"]
        uses = {"marks": marks, "threshold": job.min_score, "version": version}
        over: list[PerItem[Any]] = [found, masks] if masks else [found]
        super().__init__(found.owner, "report", Array, found.inputs, function, uses, over)

    def units(self) -> int:
        return 0

    def result(self, detector: Detector) -> Result:
        """The user's marks, and the model's labels that pass the threshold."""
        require_readable(self._found.over[0])
        model, inputs, categories = detector.model, self.inputs, detector.categories
        records = chain(self.packs().items(), self._without_masks())
        images, reasons = labels.gather(records, inputs.items, categories, self._complete)
        if inputs.kind == "video" and any(one.point_model for one in model.classes):
            images = EncodedImages.encode(_steadied(images), categories)
        threshold = model.threshold if self._min_score is None else self._min_score
        return Result(Labels(images, categories), detector, threshold, inputs, reasons=reasons)

    def _without_masks(self) -> Iterator[tuple[str, Array]]:
        """An image whose masks failed keeps its boxes and its marks."""
        failed = self._masks.failed() if self._masks else ()
        for key, found in self._found.packs().only(failed).items():
            yield key, self.function(Source(self.inputs.with_digest(key)), found)


def _steadied(frames: Sequence[LabelledImage]) -> Iterator[LabelledImage]:
    """`with_neighbours` on a stretch at a time, with one more frame at each end."""
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        before = min(start, 1)
        some = frames[start - before : start + FRAMES_AT_ONCE + 1]
        pairs = zip(some, with_neighbours([one.detections for one in some]), strict=True)
        for frame, detections in islice(pairs, before, before + FRAMES_AT_ONCE):
            yield replace(frame, detections=tuple(detections))


def write(run: Run, result: Result, folder: Path, chosen: bool = False) -> list[str]:
    """Write detections.json, and sum it up. The report follows once that is in OUT.

    Args:
        chosen: Whether the miner chose the example.
    """
    inputs, columns = result.inputs, result.encoded.columns
    run.report = partial(_report, run, result, chosen)
    with (folder / DETECTIONS).open("wb") as file:
        file.writelines(result.encoded.coco())
    doubts = list(islice(result.reasons.items(), DOUBTS_LISTED))
    listed = dict(doubts)
    scores = {
        name: columns.image(number).best_score or 0.0
        for number, name in enumerate(columns.names)
        if name in listed
    }
    run.facts["threshold"] = result.threshold
    run.facts["least_certain"] = [
        {"file": name, "score": scores[name], "reason": reason} for name, reason in doubts
    ]
    run.facts["changes"] = changes = _changes(run, result.labels, folder / DETECTIONS)
    run.facts["estimates"] = estimates = {
        name: {"precision": one.precision, "recall": one.recall, "marks": one.marks}
        for name, one in result.estimates.items()
    }
    found, counts = np.count_nonzero(columns.objects.counts), columns.counts()
    objects = sum(counts.values())
    noun = {"image": "images", "video": "frames", "graph": "graphs"}[inputs.kind]
    lines = [
        f"Found {objects:,} {'object' if objects == 1 else 'objects'} in {found:,} of "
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


def _changes(run: Run, now: Labels, staged: Path) -> dict[str, int] | None:
    """Against the last run's labels, if those are known. These are kept for the next."""
    assert run.outputs is not None
    earlier, boxes = run.outputs.summary(DETECTIONS), LabelBoxes.of(now)
    run.outputs.keep_summary(staged, archive.to_zip(boxes))
    if not archive.is_intact(earlier):
        return None
    return count_changes(archive.from_zip(earlier, LabelBoxes), boxes)


def _report(run: Run, result: Result, chosen: bool) -> bytes:
    from partgraph.data.report.mining import Template, mining_report
    from partgraph.data.report.page import folder_link

    inputs, classes = result.inputs, result.labels.class_index
    threads = (run.job.workers or 1) if run.job.scheduler else run.workers.count

    def previews(names: Sequence[str], side: int) -> Any:
        return pictures(inputs.only(names).items, side, threads)

    templates = {}
    for name, mined in zip(classes, result.model.classes, strict=True):
        image, first = result.examples.get(name), mined.examples[0]
        templates[name] = Template(
            image, mined.layout, first.box, first.points, chosen, mined.history
        )
    return mining_report(
        result.labels,
        None if inputs.kind == "graph" else previews,
        title=locations.file_name(inputs.source) or ", ".join(classes),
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

"""One run of `pick`: the images, the marks, the latest results, and the work that joins them."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from partgraph.core.annotation import AnnotationSet
from partgraph.core.errors import InputError
from partgraph.data.annotations.coco import read_coco
from partgraph.data.annotations.exports import DataSets
from partgraph.data.annotations.labels import Labels
from partgraph.data.files import locations
from partgraph.data.inputs.listing import scan
from partgraph.data.store.outputs import Outputs
from partgraph.pipeline.engine.progress import Progress
from partgraph.pipeline.engine.running import execute
from partgraph.pipeline.engine.settings import IN_MEMORY
from partgraph.pipeline.jobs import exporting
from partgraph.pipeline.jobs.mining import MineJob
from partgraph.pipeline.picker import importing
from partgraph.pipeline.picker.edits import Edit, MarkSet
from partgraph.pipeline.picker.marks_file import MarksFile
from partgraph.pipeline.picker.outlining import Outliner
from partgraph.pipeline.picker.pictures import Pictures
from partgraph.pipeline.picker.places import Places
from partgraph.pipeline.picker.review import Review
from partgraph.pipeline.picker.settings import inherited
from partgraph.pipeline.picker.worker import Worker


class Session:
    """All that the page can see and do.

    Attributes:
        names: The images to show, in name order. Of identical files there is one, since `mine`
            gives all of them its marks.
        notes: What the user should know about how the session began.
        results: The folder that `review` was read from.
        round: Rises whenever `review` is replaced.
    """

    def __init__(
        self, input: str, places: Places, annotation: Sequence[str] = (), **settings: Any
    ) -> None:
        """
        Args:
            annotation: More files to take marks from.
            settings: For `mine`, in place of the run's own.
        """
        self.results = places.results
        labels, record = _load(self.results) if self.results else (None, {})
        given = {name: value for name, value in settings.items() if value is not None}
        self._job = job = MineJob.parse(
            inherited(record, places) | given | {"input": input, "output": places.out}
        )
        others = job.output, job.cache, job.depth, job.negatives, job.negatives_depth
        self.inputs = scan(input, [one for one in others if one], ("image", "video"))
        self.pictures = Pictures(self.inputs)
        self.outliner = Outliner(self.inputs, job.weights, job.device)
        self.file = MarksFile(places.file, places.other_input or self.inputs.source)
        self.notes = _notes_on(places, record)
        self.review: Review | None = None
        self.round, self._mined_revision = 0, -1
        self._applied: set[str] = set()
        self._editing = threading.Lock()
        with importing.warnings_to(self.notes):
            if labels and self.results:
                self._take_up(self.results, labels, record)
            for file in (*annotation, *([str(places.foreign)] if places.foreign else [])):
                self._import(importing.marks_in_files(self.inputs, [locations.absolute(file)]))
        self.names = self._shown_names()
        self.worker = Worker()

    @property
    def stale(self) -> bool:
        """Whether the results lack some of the marks, or there are none."""
        return self.file.current()[1] != self._mined_revision

    def job(self) -> MineJob:
        """What Update runs."""
        marked = self.file.current()[0].images
        return self._job.model_copy(update={"annotation": (str(self.file.path),) * bool(marked)})

    def edit(self, edit: Edit) -> tuple[int, int]:
        """Save an edit, once however often it is sent. Gives the revisions before and after."""
        with self._editing:
            changes = [] if edit.id in self._applied else edit.changes
            revisions = self.file.change(lambda marks: marks.edited(changes, self.pictures.size))
            self._applied.add(edit.id)
            return revisions

    def update(self, progress: Progress) -> list[str]:
        """Mine again, and take up the draft and then the results."""
        self.file.restore()
        revision, job = self.file.current()[1], self.job()
        folder = Path(job.output or "")
        outcome = execute(job, progress, draft=partial(self._show_draft, folder))
        unchanged = self.file.current()[1] == revision
        self._show(folder, outcome.result.labels, exporting.load_record(folder))
        self._mined_revision = self.file.revision if unchanged else revision
        skipped = [f"Skipped {one['file']}: {one['reason']}" for one in outcome.skipped[:3]]
        return [*outcome.summary, *skipped]

    def export(self, progress: Progress, formats: list[str], min_score: float) -> list[str]:
        """Export the results, after an update if they lack any marks, or masks that it needs."""
        masks = not self._job.segment and any(name in DataSets.NEED_MASKS for name in formats)
        if masks:
            self._job = self._job.model_copy(update={"segment": True})
        if masks or self.stale:
            self.update(progress)
        assert self.results is not None
        progress.update("export", 0, 0)
        lines = [f"COCO: {self.results / 'detections.json'}"]
        if formats:
            done = exporting.export(
                self.results, formats, min_score=min_score, input=self._job.input
            )
            lines += [f"{name}: {path}" for name, path in done.paths.items()]
            if done.val:
                lines += [f"Images: {len(done.train):,} to train, {len(done.val):,} to validate"]
            lines += done.warnings
            lines += [f"An edited export is kept as {path}" for path in done.set_aside]
            lines += [f"Unreadable images left out: {len(done.skipped):,}"] * bool(done.skipped)
        return lines

    def _take_up(self, results: Path, labels: Labels, record: dict[str, Any]) -> None:
        """Begin from a run, and from all the marks that it was given."""
        then = record.get("digests", {})
        changed = {
            item.name
            for item in self.inputs.items
            if item.file and then.get(item.name, item.file.digest) != item.file.digest
        }
        present = set(self.inputs.names) - changed
        labels = replace(labels, images=[one for one in labels.images if one.name in present])
        if not labels.images:
            raise InputError(f"The results in {results} are not of these images.")
        settings, path = record.get("settings", {}), self.file.path
        seen = not path.exists() or (
            str(path) in settings.get("annotation", ())
            and path.stat().st_mtime <= (results / "run.json").stat().st_mtime
        )
        try:
            marks = importing.marks_of_run(self.inputs, settings, labels)
        except InputError as error:
            marks = importing.marks_in_labels(labels)
            self.notes.append(
                f"The run's marks are taken from its results, which hold no rejected boxes or "
                f"complete images, because of this: {error}"
            )
        self._import(marks)
        self._show(results, labels, record)
        self._mined_revision = self.file.revision if seen else -1

    def _import(self, others: AnnotationSet) -> None:
        self.file.change(lambda marks: importing.with_imported(marks, others, self.pictures.size))

    def _show_draft(
        self, folder: Path, labels: Labels, threshold: float, reasons: dict[str, str]
    ) -> None:
        """It is only shown: exports wait for the results. A class renamed since is left out."""
        marks = self.file.current()[0]
        names = {one.name for one in marks.classes.values()}
        labels = replace(labels, categories=tuple(o for o in labels.categories if o.name in names))
        ranking = [{"file": name, "reason": reason} for name, reason in reasons.items()]
        record = {"threshold": threshold, "least_certain": ranking}
        self.review = Review(folder, labels, record, self.inputs, marks)
        self.round += 1

    def _show(self, folder: Path, labels: Labels, record: dict[str, Any]) -> None:
        def with_classes(marks: MarkSet) -> MarkSet:
            marks = marks.copy()
            for one in labels.categories:
                marks.class_key(one.name, one.point_names)
            return marks

        self.file.change(with_classes)
        self.review = Review(folder, labels, record, self.inputs, self.file.current()[0])
        self.outliner.learn_from(folder)
        self.results = folder
        self.round += 1

    def _shown_names(self) -> list[str]:
        marked, stride = self.file.current()[0].images, self._job.stride
        items = [i for n, i in enumerate(self.inputs.items) if n % stride == 0 or i.name in marked]
        first = {item.digest: item.name for item in items[::-1]}
        first |= {item.digest: item.name for item in items if item.name in marked}
        names = [i.name for i in items if first[i.digest] == i.name or i.name in marked]
        if copies := len(items) - len(names):
            self.notes.append(f"Exact copies of other images are not listed: {copies:,}.")
        return names


def _load(results: Path) -> tuple[Labels, dict[str, Any]]:
    """The labels and the record of one and the same run."""
    path = results / "detections.json"
    with Outputs(results).reading():
        if not path.is_file():
            raise InputError(f"{results} has no {path.name}. Give the folder of a mine or detect.")
        labels = read_coco(path.read_bytes(), str(path), masks=True)
        return labels, exporting.load_record(results)


def _notes_on(places: Places, record: dict[str, Any]) -> list[str]:
    notes = []
    if places.foreign:
        notes.append(f"{places.foreign} stays as it is. Marks go to {places.file}.")
    if places.other_input:
        notes.append(
            f"The marks in {places.file} were drawn on {places.other_input}. "
            "If these are other images, finish now and give -o another file."
        )
    if record.get("settings", {}).get("negatives") == IN_MEMORY:
        notes.append("The run's negatives were not files, so Update mines without them.")
    return notes

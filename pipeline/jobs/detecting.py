"""`detect`: apply a mined model to other images."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from partgraph.core.errors import InputError
from partgraph.core.mining import Model
from partgraph.data.store.archive import digest
from partgraph.data.store.models import load_model, load_with_styles
from partgraph.pipeline.engine.artifacts import Publish
from partgraph.pipeline.engine.flow import Run
from partgraph.pipeline.engine.running import execute
from partgraph.pipeline.engine.settings import Images
from partgraph.pipeline.jobs import labelling, masking, publishing
from partgraph.pipeline.jobs.extraction import Extraction
from partgraph.pipeline.jobs.labelling import LabelJob
from partgraph.pipeline.results import Detector, Result
from partgraph.stages.batches import Held
from partgraph.stages.extract import OWN_GRAPHS
from partgraph.stages.segment import Styles


class DetectJob(LabelJob):
    """The settings of `detect`."""

    kind = "detect"

    model: Images

    def plan(self, run: Run) -> Publish[Result]:
        """extract -> (propose) -> detect -> (segment) -> report"""
        detector = self._detector()
        load = Held(detector.model)
        features = load().schema.front_end
        kinds = ("graph",) if features == OWN_GRAPHS else ("image", "video")
        inputs = run.scan(self.input, kinds, exclude=[self.depth])
        inputs = self.with_depth(inputs.only(inputs.names[:: self.stride]), features, self.depth)
        extractor = self.extractor(features, load().object_size, load().resolution, inputs)
        propose = load().classifier is not None
        extraction = Extraction.of(run, inputs, extractor, propose, load().needs_keypoints)
        found = labelling.detect_in(extraction, load, load.digest)
        masks, styles = None, Held(detector.styles)
        if self.segments(bool(detector.styles)):
            masks = masking.SegmentTask(self, found, load, styles, styles.digest)
        labels = publishing.LabelsTask(self, found, load, masks=masks)
        return Publish(
            run,
            publishing.FILES,
            {"detections": found, "masks": masks},
            partial(labels.result, detector),
            partial(publishing.write, run),
            partial(_is_model, load),
        )

    def _detector(self) -> Detector:
        model: Any = self.model.model if isinstance(self.model, Result) else self.model
        styles: Styles = {}
        if isinstance(model, str):
            model, styles = load_with_styles(model)
        elif isinstance(model, Detector):
            model, styles = model.model, model.styles
        if not isinstance(model, Model):
            raise InputError("The model must be a path, or what mine or load_model returned.")
        return Detector(model, self.weights, styles=styles)


def _is_model(model: Held[Model], path: Path) -> bool:
    """Whether this very model lies there. It may have been given as a copy, or in memory."""
    try:
        return digest(load_model(path)) == model.digest
    except InputError:
        return False


def detect(
    model: str | os.PathLike[str] | Detector | Result,
    input: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    min_score: float | None = None,
    segment: bool | None = None,
    progress: bool = False,
    **settings: Any,
) -> Result:
    """Label images with a mined model.

    Args:
        model: The path of a `model.zarr`, or what `mine` or `load_model` returned.
        input: A folder, video file or URL; or a list or dictionary of paths, arrays or graphs.
        output: The folder for the files. Without one, none is written.
        min_score: The least score to keep. By default the model's threshold.
        segment: Whether each object gets a mask. By default, if the model learned from masks.
        settings: Any other setting of docs/settings.md, such as `cache`, `workers` or `stride`.
    """
    held = model.model if isinstance(model, Result) else model
    if isinstance(held, Detector):
        settings.setdefault("weights", held.weights)
    settings |= {"min_score": min_score, "segment": segment}
    job = DetectJob.of(model=model, input=input, output=output, **settings)
    return publishing.result_of(execute(job, progress))

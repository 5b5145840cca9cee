"""The settings and the detect task that `mine` and `detect` share."""

from collections.abc import Callable
from functools import partial

from pydantic import Field

from partgraph.core import detection
from partgraph.core.errors import InputError
from partgraph.core.features import front_end
from partgraph.core.mining import Model
from partgraph.data.files.text import read_file
from partgraph.data.inputs.depth import metres_per_count, read_camera
from partgraph.data.inputs.listing import Inputs
from partgraph.pipeline.engine.artifacts import PerItem
from partgraph.pipeline.engine.flow import Task
from partgraph.pipeline.engine.job import Job
from partgraph.pipeline.engine.settings import Images, Location
from partgraph.pipeline.jobs.extraction import Extraction, effective_size
from partgraph.pipeline.results import check_depth
from partgraph.stages.detect import ImageDetections, find
from partgraph.stages.extract import Extractor


class LabelJob(Job):
    """The settings that `mine` and `detect` share; docs/settings.md describes them."""

    input: Images
    depth: Location | None = None
    camera: Location | None = None
    depth_unit: str | float | None = None
    weights: Location | None = None
    stride: int = Field(1, ge=1)
    min_score: float | None = Field(None, ge=0, le=1)
    segment: bool | None = None

    def segments(self, taught: bool) -> bool:
        """Whether to make masks. By default, if the user's own masks have `taught`."""
        return taught if self.segment is None else self.segment

    def with_depth(self, inputs: Inputs, features: str, folder: str | None) -> Inputs:
        """The inputs with their depth maps, if these features read any."""
        if folder and front_end(features).needs_depth:
            if not self.camera:
                raise InputError(f"The depth in {folder} needs intrinsics: give --camera FILE.")
            inputs = inputs.paired("depth", folder)
        check_depth(features, inputs)
        return inputs

    def extractor(
        self, features: str, object_size: float | None, resolution: float, inputs: Inputs
    ) -> Extractor:
        """With the camera and the depth unit, if these features read them."""
        if not self.camera or not front_end(features).needs_depth:
            size = effective_size(object_size, inputs.distinct)
            return Extractor(features, self.weights, object_size=size, resolution=resolution)
        camera, unit = read_camera(read_file(self.camera), self.camera)
        unit = metres_per_count(self.depth_unit) if self.depth_unit else unit
        return Extractor(features, self.weights, camera, unit)


def detect_in(
    extraction: Extraction, load: Callable[[], Model], identity: Task | str
) -> PerItem[ImageDetections]:
    """The detect task, for the model that `load` gives on a worker and `identity` stands for."""
    function, graphs = partial(find, load, extraction.extractor), extraction.graphs
    uses = {"model": identity, "version": detection.VERSION}
    return PerItem(
        graphs.owner, "detect", ImageDetections, graphs.inputs, function, uses, extraction.tasks
    )

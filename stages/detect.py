"""The detect stage: one model and one graph to that image's detections."""

from collections.abc import Callable
from dataclasses import dataclass

from partgraph.core import detection
from partgraph.core.detected import Detection
from partgraph.core.graph import Graph
from partgraph.core.keypoints import Keypoints
from partgraph.core.mining import Model
from partgraph.core.proposals import Proposals
from partgraph.data.annotations.labels import LabelledImage
from partgraph.data.inputs.graphs import check_schemas
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.sources import Source
from partgraph.stages.extract import OWN_GRAPHS, Extractor


@dataclass(frozen=True)
class ImageDetections:
    """All that was found in one image, best first, so that a new threshold computes nothing."""

    size: tuple[int, int]
    detections: tuple[Detection, ...]

    def labelled(self, item: Item, min_score: float) -> LabelledImage:
        """The image with the detections that score at least `min_score`."""
        kept = tuple(one for one in self.detections if one.score >= min_score)
        best = self.detections[0].score if self.detections else None
        return LabelledImage(item.name, self.size, kept, item.frame, item.time, best)


def find(
    load: Callable[[], Model],
    extractor: Extractor,
    source: Source,
    graph: Graph,
    proposals: Proposals | None = None,
    keypoints: Keypoints | None = None,
) -> ImageDetections:
    """Apply the model to one item."""
    model = load()
    if extractor.features == OWN_GRAPHS:
        schemas = {"the model": model.schema, source.item.name: graph.schema}
        check_schemas({name: one.with_weights(one.weights * 0) for name, one in schemas.items()})
    return ImageDetections(
        graph.size,
        tuple(detection.detect(model, extractor.scene(source, graph, proposals, keypoints))),
    )

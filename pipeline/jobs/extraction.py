"""The extract task, which `mine`, `detect` and `evaluate mining` share."""

from partgraph.core.graph import Graph
from partgraph.core.picture import Camera
from partgraph.data.inputs.depth import Unit
from partgraph.data.inputs.listing import Inputs
from partgraph.pipeline.engine.artifacts import PerItem
from partgraph.pipeline.engine.flow import Run
from partgraph.stages.extract import Extractor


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

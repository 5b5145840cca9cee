"""The one place that tells the kinds of graph apart."""

from partgraph.core.detection.crops import CropSearch
from partgraph.core.detection.graph_search import GraphSearch
from partgraph.core.detection.image_search import GridSearch, SparseSearch
from partgraph.core.detection.region_search import RegionSearch
from partgraph.core.detection.search import PatternSearch
from partgraph.core.features import front_end
from partgraph.core.model import ClassModel


def search_of(features: str, objectness: bool = True) -> PatternSearch:
    """The search for a front end's graphs. Among tiles it may use objectness, or go without."""
    if features == "graphs":
        return GraphSearch()
    if front_end(features).grid is None:
        return SparseSearch()
    return RegionSearch() if objectness else GridSearch()


def search_for(model: ClassModel) -> PatternSearch:
    """The search that a class was mined with."""
    if model.settings.candidate_tiles:
        return CropSearch()
    return search_of(model.pattern.schema.front_end, model.objectness is not None)

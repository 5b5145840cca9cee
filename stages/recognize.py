"""The `recognize` stage: each query's shape against the index."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from partgraph.core.shape.matches import ViewMatch
from partgraph.data.inputs.sources import Source
from partgraph.data.recognition.results import Recognition, Recognitions
from partgraph.data.recognition.shapes import Shape
from partgraph.stages.detections import Crop
from partgraph.stages.index import Index
from partgraph.stages.methods import Method
from partgraph.stages.shapes import Reader


@dataclass(frozen=True)
class Ranking:
    """One query's best views, and the shape that they match if it is not the extracted one."""

    matches: tuple[ViewMatch, ...]
    shape: Shape | None


def rank(
    index: Callable[[], Index], method: Method, top: int, read: Reader, source: Source, shape: Shape
) -> Ranking:
    """One query's best views. Its image is read again only if its shape fits them poorly."""
    chosen, matches = index().search(shape, partial(read, source), method, top)
    return Ranking(tuple(matches), None if chosen is shape else chosen)


def gather(
    index: Index,
    shapes: Mapping[str, Shape],
    rankings: Mapping[str, Ranking],
    crops: Mapping[str, Crop],
    min_score: float,
) -> Recognitions:
    """Each query's ranking, with the labels of its views."""
    results = []
    for name, ranking in rankings.items():
        shape, crop = ranking.shape or shapes[name], crops.get(name)
        matches = index.label(ranking.matches, shape.graph.ellipses)
        file, detection = (crop.file, crop.detection) if crop else (name, None)
        results.append(Recognition(file, matches, shape.portrait, min_score, detection))
    return Recognitions(tuple(results))

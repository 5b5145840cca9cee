"""The `recognize` stage: each query's shape against the index."""

from collections.abc import Callable, Mapping

from partgraph.core.shape.matches import ViewMatch
from partgraph.data.inputs.sources import Source
from partgraph.data.recognition.results import Recognition, Recognitions
from partgraph.data.recognition.shapes import Shape
from partgraph.stages.index import Index
from partgraph.stages.methods import Method

Ranking = tuple[ViewMatch, ...]


def rank(index: Callable[[], Index], method: Method, top: int, _: Source, shape: Shape) -> Ranking:
    """One query's best views."""
    return tuple(index().rank(shape, method, top))


def gather(
    index: Index, shapes: Mapping[str, Shape], rankings: Mapping[str, Ranking]
) -> Recognitions:
    """Each query's ranking, with the labels of its views."""
    return Recognitions(
        tuple(
            Recognition(name, index.label(rankings[name], shape.graph.ellipses), shape.portrait)
            for name, shape in shapes.items()
        )
    )

"""A gallery view that resembles a query."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from partgraph.core.arrays import Array
from partgraph.core.shape.matches import ViewMatch
from partgraph.core.shape.views import View
from partgraph.data.recognition.shapes import Portrait, Shape

if TYPE_CHECKING:
    pass


@dataclass(frozen=True, kw_only=True)
class GalleryMatch(View):
    """A gallery view that resembles the query, with its labels.

    Attributes:
        score: From 0 to 1; an identical image scores 1.
        rotation: Degrees counter-clockwise that turn the view into the query.
        scale: The object's size in the query over its size in the view.
        pairs: (k, 2) a query node and the view's node that corresponds to it.
        query_points: (k, 2) the centres of those nodes in the query, in its pixels.
        view_points: (k, 2) the same in the view.
    """

    score: float
    rotation: float
    scale: float
    pairs: Array = field(repr=False, compare=False)
    query_points: Array = field(repr=False, compare=False)
    view_points: Array = field(repr=False, compare=False)
    portrait: Portrait = field(repr=False, compare=False)

    @classmethod
    def of(cls, match: ViewMatch, view: View, shape: Shape, ellipses: Array) -> "GalleryMatch":
        """Label `match`, given the view that it names and the query's `ellipses`."""
        return cls(
            **vars(view),
            score=match.score,
            rotation=match.rotation,
            scale=match.scale,
            pairs=match.pairs,
            query_points=ellipses[match.pairs[:, 0], :2],
            view_points=shape.graph.ellipses[match.pairs[:, 1], :2],
            portrait=shape.portrait,
        )

"""The results of recognition, and recognition.json."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, overload

from partgraph.core.arrays import Array
from partgraph.core.shape.matches import ViewMatch
from partgraph.core.shape.views import View
from partgraph.data.shapes import Portrait, Shape

if TYPE_CHECKING:
    from PIL.Image import Image

BLANK = "the image is blank, or its mask is empty, so there is no shape to recognise"


@dataclass(frozen=True, kw_only=True)
class Match(View):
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
    def of(cls, match: ViewMatch, view: View, shape: Shape, ellipses: Array) -> "Match":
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


@dataclass(frozen=True)
class Recognition:
    """One query's matches, best first. If there are none, `reason` says why."""

    file: str
    matches: tuple[Match, ...]
    portrait: Portrait = field(repr=False, compare=False)

    @property
    def best(self) -> Match | None:
        """The most similar view."""
        return self.matches[0] if self.matches else None

    @property
    def reason(self) -> str | None:
        """Why there are no matches."""
        return None if self.matches else BLANK

    def draw(self, top: int = 3) -> "Image":
        """The query beside its best matches. Corresponding blobs and ridges share a colour."""
        from partgraph.data.shape_drawing import draw_recognition

        return draw_recognition(self, top)

    def _repr_png_(self) -> bytes | None:
        return self.draw()._repr_png_()


@dataclass(frozen=True)
class Recognitions(Sequence[Recognition]):
    """The results for several queries, by position or by file name."""

    results: tuple[Recognition, ...]

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Recognition]:
        return iter(self.results)

    @overload
    def __getitem__(self, key: int | str) -> Recognition: ...
    @overload
    def __getitem__(self, key: slice) -> "Recognitions": ...
    def __getitem__(self, key: int | str | slice) -> "Recognition | Recognitions":
        if isinstance(key, str):
            return {result.file: result for result in self.results}[key]
        return Recognitions(self.results[key]) if isinstance(key, slice) else self.results[key]

    def __repr__(self) -> str:
        return f"<Recognitions of {len(self)} queries>"

    def draw(self, count: int = 6, top: int = 3) -> "Image":
        """The first `count` queries, a row each."""
        from partgraph.data.drawing import contact_sheet

        rows = [result.draw(top) for result in self.results[:count]]
        return contact_sheet(rows, 1, max((row.width for row in rows), default=1))

    def _repr_png_(self) -> bytes | None:
        return self.draw()._repr_png_()


def write_recognitions(results: Recognitions) -> bytes:
    """recognition.json, with a line for each query."""
    lines = (json.dumps(_entry(result), separators=(",", ":")) for result in results)
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


def _entry(result: Recognition) -> dict[str, Any]:
    entry = {"file": result.file, "matches": [_match_entry(match) for match in result.matches]}
    return entry | ({"reason": result.reason} if result.reason else {})


def _match_entry(match: Match) -> dict[str, Any]:
    points = match.query_points.round(1).tolist(), match.view_points.round(1).tolist()
    labels = "file", "object", "category", "azimuth", "elevation"
    return {name: getattr(match, name) for name in labels} | {
        "score": round(match.score, 5),
        "rotation": round(match.rotation, 2),
        "scale": round(match.scale, 4),
        "correspondences": [
            {"query_node": q, "view_node": m, "query_point": ours, "view_point": theirs}
            for (q, m), ours, theirs in zip(match.pairs.tolist(), *points, strict=True)
        ],
    }

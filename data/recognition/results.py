"""The results of recognition, and recognition.json."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, overload

from partgraph.core.detected import Detection
from partgraph.data.recognition.matches import GalleryMatch
from partgraph.data.recognition.shapes import Portrait

if TYPE_CHECKING:
    from PIL.Image import Image

BLANK = "the image is blank, or its mask is empty, so there is no shape to recognise"


@dataclass(frozen=True)
class Recognition:
    """One query's matches, best first.

    Attributes:
        min_score: Unless the best match scores this much, the query's object is unknown.
        detection: The object in `file` that was asked about, if it was not the whole image.
    """

    file: str
    matches: tuple[GalleryMatch, ...]
    portrait: Portrait = field(repr=False, compare=False)
    min_score: float = field(default=0.0, repr=False)
    detection: Detection | None = field(default=None, repr=False, compare=False)

    @property
    def best(self) -> GalleryMatch | None:
        """The most similar view, also if the object is unknown."""
        return self.matches[0] if self.matches else None

    @property
    def object(self) -> str | None:
        """The name of the query's object, or None if it is unknown or the image is blank."""
        return self.best.object if self.best and self.best.score >= self.min_score else None

    @property
    def reason(self) -> str | None:
        """Why there is no `object`."""
        if self.best is None:
            return BLANK
        if self.object is None:
            return f"unknown: the best score, {self.best.score:.3f}, is under {self.min_score:.3f}"
        return None

    def draw(self, top: int = 3) -> "Image":
        """The query beside its best matches. Corresponding blobs and ridges share a colour."""
        from partgraph.data.report.shape_drawing import draw_recognition

        caption = f"unknown: {self.file}" if self.best and self.object is None else self.file
        return draw_recognition(caption, self.portrait, self.matches, top)

    def _repr_png_(self) -> bytes | None:
        return self.draw()._repr_png_()


@dataclass(frozen=True)
class Recognitions(Sequence[Recognition]):
    """The results for several queries, by position or by file name.

    A name gives the first of an image's detections.
    """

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
            return {result.file: result for result in reversed(self.results)}[key]
        return Recognitions(self.results[key]) if isinstance(key, slice) else self.results[key]

    def __repr__(self) -> str:
        return f"<Recognitions of {len(self)} queries>"

    def draw(self, count: int = 6, top: int = 3) -> "Image":
        """The first `count` queries, a row each."""
        from partgraph.data.report.drawing import contact_sheet

        rows = [result.draw(top) for result in self.results[:count]]
        return contact_sheet(rows, 1, max((row.width for row in rows), default=1))

    def _repr_png_(self) -> bytes | None:
        return self.draw()._repr_png_()


def write_recognitions(results: Recognitions) -> bytes:
    """recognition.json, with a line for each query."""
    lines = (json.dumps(_entry(result), separators=(",", ":")) for result in results)
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


def _entry(result: Recognition) -> dict[str, Any]:
    entry: dict[str, Any] = {"file": result.file}
    if found := result.detection:
        entry["detection"] = {"bbox": found.box, "category": found.category, "score": found.score}
    entry |= {"object": result.object, "matches": [_match_entry(one) for one in result.matches]}
    return entry | ({"reason": result.reason} if result.reason else {})


def _match_entry(match: GalleryMatch) -> dict[str, Any]:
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

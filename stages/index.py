"""The index stage: a gallery's labelled views, ready to rank queries against."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.shape.aligned import AlignedRecognizer
from partgraph.core.shape.calibration import Calibration, calibrate
from partgraph.core.shape.locate import locate
from partgraph.core.shape.matches import Recognizer, ViewMatch
from partgraph.core.shape.views import View
from partgraph.data.recognition.matches import GalleryMatch
from partgraph.data.recognition.results import Recognition
from partgraph.data.recognition.shapes import Shape
from partgraph.data.store.archive import digest
from partgraph.data.store.indexes import read_index, write_index
from partgraph.stages.methods import Method
from partgraph.stages.shapes import MaskedPicture, Query

if TYPE_CHECKING:
    from PIL.Image import Image

TOP = 5

_preparing = threading.Lock()


@dataclass(frozen=True, eq=False)
class Index:
    """A gallery's labelled views and their blob graphs: the content of index.zarr.

    Attributes:
        stored_calibration: None for an index of format 1 or 2, which is calibrated on first use.
    """

    views: tuple[View, ...]
    shapes: tuple[Shape, ...]
    band_weights: tuple[float, ...]
    stored_calibration: Calibration | None = None

    @classmethod
    def of(
        cls, views: Sequence[View], shapes: Mapping[str, Shape], band_weights: tuple[float, ...]
    ) -> "Index":
        """The index of those `views` that have a shape, by file."""
        kept = tuple(view for view in views if view.file in shapes)
        index = cls(kept, tuple(shapes[view.file] for view in kept), band_weights)
        return replace(index, stored_calibration=index.calibration)

    def __len__(self) -> int:
        return len(self.views)

    def __repr__(self) -> str:
        return f"<Index of {len(self)} views of {len(self.objects)} objects>"

    @cached_property
    def objects(self) -> dict[str, list[int]]:
        """The positions of each object's views."""
        objects: dict[str, list[int]] = {}
        for position, view in enumerate(self.views):
            objects.setdefault(view.object, []).append(position)
        return objects

    @cached_property
    def digest(self) -> str:
        """Stands for it in a key."""
        return digest(self)

    @cached_property
    def _recognizers(self) -> dict[Method, Recognizer]:
        return {}

    def _recognizer(self, method: Method) -> Recognizer:
        with _preparing:
            if method not in self._recognizers:
                graphs = [shape.graph for shape in self.shapes]
                categories = [view.category for view in self.views]
                self._recognizers[method] = method.prepare(graphs, categories)
        return self._recognizers[method]

    @cached_property
    def calibration(self) -> Calibration:
        """How the gallery's own views score under the default method."""
        if self.stored_calibration:
            return self.stored_calibration
        graphs = [shape.graph for shape in self.shapes]
        return calibrate(self._recognizer(Method()), graphs, [view.object for view in self.views])

    @property
    def threshold(self) -> float:
        """The score of the default method under which a query's object is unknown."""
        return self.calibration.threshold

    def threshold_for(self, method: Method, given: float | None) -> float:
        """The `given` threshold, or else the gallery's. The other methods have none."""
        if given is not None:
            return given
        return self.threshold if method.name == "aligned" else 0.0

    def rank(self, query: Shape, method: Method, top: int, allowed: Any = True) -> list[ViewMatch]:
        """The best views for a shape, among those where `allowed` is true."""
        if not len(query.graph):
            return []
        allowed = np.broadcast_to(allowed, len(self))
        return self._recognizer(method).rank(query.graph, min(top, len(self)), allowed)

    def search(
        self, shape: Shape, read: Callable[[], Query], method: Method, top: int, allowed: Any = True
    ) -> tuple[Shape, list[ViewMatch]]:
        """`rank`; and if the shape fits poorly, the default method tries other figures.

        Args:
            read: Gives the query that `shape` was cut from.

        Returns:
            The shape that fits best, and its matches.
        """
        matches, gallery = self.rank(shape, method, top, allowed), self._recognizer(method)
        if not (matches and isinstance(gallery, AlignedRecognizer)):
            return shape, matches
        if matches[0].score >= self.calibration.certain:
            return shape, matches
        query = read()
        if query.mask is not None and not query.guessed:
            return shape, matches
        usable, rival = np.broadcast_to(allowed, len(self)), (shape.graph.figure, matches[0].score)
        graph = locate(gallery, query.picture, self.band_weights, usable, rival, query.min_area)
        if graph is None:
            return shape, matches
        shape = query.shape_of(graph)
        return shape, self.rank(shape, method, top, allowed)

    def label(self, matches: Sequence[ViewMatch], ellipses: Array) -> tuple[GalleryMatch, ...]:
        """`matches` with their views' labels, given the query's `BlobGraph.ellipses`."""
        return tuple(
            GalleryMatch.of(match, self.views[match.view], self.shapes[match.view], ellipses)
            for match in matches
        )

    def recognize(
        self,
        image: Any,
        mask: Any = None,
        *,
        top: int = TOP,
        method: str | Method = "aligned",
        min_score: float | None = None,
    ) -> Recognition:
        """Recognise one array, Pillow image or file, at once and with no cache.

        Args:
            mask: Non-zero on the object. Without it, the object is searched for.
            top: How many views to return.
            method: "aligned", "dag", or a `Method` with other settings.
            min_score: Under it the object is unknown. By default, `threshold`.
        """
        if top < 1:
            raise InputError(f"top cannot be {top}: it must be at least 1.")
        picture = MaskedPicture.of_both(image, mask)
        query, method = (
            Query(picture, picture.mask),
            Method(method) if isinstance(method, str) else method,
        )
        shape, found = self.search(query.describe(self.band_weights), lambda: query, method, top)
        name = os.path.basename(image) if isinstance(image, str | os.PathLike) else "query"
        matches = self.label(found, shape.graph.ellipses)
        return Recognition(name, matches, shape.portrait, self.threshold_for(method, min_score))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a new folder, which `load_index` reads."""
        if os.path.lexists(path):
            raise InputError(f"{path} exists already. Remove it, or choose another path.")
        write_index(path, self.views, self.shapes, self.band_weights, self.calibration)

    def draw(self, count: int = 12) -> "Image":
        """The first view of each of the first `count` objects, with its blobs and ridges."""
        from partgraph.data.report.shape_drawing import draw_portraits

        names = list(self.objects)[:count]
        portraits = [self.shapes[self.objects[name][0]].portrait for name in names]
        return draw_portraits(portraits, names)

    def _repr_png_(self) -> bytes | None:
        return self.draw()._repr_png_()


def load_index(path: str | os.PathLike[str]) -> Index:
    """Read an index.zarr; a damaged one, or one of a newer format, is refused by name."""
    return Index(*read_index(path))

"""The index stage: a gallery's labelled views, ready to rank queries against."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from partgraph.core.arrays import Array
from partgraph.core.errors import InputError
from partgraph.core.shape.matches import Recognizer, ViewMatch
from partgraph.core.shape.views import View
from partgraph.data.recognition.matches import GalleryMatch
from partgraph.data.recognition.results import Recognition
from partgraph.data.recognition.shapes import Shape
from partgraph.data.store.archive import digest
from partgraph.data.store.indexes import read_index, write_index
from partgraph.stages.methods import Method
from partgraph.stages.shapes import MaskedPicture, describe

if TYPE_CHECKING:
    from PIL.Image import Image

TOP = 5

_preparing = threading.Lock()


@dataclass(frozen=True, eq=False)
class Index:
    """A gallery's labelled views and their blob graphs: the content of index.zarr."""

    views: tuple[View, ...]
    shapes: tuple[Shape, ...]
    band_weights: tuple[float, ...]

    @classmethod
    def of(
        cls, views: Sequence[View], shapes: Mapping[str, Shape], band_weights: tuple[float, ...]
    ) -> "Index":
        """The index of those `views` that have a shape, by file."""
        kept = tuple(view for view in views if view.file in shapes)
        return cls(kept, tuple(shapes[view.file] for view in kept), band_weights)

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

    def rank(self, query: Shape, method: Method, top: int, allowed: Any = True) -> list[ViewMatch]:
        """The best views for a shape, among those where `allowed` is true."""
        with _preparing:
            if method not in self._recognizers:
                self._recognizers[method] = method.prepare([shape.graph for shape in self.shapes])
        if not len(query.graph):
            return []
        allowed = np.broadcast_to(allowed, len(self))
        return self._recognizers[method].rank(query.graph, min(top, len(self)), allowed)

    def label(self, matches: Sequence[ViewMatch], ellipses: Array) -> tuple[GalleryMatch, ...]:
        """`matches` with their views' labels, given the query's `BlobGraph.ellipses`."""
        return tuple(
            GalleryMatch.of(match, self.views[match.view], self.shapes[match.view], ellipses)
            for match in matches
        )

    def recognize(
        self, image: Any, mask: Any = None, *, top: int = TOP, method: str | Method = "aligned"
    ) -> Recognition:
        """Recognise one array, Pillow image or file, at once and with no cache.

        Args:
            mask: Non-zero on the object. Without it, the object is told from the image's border.
            top: How many views to return.
            method: "aligned", "dag", or a `Method` with other settings.
        """
        if top < 1:
            raise InputError(f"top cannot be {top}: it must be at least 1.")
        picture = MaskedPicture.of_both(image, mask)
        shape = describe(picture, picture.mask, self.band_weights)
        matches = self.rank(shape, Method(method) if isinstance(method, str) else method, top)
        name = os.path.basename(image) if isinstance(image, str | os.PathLike) else "query"
        return Recognition(name, self.label(matches, shape.graph.ellipses), shape.portrait)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as a new folder, which `load_index` reads."""
        if os.path.lexists(path):
            raise InputError(f"{path} exists already. Remove it, or choose another path.")
        write_index(path, self.views, self.shapes, self.band_weights)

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

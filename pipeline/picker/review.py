"""A finished run as the page shows it: its labels, the weaker ones left out, and its order."""

import contextlib
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from partgraph.core import boxes
from partgraph.core.arrays import Box
from partgraph.core.detected import VISIBLE, Detection
from partgraph.core.detection.marks import SAME_OBJECT
from partgraph.core.errors import PartgraphError
from partgraph.data.annotations.labels import Labels
from partgraph.data.annotations.masks import write_segmentation
from partgraph.data.inputs.listing import Inputs
from partgraph.data.store.cache import ARCHIVE, Store
from partgraph.data.store.outputs import Outputs
from partgraph.data.store.packs import Packs
from partgraph.pipeline.picker.edits import MarkedImage, MarkSet, Shape, key_of
from partgraph.stages.detect import ImageDetections

MIN_SCORE = 0.05
"""The low end of the slider. Under it an image has hundreds of boxes on nothing."""


class Suggestion(NamedTuple):
    """One of the model's labels. Its class and points go by the page's keys.

    Attributes:
        key: That of the mark that it becomes, so that two tabs cannot accept it twice.
        mask: COCO's `segmentation`, if it has one.
    """

    key: str
    category: str
    box: Box
    score: float
    points: dict[str, tuple[float, float]]
    mask: Any = None


class Review:
    """What OUT held when it was read. Nothing is written there.

    Attributes:
        record: Its run.json.
        threshold: The least score in its detections.json.
        min_score: The least score to be had.
        sizes: Each image's width and height.
    """

    def __init__(
        self, folder: Path, labels: Labels, record: dict[str, Any], inputs: Inputs, keys: MarkSet
    ) -> None:
        """
        Args:
            keys: Has each of the run's classes and points.
        """
        self.record, self._inputs = record, inputs
        self.threshold = float(record.get("threshold", 0))
        names = {key: one.name for key, one in keys.classes.items()}
        self._keys: dict[str, tuple[str, list[str]]] = {}
        for one in labels.categories:
            key = key_of(one.name, names)
            points = [key_of(point, keys.classes[key].points) for point in one.point_names]
            self._keys[one.name] = key, points
        self._kept = {i.name: self._suggestions(i.detections, i.size) for i in labels.images}
        self.sizes = {image.name: image.size for image in labels.images}
        self._packs = _cached_detections(folder, record)
        self.min_score = min(MIN_SCORE, self.threshold) if self._packs else self.threshold
        self._all: dict[str, list[Suggestion]] = {}
        self._lock = threading.Lock()

    def ranking(self) -> list[dict[str, Any]]:
        """The entries of `least_certain`, first to last."""
        return list(self.record.get("least_certain", ()))

    def classes(self) -> list[str]:
        """The keys of the run's classes."""
        return [key for key, _ in self._keys.values()]

    def counts(self) -> dict[str, int]:
        """The number of the model's labels in each image."""
        return {name: len(found) for name, found in self._kept.items()}

    def suggestions(self, image: str, weak: bool = False) -> list[Suggestion]:
        """The model's labels on one image, best first. `weak` adds those under the threshold."""
        kept = self._kept.get(image, [])
        if not weak or self._packs is None:
            return kept
        with self._lock:
            if image not in self._all:
                self._all[image] = kept + self._weak(image, kept, self._packs)
            return self._all[image]

    def unchecked(
        self, images: Iterable[str], category: str, min_score: float, marks: MarkSet
    ) -> list[tuple[str, Suggestion]]:
        """A class's labels on which the user has not yet spoken, weakest first."""
        weak, found = min_score < self.threshold, []
        for name in self._in_pack_order(images) if weak else images:
            wanted = [
                one
                for one in self.suggestions(name, weak)
                if one.category == category and one.score >= min_score
            ]
            found += [(name, one) for one in _left_by(marks.images.get(name), wanted, category)]
        return sorted(found, key=lambda pair: (pair[1].score, pair[0]))

    def _in_pack_order(self, images: Iterable[str]) -> list[str]:
        """So that each pack is read once."""
        where = self._packs.where if self._packs else {}
        return sorted(images, key=lambda name: where.get(self._inputs.named(name).digest, ""))

    def _weak(
        self, image: str, kept: list[Suggestion], packs: Packs[ImageDetections]
    ) -> list[Suggestion]:
        """The cached candidates under the threshold, one for each object."""
        if (digest := self._inputs.named(image).digest) not in packs:
            return []
        try:
            cached = packs.get(digest)
        except PartgraphError:  # The cache has been cleaned since.
            return []
        low = [one for one in cached.detections if MIN_SCORE <= one.score < self.threshold]
        found = kept + self._suggestions(low, cached.size)
        places = np.reshape([one.box for one in found], (-1, 4))
        same = boxes.overlaps(places, places) > SAME_OBJECT
        chosen = list(range(len(kept)))
        for number in range(len(kept), len(found)):
            if not same[number, chosen].any():
                chosen.append(number)
        return [found[number] for number in chosen[len(kept) :]]

    def _suggestions(self, found: Sequence[Detection], size: tuple[int, int]) -> list[Suggestion]:
        """Cut to the image, so that each can become a mark."""
        suggestions = []
        for one in found:
            if one.source == "user" or one.category not in self._keys:
                continue
            x, y, width, height = (float(value) for value in one.box)
            right, bottom, x, y = (
                min(x + width, size[0]),
                min(y + height, size[1]),
                max(x, 0),
                max(y, 0),
            )
            box = round(x, 2), round(y, 2), round(right - x, 2), round(bottom - y, 2)
            category, names = self._keys[one.category]
            points = {
                name: (round(across, 2), round(down, 2))
                for name, (across, down, flag) in zip(names, one.points.tolist(), strict=False)
                if flag == VISIBLE and 0 <= across <= size[0] and 0 <= down <= size[1]
            }
            if min(box[2:]) > 0:
                key = "found {} {:g} {:g} {:g} {:g}".format(category, *box)
                mask = write_segmentation(one.mask) or None
                suggestions.append(Suggestion(key, category, box, float(one.score), points, mask))
        return suggestions


def _cached_detections(folder: Path, record: Mapping[str, Any]) -> Packs[ImageDetections] | None:
    """The detect stage's artifact, found among the cache files that the results need."""
    needs = Outputs(folder).recall("claim").get("needs", ())
    places = {
        n.rpartition("/")[0] for n in needs if n.startswith("detect/") and n.endswith(ARCHIVE)
    }
    if len(places) == 1:
        store = Store(record.get("settings", {}).get("cache") or f"{folder}/cache")
        with contextlib.suppress(PartgraphError):
            packs: Packs[ImageDetections] = Packs.find(store, places.pop(), ImageDetections)
            return packs if packs.where else None
    return None


def _left_by(said: MarkedImage | None, found: list[Suggestion], category: str) -> list[Suggestion]:
    """Those of one class that the marks leave standing, as `with_marks` will decide."""
    if said is None or not found:
        return found
    if said.complete:
        return []
    covers = [
        _extent(shape)
        for shape in said.shapes.values()
        if not shape.rejected or shape.category in (None, category)
    ]
    overlaps = boxes.overlaps(np.array([one.box for one in found]), np.reshape(covers, (-1, 4)))
    pairs = zip(found, overlaps.max(axis=1, initial=0) > SAME_OBJECT, strict=True)
    return [one for one, covered in pairs if not covered and one.key not in said.shapes]


def _extent(shape: Shape) -> Box:
    return shape.box or boxes.extent(np.array(list(shape.points.values())), 1)

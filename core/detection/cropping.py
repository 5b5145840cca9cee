"""Crop the objects of all classes from a collection, reading each image once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from partgraph.core.annotation import Annotation
from partgraph.core.arrays import Box
from partgraph.core.detection import crops
from partgraph.core.detection.crops import Crop
from partgraph.core.detection.points import lacks_points
from partgraph.core.scene import Collection, Scene, indices_of
from partgraph.core.tiles import TileSums


class _Request(NamedTuple):
    """The arguments of `crops.crop`."""

    box: Box
    tiles: int
    sharp: bool


def crop_classes(
    collection: Collection, classes: Sequence[Sequence[Annotation]]
) -> list[tuple[int, tuple[Crop, ...]]]:
    """For each class's boxed objects: the tiles that suit the first, and a crop of each."""
    firsts = [objects[0] for objects in classes]
    counts = collection.gather(partial(_counts, firsts), indices_of(collection, firsts))
    requests: dict[str, list[_Request]] = defaultdict(list)
    for objects, count in zip(classes, counts, strict=True):
        for one in objects:
            assert one.box is not None
            requests[one.image].append(_Request(one.box, count, not lacks_points(objects[0])))
    named = {name: k for k, name in enumerate(collection.names) if name in requests}
    made = collection.map(partial(_crop, requests), list(named.values()))
    left = {name: iter(own) for name, own in zip(named, made, strict=True)}
    return [
        (count, tuple(next(left[one.image]) for one in objects))
        for objects, count in zip(classes, counts, strict=True)
    ]


def _counts(firsts: Sequence[Annotation], scenes: list[Scene]) -> list[int]:
    both = zip(scenes, firsts, strict=True)
    return [crops.tile_count(TileSums(scene.graph), mark) for scene, mark in both]


def _crop(requests: Mapping[str, Sequence[_Request]], scene: Scene) -> list[Crop]:
    tiles = TileSums(scene.graph)
    return [crops.crop(tiles, *request) for request in requests[scene.name]]

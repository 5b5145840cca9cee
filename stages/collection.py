"""The miner's collection, on Dask. Workers read the graphs themselves, and keep them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from partgraph.core.scene import Result, Scene, serial
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.sources import Source, sources
from partgraph.data.store.packs import Packs
from partgraph.stages.batches import Workers, check_stop, split
from partgraph.stages.extract import Extractor

_Batch = tuple[Sequence[Item], Sequence[Packs[Any]]]


@dataclass(frozen=True)
class PackedScenes:
    """A `core.scene.Collection` of extracted items. Only functions and their results travel.

    Attributes:
        packs: Of the graphs, and then of the proposals and the keypoints if there are any.
    """

    items: Sequence[Item]
    packs: Sequence[Packs[Any]]
    extractor: Extractor
    workers: Workers

    @property
    def names(self) -> Sequence[str]:
        """The items' digests."""
        return [item.digest for item in self.items]

    def __len__(self) -> int:
        return len(self.items)

    def map(self, function: Callable[[Scene], Result], indices: Sequence[int]) -> list[Result]:
        """Apply `function` to each of these scenes."""
        by_frame = sorted({*indices}, key=lambda index: (self.items[index].frame or 0, index))
        batches = [self._batch(batch) for batch in split(by_frame, self.workers.count)]
        results = self.workers.map(partial(_each, function, self.extractor), batches)
        by_index = dict(zip(by_frame, (one for batch in results for one in batch), strict=True))
        return [by_index[index] for index in indices]

    def gather(self, function: Callable[[list[Scene]], Result], indices: Sequence[int]) -> Result:
        """Apply `function` once, on one worker, to these scenes together."""
        together = partial(_together, function, self.extractor)
        return self.workers.map(together, [self._batch(indices)])[0]

    def _batch(self, indices: Sequence[int]) -> _Batch:
        items = [self.items[index] for index in indices]
        return items, [packs.only(item.digest for item in items) for packs in self.packs]


def in_threads(
    workers: Workers, function: Callable[[Any], Result], things: Sequence[Any]
) -> list[Result]:
    """A `core.scene.Mapper`, given workers that share this process's memory."""
    count = min(workers.count, len(things))
    if count < 2:
        return serial(function, things)
    shares = workers.map(partial(serial, function), [things[k::count] for k in range(count)])
    return [shares[k % count][k // count] for k in range(len(things))]


def _scenes(
    extractor: Extractor, packs: Sequence[Packs[Any]], each: Iterable[Source]
) -> Iterator[Scene]:
    for source in each:
        check_stop()
        yield extractor.scene(source, *(one.get(source.item.digest) for one in packs))


def _each(function: Callable[[Scene], Result], extractor: Extractor, batch: _Batch) -> list[Result]:
    items, packs = batch
    return [function(scene) for scene in _scenes(extractor, packs, sources(items))]


def _together(
    function: Callable[[list[Scene]], Result], extractor: Extractor, batch: _Batch
) -> Result:
    items, packs = batch
    return function(list(_scenes(extractor, packs, map(Source, items))))

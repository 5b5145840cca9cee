"""What every stage shares: work in batches, and references that workers resolve themselves."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Generic, Protocol, TypeVar

from partgraph.core.errors import UnreadableFile
from partgraph.data.inputs.items import Item
from partgraph.data.inputs.sources import sources
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import Store
from partgraph.data.store.packs import Packs, write_pack

Job = TypeVar("Job")
Value = TypeVar("Value")

LARGEST_BATCH = 48
"""The most images that a kill loses on one worker, against a pack's fixed cost of about 10 ms."""

BATCHES_A_WORKER = 4
"""The least, for small inputs: more loses less to a kill, and fewer makes fewer packs."""

_thread = threading.local()
_loading = threading.Lock()


class Workers(Protocol):
    """Dask, on local threads or on a cluster."""

    @property
    def count(self) -> int:
        """How many jobs run at once."""

    def map(
        self,
        function: Callable[[Job], Value],
        jobs: Sequence[Job],
        label: str = "",
        sizes: Sequence[int] | None = None,
    ) -> list[Value]:
        """The results in order. With a `label`, progress is shown, each job counting its size."""

    def close(self, wait: bool = True) -> None:
        """Drop the jobs that are left."""


def obey(stop: threading.Event) -> None:
    """Make this thread's batches end early once `stop` is set."""
    _thread.stop = stop


def check_stop() -> None:
    """Call between the items of a batch."""
    if getattr(_thread, "stop", None) is not None and _thread.stop.is_set():
        raise CancelledError


def split(things: Sequence[Job], workers: int) -> list[Sequence[Job]]:
    """Consecutive batches. The last ones shrink, so that all workers end at about the same time."""
    largest = min(LARGEST_BATCH, math.ceil(len(things) / (workers * BATCHES_A_WORKER)))
    batches, start = [], 0
    while start < len(things):
        size = min(largest, math.ceil((len(things) - start) / (2 * workers - 1)))
        batches.append(things[start : start + size])
        start += size
    return batches


def fill_packs(
    workers: Workers,
    store: Store,
    folder: str,
    function: Callable[..., object],
    items: Sequence[Item],
    over: Sequence[Packs[Any]],
    label: str,
) -> None:
    """Apply `function` to each item on the workers, which commit a pack a batch.

    Args:
        function: Takes a `Source`, and then the item's value in each of `over`.
    """
    batches = split(sorted(items, key=lambda item: item.frame or 0), workers.count)
    jobs = [(batch, [one.only(item.digest for item in batch) for one in over]) for batch in batches]
    sizes = [len(batch) for batch in batches]
    workers.map(partial(_fill_pack, store, folder, function), jobs, label, sizes)


def _fill_pack(
    store: Store,
    folder: str,
    function: Callable[..., object],
    job: tuple[Sequence[Item], Sequence[Packs[Any]]],
) -> None:
    items, over = job
    earlier = [dict(one.items()) for one in over]
    values, failures = {}, {}
    for source in sources(items):
        check_stop()
        item = source.item
        upstream = [one[item.digest] for one in earlier]
        try:
            values[item.digest] = function(source, *upstream)
        except UnreadableFile as error:
            failures[item.digest] = error.reason if error.file == item.name else str(error)
    write_pack(store, folder, values, failures)


@dataclass(frozen=True)
class Ref(Generic[Value]):
    """An artifact in the cache. Calling it gives the value, which the process then keeps."""

    store: Store
    name: str
    hint: Any

    def __call__(self) -> Value:
        with _loading:
            value: Value = _load(self)
        return value


@lru_cache(maxsize=16)
def _load(ref: Ref[Any]) -> Any:
    return ref.store.load(ref.name, ref.hint)


class Held(Generic[Value]):
    """A value to be called like a `Ref`. It travels to the workers, who may not see its file.

    Attributes:
        digest: What stands for it in a key.
    """

    def __init__(self, value: Value) -> None:
        self._value, self.digest = value, digest(value)

    def __call__(self) -> Value:
        return self._value

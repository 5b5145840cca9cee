"""Workers on a `dask.distributed` cluster. Every wait here has an end."""

import contextlib
import platform
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import distributed

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import ARCHIVE, Store
from partgraph.pipeline.engine.progress import Progress
from partgraph.pipeline.engine.versions import COMPUTING, installed
from partgraph.pipeline.engine.workers import counter, serial_libraries
from partgraph.stages.batches import Job, Value

PROBE = f"probe/{digest('probe')}{ARCHIVE}"
"""A file by which a worker shows that it sees the same cache."""

_for_good = contextlib.ExitStack()


class _Stalled(Exception):
    """Jobs wait on a paused worker, while others could take them."""


class Cluster:
    """A connection to a scheduler, which waits `patience` seconds for it and for workers."""

    def __init__(self, address: str, patience: float, store: Store, progress: Progress) -> None:
        self._address, self._patience, self._progress = address, patience, progress
        self._paused: set[str] = set()
        self._prepare = partial(_prepare, _versions(), store)
        try:
            self._client = distributed.Client(address, timeout=patience, set_as_default=False)
        except ValueError as error:
            raise InputError(f"{address} is no scheduler's address: {error}.") from error
        except (OSError, RuntimeError) as error:
            message = f"No Dask scheduler answered at {address} within {patience:g} s."
            raise PartgraphError(message) from error
        try:
            self._check_versions()
            store.save(PROBE, None)
            self.count = self._threads()
        except BaseException:
            self.close()
            raise

    def map(
        self,
        function: Callable[[Job], Value],
        jobs: Sequence[Job],
        label: str = "",
        sizes: Sequence[int] | None = None,
    ) -> list[Value]:
        """See `stages.batches.Workers`. The scheduler gives a dead worker's jobs to the others."""
        advance = counter(self._progress, label, sizes or [1] * len(jobs))
        results: dict[int, Value] = {}
        while len(results) < len(jobs):
            left = {number: job for number, job in enumerate(jobs) if number not in results}
            for number, result in self._attempt(function, left):
                results[number] = result
                advance(number)
        return [results[number] for number in range(len(jobs))]

    def _attempt(
        self, function: Callable[[Job], Value], jobs: Mapping[int, Job]
    ) -> Iterator[tuple[int, Value]]:
        """The results, by number, without those of any jobs that a paused worker holds up."""
        # As a task of its own, the function and its model reach each worker once.
        shared = self._client.submit(_Parcel, _Parcel(function), pure=False)
        parcels = [_Parcel(job) for job in jobs.values()]
        futures = self._client.map(_call, parcels, shared=shared, prepare=self._prepare, pure=False)
        stalled = False
        try:
            for number, future in zip(jobs, futures, strict=True):
                try:
                    if future.done() or not stalled:
                        yield number, self._result(future)
                except _Stalled:
                    stalled = True
        except distributed.KilledWorker as error:
            raise PartgraphError(
                f"One batch killed several workers of {self._address}. See their logs, and check "
                "that they have partgraph and enough memory."
            ) from error
        finally:
            for future in (*futures, shared):
                future.release()

    def close(self, wait: bool = True) -> None:
        """Disconnect, which cancels the jobs that have not begun."""
        with contextlib.suppress(OSError):
            self._client.close(timeout=2)

    def _result(self, future: Any) -> Any:
        moving = time.monotonic()
        while True:
            done = threading.Event()
            future.add_done_callback(lambda _, done=done: done.set())
            while not future.done() and not done.wait(1):
                self._threads()
                moving = self._check_pauses(moving)
            try:
                return future.result(timeout=self._patience)
            except TimeoutError:  # The worker died with its result, which is being made again.
                if future.status == "error":
                    raise
                self._threads()
            except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
                raise self._lost() from error

    def _check_pauses(self, moving: float) -> float:
        """When the cluster was last seen to move, given that it did at the time `moving`.

        A worker that is short of memory ends the jobs that it has begun, and starts no more. It
        may stay so for ever, and Dask leaves it the jobs that it was given.
        """
        workers = self._ask("identity")["workers"]
        paused = {address for address, one in workers.items() if one["status"] == "paused"}
        for address in sorted(paused - self._paused):
            self._progress.say(f"The worker at {address} is short of memory, and has paused.")
        self._paused |= paused
        counts = [one["metrics"].get("task_counts", {}) for one in workers.values()]
        if not paused or any(count.get("executing") for count in counts):
            return time.monotonic()
        if time.monotonic() - moving <= self._patience:
            return moving
        if len(paused) < len(workers):
            raise _Stalled
        raise PartgraphError(
            f"All workers of {self._address} were paused for lack of memory for "
            f"{self._patience:g} s. Restart them with a higher --memory-limit, or with fewer "
            "threads. Finished work is kept."
        )

    def _threads(self) -> int:
        """The cluster's threads, once it has any."""
        deadline = time.monotonic() + self._patience
        while not (threads := sum(self._ask("ncores").values())):
            if time.monotonic() > deadline:
                raise PartgraphError(
                    f"The scheduler at {self._address} had no workers for {self._patience:g} s. "
                    "Start some, or set PARTGRAPH_WAIT to more seconds. Finished work is kept."
                )
            time.sleep(0.2)
        return int(threads)

    def _check_versions(self) -> None:
        found = self._ask("versions", packages=[])
        theirs = found["packages"] | {"python": found["host"]["python"]}
        _compare(
            {name: theirs[name] for name in ("python", "dask", "distributed")}, "The scheduler"
        )

    def _ask(self, question: str, **arguments: Any) -> Any:
        try:
            request = getattr(self._client.scheduler, question)
            return self._client.sync(request, callback_timeout=self._patience, **arguments)
        except (OSError, AttributeError, RuntimeError) as error:
            raise self._lost() from error

    def _lost(self) -> PartgraphError:
        return PartgraphError(
            f"The scheduler at {self._address} stopped answering. "
            "Finished work is kept; run again when it is back."
        )


@cache
def _versions() -> tuple[tuple[str, str], ...]:
    import cv2

    packages = tuple((name, installed(name)) for name in (*COMPUTING, "distributed"))
    return ("python", platform.python_version()), ("opencv", cv2.__version__), *packages


def _compare(theirs: dict[str, str], who: str, ours: dict[str, str] | None = None) -> None:
    ours = ours or dict(_versions())
    for name, found in theirs.items():
        digits = 2 if name == "python" else None
        if found.split(".")[:digits] != ours.get(name, found).split(".")[:digits]:
            raise PartgraphError(
                f"{who} has {name} {found}, and this machine has {ours[name]}. "
                "Install the same versions everywhere."
            )


@cache
def _prepare(expected: tuple[tuple[str, str], ...], store: Store) -> None:
    """Runs once on each worker, also on one that joins late."""
    who = f"The worker at {distributed.get_worker().address}"
    _compare(dict(_versions()), who, dict(expected))
    if not store.has(PROBE):
        raise PartgraphError(
            f"{who} cannot see the cache at {store.location}. "
            "Give --cache a folder that all machines share, or a URL such as s3://bucket/cache."
        )
    _for_good.enter_context(serial_libraries())


class _Parcel:
    """Dask does not look inside it, so takes no tuple or string of ours for a task or a key."""

    def __init__(self, content: Any) -> None:
        self.content: Any = content.content if isinstance(content, _Parcel) else content


def _call(job: _Parcel, shared: _Parcel, prepare: Callable[[], None]) -> Any:
    prepare()
    return shared.content(job.content)

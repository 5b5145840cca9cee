"""Workers on a `dask.distributed` cluster. Every wait here has an end."""

import contextlib
import platform
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import distributed

from partgraph.core.errors import InputError, PartgraphError
from partgraph.data.store.archive import digest
from partgraph.data.store.cache import ARCHIVE, Store
from partgraph.pipeline.engine.progress import Progress
from partgraph.pipeline.engine.workers import counter, serial_libraries
from partgraph.stages.batches import Job, Value

PROBE = f"probe/{digest('probe')}{ARCHIVE}"
"""A file by which a worker shows that it sees the same cache."""

_PACKAGES = ("partgraph", "dask", "distributed", "numpy", "numba", "onnxruntime", "pillow", "zarr")
_for_good = contextlib.ExitStack()


class Cluster:
    """A connection to a scheduler, which waits `patience` seconds for it and for workers."""

    def __init__(self, address: str, patience: float, store: Store, progress: Progress) -> None:
        self._address, self._patience, self._progress = address, patience, progress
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
        # As a task of its own, the function and its model reach each worker once.
        shared = self._client.submit(_Parcel, _Parcel(function), pure=False)
        parcels = [_Parcel(job) for job in jobs]
        futures = self._client.map(_call, parcels, shared=shared, prepare=self._prepare, pure=False)
        results = []
        try:
            for number, future in enumerate(futures):
                results.append(self._result(future))
                advance(number)
        except distributed.KilledWorker as error:
            raise PartgraphError(
                f"One batch killed several workers of {self._address}. See their logs, and check "
                "that they have partgraph and enough memory."
            ) from error
        finally:
            for future in (*futures, shared):
                future.release()
        return results

    def close(self, wait: bool = True) -> None:
        """Disconnect, which cancels the jobs that have not begun."""
        with contextlib.suppress(OSError):
            self._client.close(timeout=2)

    def _result(self, future: Any) -> Any:
        while True:
            done = threading.Event()
            future.add_done_callback(lambda _, done=done: done.set())
            while not future.done() and not done.wait(1):
                self._threads()
            try:
                return future.result(timeout=self._patience)
            except TimeoutError:  # The worker died with its result, which is being made again.
                if future.status == "error":
                    raise
                self._threads()
            except (distributed.CancelledError, distributed.comm.CommClosedError) as error:
                raise self._lost() from error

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

    packages = tuple((name, version(name)) for name in _PACKAGES)
    return ("python", platform.python_version()), ("opencv", cv2.__version__), *packages


def _compare(theirs: dict[str, str], who: str, ours: dict[str, str] | None = None) -> None:
    ours = ours or dict(_versions())
    for name, found in theirs.items():
        digits = 2 if name == "python" else None
        if found.split(".")[:digits] != ours[name].split(".")[:digits]:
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

"""Dask on local threads, and what keeps other libraries from starting threads of their own."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from partgraph.pipeline.engine.progress import Progress
from partgraph.stages.batches import Job, Value, obey


class Threads:
    """Local workers. They start no process, so a script needs no `__main__` guard."""

    def __init__(self, count: int | None, progress: Progress) -> None:
        self._count = count
        self._progress = progress
        self._stop = threading.Event()
        self._pool: ThreadPoolExecutor | None = None

    @property
    def count(self) -> int:
        """As many as asked for, or the cores that this process may use."""
        from dask.system import CPU_COUNT

        return self._count or int(CPU_COUNT)

    def map(
        self,
        function: Callable[[Job], Value],
        jobs: Sequence[Job],
        label: str = "",
        sizes: Sequence[int] | None = None,
    ) -> list[Value]:
        """See `stages.batches.Workers`."""
        import dask.threaded

        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.count, "partgraph", obey, (self._stop,))
        advance = counter(self._progress, label, sizes or [1] * len(jobs))
        # Dask starts the last key first; work goes best in order.
        keys = [("job", len(jobs) - number) for number in range(len(jobs))]
        graph = {key: (partial(function, job),) for key, job in zip(keys, jobs, strict=True)}

        def finished(key: tuple[str, int], *_: Any) -> None:
            advance(len(jobs) - key[1])

        callbacks = [(None, None, None, finished, None)]
        return list(dask.threaded.get(graph, keys, pool=self._pool, callbacks=callbacks))

    def close(self, wait: bool = True) -> None:
        """Stop each worker after the item that it is on."""
        self._stop.set()
        if self._pool is not None:
            self._pool.shutdown(wait, cancel_futures=True)
        self._pool, self._stop = None, threading.Event()


def counter(progress: Progress, label: str, sizes: Sequence[int]) -> Callable[[int], None]:
    """A function to call with the number of each job that ends."""
    done, total = 0, sum(sizes)

    def advance(job: int | None) -> None:
        nonlocal done
        done += 0 if job is None else sizes[job]
        if label and total:
            progress.update(label, done, total)

    advance(None)
    return advance


_KEPT = "Only the first run does so."
_LOST = "To keep them for later runs, set NUMBA_CACHE_DIR to a folder that you can write."

_limiting = threading.Lock()
_limits = contextlib.ExitStack()
_users: set[int] = set()
_tickets = itertools.count()


@contextlib.contextmanager
def serial_libraries() -> Iterator[None]:
    """Hold BLAS and OpenCV to one thread each, until the last run in this process ends.

    The workers are the parallelism; and sums that BLAS splits differently round differently.
    """
    import cv2
    from threadpoolctl import threadpool_limits

    ticket = next(_tickets)
    with _limiting:
        if not _users:
            _limits.enter_context(threadpool_limits(1))
            _limits.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _users.add(ticket)
    try:
        yield
    finally:
        with _limiting:
            _users.remove(ticket)
            if not _users:
                _limits.close()


@contextlib.contextmanager
def compilation_notice(progress: Progress) -> Iterator[None]:
    """Tell the user, once, if Numba starts to compile."""
    with _limiting:  # Two threads that import Numba at once can leave its lock held for ever.
        from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, start: Any) -> None:
            if not self.given:
                self.given = True
                kept = start.data["dispatcher"].stats.cache_path is not None
                progress.say(f"Compiling the kernels for this machine. {_KEPT if kept else _LOST}")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield

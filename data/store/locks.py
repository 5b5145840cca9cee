"""Locks on files, which the system drops when their process dies."""

import contextlib
import errno
from collections.abc import Callable, Iterator
from pathlib import Path

_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP


@contextlib.contextmanager
def locked(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[bool]:
    """Hold the lock at `path`, which a thread may take again. `waiting` is told if it is taken.

    Gives False at once where the file system has no locks, as on some NFS mounts.
    """
    import filelock

    lock = filelock.FileLock(path, is_singleton=True, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        waiting()
        lock.acquire()
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        lock.release()

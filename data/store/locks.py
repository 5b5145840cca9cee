"""Locks on files, which the system drops when their process dies."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def locked(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[bool]:
    """Hold the lock at `path`, which a thread may take again. `waiting` is told if it is taken.

    Gives False at once where the file system has no locks, as on some NFS mounts.
    """
    import filelock

    if not _has_locks(path.parent):
        yield False
        return
    lock = filelock.FileLock(path, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        waiting()
        lock.acquire()
    try:
        yield True
    finally:
        lock.release()


def _has_locks(folder: Path) -> bool:
    """Some releases of filelock take a refusal for a rival, and wait for ever, so ask first."""
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as unshared:
        try:
            fcntl.flock(unshared, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True

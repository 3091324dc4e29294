"""File locks, by which processes take turns at a folder or an account."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from isletguard.core.errors import StorageError

TIMEOUT_S = 600


class BusyError(StorageError):
    """Another process holds the lock."""


@contextmanager
def locked(
    path: Path, timeout_s: float = TIMEOUT_S, waiting: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Hold the lock file `path` for the block. The system frees it if the process dies.

    `waiting` is called once if the lock is taken.
    """
    lock = FileLock(path, timeout=timeout_s)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            waiting()
            lock.acquire()
    except Timeout:
        raise BusyError(f"Another process is using {path.parent}. Try again when it has ended.") from None
    except OSError as error:
        raise StorageError(f"Cannot write to {path.parent}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()

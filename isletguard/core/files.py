"""Reads files, and writes them so that they reach the disk whole or not at all."""

import errno
import os
import secrets
import stat
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from isletguard.core.errors import IsletGuardError, StorageError

DRAFTS = ".*.part"
"""What a write that was cut short leaves behind."""


def write_atomic(
    path: Path,
    data: bytes | Iterable[bytes],
    *,
    public: bool = False,
    replace: bool = True,
    error: type[IsletGuardError] = StorageError,
) -> None:
    """Write durably, for the owner alone unless `public` and the umask allow others. Folders are made.

    With `replace=False` an existing file is an error, which is how keys are kept from being overwritten.
    A failure raises `error`, which should be InputError where the user named the file.
    """
    try:
        path.parent.mkdir(mode=0o777 if public else 0o700, parents=True, exist_ok=True)
        draft = path.parent / f".{secrets.token_hex(8)}.part"
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o644 if public else 0o600)) as file:
                file.writelines([data] if isinstance(data, bytes) else data)
                file.flush()
                os.fsync(file.fileno())
            if replace:
                draft.replace(path)
            else:
                _link(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        _sync_folder(path.parent)
    except OSError as cause:
        raise error(f"Cannot write {path}: {cause.strerror}.") from cause


def _link(draft: Path, path: Path) -> None:
    """Give the draft a name that no file has yet."""
    try:
        path.hardlink_to(draft)
    except OSError as cause:
        # Memory sticks and some network shares have no hard links.
        if cause.errno not in (errno.EPERM, errno.ENOTSUP, errno.EINVAL) or os.path.lexists(path):
            raise
        draft.rename(path)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_bytes(
    path: Path, max_bytes: int | None = None, *, error: type[IsletGuardError] = StorageError
) -> bytes:
    """Return a file's content. With `max_bytes`, for a stranger's file, refuse a larger or irregular one.

    A failure raises `error`, which should be InputError where the user named the file.
    """
    try:
        if max_bytes is None:
            return path.read_bytes()
        if not stat.S_ISREG(path.stat().st_mode):
            raise error(f"{path} is not a regular file.")
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as cause:
        raise error(f"Cannot read {path}: {cause.strerror}.") from cause
    if len(content) > max_bytes:
        raise error(f"{path} is larger than the limit of {max_bytes:,} bytes.")
    return content

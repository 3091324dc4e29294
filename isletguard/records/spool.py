"""Keeps what was unpacked or came through a pipe, as paths that readers can open again and again.

The bytes are in memory or in a temporary file that has no name, so a killed command leaves no records behind.
"""

import io
import os
import stat
import sys
import weakref
from collections.abc import Iterable
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from isletguard.core.errors import StorageError
from isletguard.core.signals import Integers

if sys.platform == "win32":
    from pathlib import WindowsPath as _LocalPath
else:
    from pathlib import PosixPath as _LocalPath

_IN_MEMORY_BYTES = 4 * 2**20


class Spool:
    """Temporary storage for files, one after another. It lasts as long as any of them is referred to."""

    def __init__(self) -> None:
        self.file: IO[bytes] = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self.size = 0
        weakref.finalize(self, self.file.close)

    def add(self, name: str, blocks: Iterable[bytes]) -> "SpooledPath":
        """Store a file, and return a path of this name that opens it."""
        first = self.size
        for block in blocks:
            try:
                self.file.seek(self.size)
                self.size += self.file.write(block)
                self.file.flush()
            except OSError as error:
                raise StorageError(
                    f"cannot keep {name} in the temporary folder: {error.strerror}; set TMPDIR to another"
                ) from error
        path = SpooledPath(name)
        path.spool, path.extent = self, range(first, self.size)
        return path


class SpooledPath(_LocalPath):
    """The path of a file in a spool, such as `export.zip/Insulin data/basal.csv`. It is not on any disk."""

    spool: Spool
    extent: range
    # For rows taken from a larger table: the line that each line here has there.
    source_lines: Integers | None = None

    def open(self, mode: str = "r", *, encoding: str | None = None) -> IO[Any]:  # type: ignore[override]
        """Open the file for reading, at a position of its own."""
        file = io.BufferedReader(_Extent(self.spool, self.extent))
        return file if "b" in mode else io.TextIOWrapper(file, encoding)

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        """Return the status of a regular file of this size."""
        return os.stat_result((stat.S_IFREG | 0o400, 0, 0, 1, 0, 0, len(self.extent), 0, 0, 0))


class ListedPath(_LocalPath):
    """The path of a folder, an archive or a pipe that has been read, with the files found in it."""

    files: list[Path]  # those that may be tables, JSON or XML
    others: list[Path]  # the rest, of which only the names are kept

    @classmethod
    def of(cls, name: str | Path, files: Iterable[Path], others: Iterable[Path] = ()) -> "ListedPath":
        """Return a path of this name that stands for these files."""
        path = cls(name)
        path.files, path.others = list(files), list(others)
        return path


class _Extent(io.RawIOBase):
    """Reads one file of a spool."""

    def __init__(self, spool: Spool, extent: range) -> None:
        self._spool, self._extent, self._position = spool, extent, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, len(self._extent))[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._spool.file.seek(self._extent.start + self._position)
        block = self._spool.file.read(len(self._extent[self._position :][: len(buffer)]))
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)

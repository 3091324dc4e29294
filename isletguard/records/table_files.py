"""Opens the file of a user's table as text, also inside a zip archive, if it is not too large."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO

import pandas as pd

from isletguard.core.errors import InputError

MAX_BYTES = 300 * 2**20


@contextmanager
def opened(path: Path, member: str | None) -> Iterator[TextIO]:
    """Open a table as text; `member` names it within a zip archive.

    Whatever goes wrong while the file is read, in pandas too, becomes an error that names it.
    """
    try:
        _check_size(path, path.stat().st_size)
        with _unpacked(path, member) if member else path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path} has a broken row, counting from below the header: {cause}") from error


def members(path: Path) -> list[str]:
    """List the files in a zip archive, without the hidden ones that macOS adds."""
    with _archive(path) as archive:
        return [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name)]


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    # A password, or a method of packing that Python lacks, is a RuntimeError.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"cannot unpack {path}: it is damaged, locked or no zip archive") from error


@contextmanager
def _unpacked(path: Path, member: str) -> Iterator[TextIO]:
    with _archive(path) as archive:
        _check_size(path, archive.getinfo(member).file_size)
        with TextIOWrapper(archive.open(member), encoding="utf-8-sig") as file:
            yield file


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB for a table")

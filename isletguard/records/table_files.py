"""Finds the one table that a path holds, and opens a table as text if it is not too large."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

import pandas as pd

from isletguard.core.errors import InputError
from isletguard.records.file_kinds import check_readable
from isletguard.records.unpacking import MAX_TABLE_BYTES, listed, names_within

MAX_BYTES = MAX_TABLE_BYTES

Found = TypeVar("Found")


def in_one_table(path: Path, find: Callable[[Path], Found]) -> Found:
    """Return what `find` finds, usually a header, in the file or pipe at a path.

    `find` refuses a table that lacks it. Of an archive's or a workbook's tables, exactly one must have it.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder; name one table")
    path = listed(path)
    if not path.files:
        raise InputError(f"{path} holds no table, but {names_within(path, path.others)}")
    found, refusals = {}, []
    for index, file in enumerate(path.files):
        try:
            if not file.stat().st_size:
                raise InputError(f"{file} is empty")
            found[index] = find(file)
        except InputError as refusal:
            refusals.append(refusal)
    if len(path.files) == 1 and refusals:
        raise refusals[0]
    if not found:
        raise InputError(f"{path} holds {len(path.files)} files, and none fits: {refusals[0]}")
    if len(found) > 1:
        fitting = [path.files[index] for index in found]
        raise InputError(
            f"{path} holds {len(found)} files that fit ({names_within(path, fitting)}); "
            f"name one, like {fitting[0]}"
        )
    return found.popitem()[1]


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """Open a table as text. The path is one of those that `unpacking.listed` gives, and so never a pipe.

    Whatever goes wrong while the file is read, in pandas too, becomes an error that names it.
    """
    check_readable(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB for a table")
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text, but in an older encoding such as Windows-1252; save it as CSV UTF-8"
        ) from error
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path} has a broken row, counting from below the header: {cause}") from error

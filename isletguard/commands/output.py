"""Checks a command's output options, and writes its CSV files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from isletguard.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def check_one_format(as_json: bool, as_csv: bool) -> None:
    """Refuse --json together with --csv."""
    if as_json and as_csv:
        raise InputError("choose one of --json and --csv")


def check_new_file(path: Path) -> None:
    """Refuse a path that exists or has no folder, so that a command fails before its work is done."""
    if path.exists():
        raise InputError(f"{path} already exists; name a new file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write the frame to a new file. An existing file is never overwritten."""
    try:
        frame.to_csv(path, index=False, mode="x", compression=None)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error

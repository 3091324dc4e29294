"""Checks a command's output options, and writes its one file, or standard output in its place."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from isletguard.core.errors import InputError
from isletguard.core.files import write_atomic

if TYPE_CHECKING:
    import pandas as pd

_STANDARD_OUTPUT = "isletguard.standard_output"


def check_one_format(as_json: bool, as_csv: bool) -> None:
    """Refuse --json together with --csv."""
    if as_json and as_csv:
        raise InputError("choose one of --json and --csv")


def is_standard_output(path: Path) -> bool:
    """Return whether the path stands for standard output."""
    return path in (Path("-"), Path("/dev/stdout"))


def name_of(path: Path) -> str:
    """Return what to call an output in a message."""
    return "standard output" if is_standard_output(path) else str(path)


def check_new_file(path: Path) -> None:
    """Refuse a path that exists or has no folder, so that a command fails before its work is done."""
    if is_standard_output(path):
        raise InputError(
            f"{path} means standard output, where no secret key or folder is written; name a new path"
        )
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists; name a new file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def reserve_output(path: Path, as_json: bool) -> None:
    """Check a command's one output file before its work.

    If that is standard output, whatever else the command prints from now on goes to standard error.
    """
    if not is_standard_output(path):
        check_new_file(path)
        return
    if as_json:
        raise InputError(f"{path} and --json both need standard output; name a file, or drop --json")
    context = click.get_current_context()
    context.meta[_STANDARD_OUTPUT] = sys.stdout
    context.with_resource(redirect_stdout(sys.stderr))


def write_output(path: Path, blocks: Iterable[bytes]) -> None:
    """Write to what `reserve_output` checked. A file appears whole or not at all, and replaces none."""
    if not is_standard_output(path):
        write_atomic(path, blocks, public=True, replace=False, error=InputError)
        return
    stream = click.get_current_context().meta[_STANDARD_OUTPUT]
    if not hasattr(stream, "buffer"):  # a program that calls `cli.main` is capturing text
        stream.writelines(block.decode() for block in blocks)
        return
    for block in blocks:
        # An unbuffered stream, as under PYTHONUNBUFFERED, may take only a part.
        while block:
            block = block[stream.buffer.write(block) :]
    stream.flush()


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield the path for code that writes only to files. For standard output it is a temporary one."""
    if not is_standard_output(path):
        yield path
        return
    with TemporaryDirectory() as folder:
        yield (draft := Path(folder, "output"))
        write_output(path, [draft.read_bytes()])


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write the frame as CSV, with `write_output`."""
    write_output(path, [frame.to_csv(index=False).encode()])

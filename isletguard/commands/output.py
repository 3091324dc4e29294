"""How commands print their results and write their files."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from fl.values import InputError

if TYPE_CHECKING:
    import pandas as pd

    from isletguard.tables import Table


def print_tables(tables: Iterable[Table]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    for table in tables:
        shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for place, name in enumerate(table.header):
            shown.add_column(name, justify="right" if place else "left", overflow="fold")
        for row in table.rows:
            shown.add_row(*row)
        console.print(f"\n{table.title}", style="bold")
        console.print(shown)
        if table.note:
            console.print(table.note)


def check_new_file(path: Path) -> None:
    """Fail before the work is done, not after."""
    if path.exists():
        raise InputError(f"{path} already exists; name a new file as --out")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    try:
        frame.to_csv(path, index=False, mode="x", compression=None)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error

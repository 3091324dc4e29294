"""Prints results on standard output, and remarks on standard error."""

import csv
import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from isletguard.display.table import Table

# Wide enough that a key or a CID stays on one line.
_PIPE_COLUMNS = 160
_COLUMN_GAP = 3
_quiet = Event()
_log = logging.getLogger(__name__)


def printable(text: str) -> str:
    """Escape the control characters of untrusted text, which a terminal would act on."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def with_flags(message: str) -> str:
    """Respell the arguments that a library message names (see `core.errors`) as command-line flags.

    A flag does not name its unit, so `timeout_s=` becomes --timeout. The list `columns=['a', 'b']` becomes
    --column a --column b.
    """

    def flag(argument: re.Match[str]) -> str:
        name, value = "--" + argument[1].removesuffix("_s").replace("_", "-"), argument[2]
        if name == "--columns":
            return " ".join(f"--column {each}".rstrip() for each in value[2:-2].split("', '"))
        if value == "False":
            return "--no-" + name.removeprefix("--")
        return name if value in ("", "True") else f"{name} {value}"

    return re.sub(r"`([a-z][a-z_]*)=([^`]*)`", flag, message)


def say(message: str) -> None:
    """Print a remark beside the result, on standard error."""
    if _quiet.is_set():
        _log.info("%s", printable(message))
    else:
        print(printable(with_flags(message)), file=sys.stderr)


def is_quiet() -> bool:
    """Return whether remarks and progress are kept from the terminal."""
    return _quiet.is_set()


@contextmanager
def quiet() -> Iterator[None]:
    """Show no progress during the block, and hand the remarks of all threads to the log."""
    was_quiet = _quiet.is_set()
    _quiet.set()
    try:
        yield
    finally:
        if not was_quiet:
            _quiet.clear()


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1))


def print_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print rows as CSV, with text escaped so that a spreadsheet runs none of it."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    """Escape a cell, and quote it if a spreadsheet would run it as a formula."""
    if cell.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + printable(cell)
    return printable(cell)


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_COLUMNS
    return console


def in_parts(table: Table, repeated: int) -> list[Table]:
    """Split a table that is wider than the terminal. Each part starts with the first `repeated` columns."""
    columns = zip(table.header, *table.rows, strict=True)
    widths = [max(map(len, column)) + _COLUMN_GAP for column in columns]
    # Where those columns are wide, it is better that they fold than that each part holds one more.
    room = max(_console().width - sum(widths[:repeated]), _console().width // 2)
    parts: list[list[int]] = [[]]
    for index in range(repeated, len(widths)):
        if parts[-1] and sum(widths[each] for each in (*parts[-1], index)) > room:
            parts.append([])
        parts[-1].append(index)
    return [
        Table(
            table.title if part is parts[0] else f"{table.title}, continued",
            [table.header[each] for each in (*range(repeated), *part)],
            [[row[each] for each in (*range(repeated), *part)] for row in table.rows],
            table.note if part is parts[-1] else "",
        )
        for part in parts
    ]


def print_tables(tables: Iterable[Table]) -> None:
    """Print each table with its title and its note."""
    console = _console()
    for table in tables:
        shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, name in enumerate(table.header):
            shown.add_column(name, justify="right" if index else "left", overflow="fold")
        for row in table.rows:
            shown.add_row(*map(printable, row))
        console.print(f"\n{table.title}", style="bold")
        console.print(shown)
        if table.note:
            console.print(table.note)

"""Turns the sheets of an Excel workbook (.xlsx) into CSV, with dates and numbers spelled beyond doubt."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.styles.numbers import is_datetime

from isletguard.core.errors import InputError, IsletGuardError

_MAX_ROWS = 2**20  # Excel's own
_PADDED_COLUMNS = 100
_ROWS_AT_ONCE = 1000
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_shown_as = cache(is_datetime)


def sheets(path: Path) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Yield each sheet's name, and its rows as blocks of CSV, which must be used up before the next sheet."""
    with path.open("rb") as file:
        with _reading(path):
            # With defusedxml installed, openpyxl refuses XML entities.
            workbook = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        for sheet in workbook.worksheets:
            yield sheet.title, _blocks(path, sheet)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions that openpyxl would not save again
        try:
            yield
        except IsletGuardError:
            raise
        except Exception as error:  # openpyxl has no error of its own for a damaged part
            raise InputError(
                f"cannot read {path}: the workbook is damaged, or defines XML entities"
            ) from error


def _blocks(path: Path, sheet: Any) -> Iterator[bytes]:
    # Some programs state a sheet's size wrongly, so it is used only to fill short rows, as Excel's CSV does.
    width = min(sheet.max_column or 0, _PADDED_COLUMNS)
    sheet.reset_dimensions()
    rows = sheet.iter_rows()
    for _ in range(_MAX_ROWS // _ROWS_AT_ONCE + 2):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        with _reading(path):
            for row in islice(rows, _ROWS_AT_ONCE):
                cells = [_text(cell) for cell in row]
                while len(cells) > width and not cells[-1]:
                    cells.pop()
                writer.writerow(cells + [""] * (width - len(cells)) if any(cells) else [])
        if not text.tell():
            return
        yield text.getvalue().encode(errors="replace")
    raise InputError(f"{path} has a sheet with more than Excel's limit of {_MAX_ROWS:,} rows")


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return " ".join(value.splitlines())
    if isinstance(value, float):
        # In a table that has decimal commas as text, 1.234 would be a thousand and more.
        number = f"{value:.15g}"
        return number + "0" if _THREE_DECIMALS.fullmatch(number) else number
    if isinstance(value, datetime):
        # Times are stored as fractions of a day, so 08:05 can come back as 08:04:59.999.
        stamp = (min(value, datetime(9999, 12, 31)) + timedelta(seconds=0.5)).isoformat(" ", "seconds")
        is_day = stamp.endswith("00:00:00") and _shown_as(cell.number_format.lower()) == "date"
        return stamp.partition(" ")[0] if is_day else stamp
    return value.isoformat() if isinstance(value, date) else str(value)

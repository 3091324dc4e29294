"""Reads a user's table however it was saved: any common separator, title rows, empty rows, decimal commas."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fl.signals import Floats
from fl.values import InputError

MAX_BYTES = 200 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_UNKNOWN = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_COMMA_NUMBER = r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?"
# 1,234 is a thousand and more to some, and a little over one to others.
_EITHER_WAY = r"[-+]?[1-9]\d{0,2},\d{3}"


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # text, indexed by line number

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def error(self, column: str, wrong: ArrayLike, problem: str) -> InputError:
        """Names the first cell of the column that is marked wrong."""
        line = self.cells.index[int(np.argmax(wrong))]
        return InputError(
            f"{self.path}, line {line}: {column} {str(self.cells[column][line])[:40]!r} {problem}"
        )

    def numbers(self, column: str, least: float, most: float) -> Floats:
        """NaN where a cell is empty."""
        text = self.cells[column]
        if self._has_decimal_commas:
            if (points := text.str.contains(".", regex=False)).any():
                raise self.error(column, points, "has a point, but other numbers have decimal commas")
            text = text.str.replace(",", ".")
        values = pd.to_numeric(text, errors="coerce").to_numpy(float)
        unread = text[np.isnan(values)]
        if not (unread := unread[~unread.str.lower().isin(_UNKNOWN)]).empty:
            unclear = re.fullmatch(_EITHER_WAY, unread.iloc[0])
            problem = (
                "may hold a decimal or a thousands comma; write it without" if unclear else "is not a number"
            )
            raise self.error(column, text.index.isin(unread.index), problem)
        if (outside := (values < least) | (values > most)).any():
            raise self.error(column, outside, f"is not between {least:g} and {most:g}")
        return values

    @cached_property
    def _has_decimal_commas(self) -> bool:
        with_commas = (cell for cell in self.cells.to_numpy().ravel().tolist() if "," in cell)
        return any(
            re.fullmatch(_COMMA_NUMBER, cell) and not re.fullmatch(_EITHER_WAY, cell) for cell in with_commas
        )


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> Table:
    """The named columns. Headers match whatever their letter case, with spaces for underscores."""
    text = _read_text(path)
    separator, header_line = _find_header(path, text, required)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    numbered = ((reader.line_num, row) for row in reader)
    try:
        header = next([_key(cell) for cell in row] for line, row in numbered if line >= header_line)
        rows = {line: row for line, row in numbered if "".join(row).strip()}
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    if not rows:
        raise InputError(f"{path} has a header but no rows")
    for line, row in rows.items():
        if "".join(row[len(header) :]).strip():
            raise InputError(f"{path}, line {line}: {len(row)} cells, but the header has {len(header)}")
    names = [name for name in (*required, *optional) if name in header]
    if twice := [name for name in names if header.count(name) > 1]:
        raise InputError(f"{path} has more than one column {twice[0]}")
    places = {name: header.index(name) for name in names}
    cells = {
        name: [row[at].strip() if at < len(row) else "" for row in rows.values()]
        for name, at in places.items()
    }
    return Table(path, pd.DataFrame(cells, index=list(rows), dtype=str))


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    if text is None or len(text) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    return text


def _key(header: str) -> str:
    return "_".join(header.strip().strip('"').lower().split())


def _find_header(path: Path, text: str, required: Collection[str]) -> tuple[str, int]:
    missing = set(required)
    for number, line in enumerate(islice(io.StringIO(text), _HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            absent = set(required) - set(map(_key, line.split(separator)))
            if not absent:
                return separator, number
            missing = min(missing, absent, key=len)
    raise InputError(f"{path} has no column {', '.join(sorted(missing))}; it needs {', '.join(required)}")

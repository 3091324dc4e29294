"""Reads a user's table however it was saved: any common separator, title rows, empty rows, decimal commas."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats, Integers
from isletguard.records.spool import SpooledPath
from isletguard.records.table_files import in_one_table, opened

Texts = NDArray[np.object_]

MAX_ROWS = 3_000_000
MAX_COLUMNS = 500
HUGE = 1e15  # stands for any larger number: impossible in every unit, yet safe to multiply
# What programs write for a missing value. Not "none" or "-", which can be labels.
MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null"))
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_HEADER_WITHIN_CHARACTERS = 100_000
_SPARE_COLUMNS = 4  # for separators that trail a row
_CELLS_AT_ONCE = 1_000_000
_NO_NUMBER = MISSING | {"none", "-", "--", "–", "—"}
# 1,234 is a thousand and more to some, and a little over one to others.
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = {mark: re.compile(rf"[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?") for mark in ".,"}
_WITH_UNIT = re.compile(r"([\d.,]+) ?([a-zA-Z/]+)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_UNIT = re.compile(
    r"[-–—%‰#$€£]+|\[.*\]|\(.*\)|[^\W\d]+(/[^\W\d]+)+|°[cf]?|[dmy]{2,4}[-/.][dmy]{2,3}[-/.][dmy]{2,4}.*|hh?:mm.*"
    r"|m?s|sec(ond)?s?|min(ute)?s?|h|hrs?|hours?|d|days?|[mk]?g|grams?|i?u|ie|units?|mmol|mmhg|bpm|bytes?|hz"
    r"|count|label|class|category|text|string|int(eger)?|float|number|bool(ean)?|date|time|datetime|utc|unitless"
)


class NoRowsError(InputError):
    """A table has a header and nothing below it."""


@dataclass(frozen=True)
class InputTable:
    """Some columns of a user's table, with each cell as the text that was written."""

    path: Path
    cells: Mapping[str, Texts]
    lines: Integers  # where each row stands in the file
    row_name: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def rows(self, chosen: Flags) -> Self:
        """Return the rows where `chosen` is true."""
        cells = {name: column[chosen] for name, column in self.cells.items()}
        return type(self)(self.path, cells, self.lines[chosen], self.row_name)

    def error(self, column: str, wrong: ArrayLike, problem: str) -> InputError:
        """Return an error that names the column's first cell for which `wrong` is true."""
        row = int(np.argmax(wrong))
        cell = self.cells[column][row].strip()[:40]
        return InputError(f"{self.path}, {self.row_name} {self.lines[row]}: {column} {cell!r} {problem}")

    def converted(self, column: str, convert: Callable[[str], Any], kind: type = object) -> NDArray[Any]:
        """Apply `convert` to a column. Cells repeat, so each distinct one is converted once."""
        codes, distinct = pd.factorize(self.cells[column])
        return np.array([convert(cell) for cell in distinct], kind)[codes]

    def words(self, column: str) -> Texts:
        """Return a column's cells in lower case, without the spaces around them."""
        return self.converted(column, lambda cell: cell.strip().lower())

    def matches(self, column: str, pattern: str) -> Flags:
        """Return which cells, in lower case, hold the pattern; none do if the column is missing."""
        if column not in self:
            return np.zeros(len(self), bool)
        return self.converted(column, lambda cell: bool(re.search(pattern, cell.strip().lower())), bool)

    def numbers(self, column: str, minimum: float, maximum: float) -> Floats:
        """Return a column's numbers, with NaN where a cell is empty.

        Anything else that is no number within the limits is refused.
        """
        values, unread = self.numbers_and_text(column)
        if unread.any():
            raise self.error(column, unread, "is not a number")
        if (outside := (values < minimum) | (values > maximum)).any():
            raise self.error(column, outside, f"is not between {minimum:g} and {maximum:g}")
        return values

    def numbers_and_text(self, column: str) -> tuple[Floats, Flags]:
        """Return a column's numbers, with NaN elsewhere, and which of the other cells hold text."""
        values, unread = np.full(len(self), np.nan), np.zeros(len(self), bool)
        if column not in self:
            return values, unread
        cells = self.cells[column]
        filled = cells != ""
        if not self._has_decimal_commas:
            try:
                values[filled] = cells[filled].astype(float).clip(-HUGE, HUGE)
                return values, unread
            except ValueError:
                pass
        codes, written = pd.factorize(cells)
        distinct = [_bare(cell, column) for cell in written]
        if (unclear := np.array([self._is_unclear(cell) for cell in distinct], bool)).any():
            raise self.error(
                column, unclear[codes], "may hold a decimal or a thousands comma or point; write it without"
            )
        values = np.array([self._number(cell) for cell in distinct], float).clip(-HUGE, HUGE)
        unread = np.isnan(values) & np.array([cell.lower() not in _NO_NUMBER for cell in distinct], bool)
        return values[codes], unread[codes]

    def _is_unclear(self, cell: str) -> bool:
        if not _EITHER_WAY.fullmatch(cell):
            return False
        commas = self._has_decimal_commas
        return commas == self._has_decimal_points and (commas or "," in cell)

    def _number(self, cell: str) -> float:
        if grouped := _GROUPED.fullmatch(cell):
            decimal_mark = "," if self._has_decimal_commas else "."
            if grouped[1] != decimal_mark or not _EITHER_WAY.fullmatch(cell):
                cell = cell.replace(grouped[1], "")
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            return np.nan

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return self._has_decimals(",")

    @cached_property
    def _has_decimal_points(self) -> bool:
        return self._has_decimals(".")

    def _has_decimals(self, mark: str) -> bool:
        """Return whether any cell leaves no doubt that this is a decimal mark."""
        for column, cells in self.cells.items():
            if mark in "".join(cells.tolist()):
                marked = (_bare(cell, column) for cell in pd.unique(cells) if mark in cell)
                if any(_DECIMAL[mark].fullmatch(cell) and not _EITHER_WAY.fullmatch(cell) for cell in marked):
                    return True
        return False


@dataclass(frozen=True)
class Header:
    """A line near the top of a file, split as if it were the header."""

    path: Path  # for a file from an archive, like `export.zip/folder/name.csv`; a sheet is `book.xlsx/Name`
    line: int
    separator: str
    names: tuple[str, ...]  # as they are written

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """Return the columns' names as `column_key` spells them."""
        return tuple(map(column_key, self.names))

    @property
    def filled(self) -> int:
        """Return how many columns have a name. A title can hold a column's name too, but has fewer."""
        return sum(map(bool, self.keys))

    def find(self, pattern: str) -> int | None:
        """Return the index of the first column whose key matches."""
        return next((index for index, key in enumerate(self.keys) if re.search(pattern, key)), None)

    def other_than(self, *indices: int) -> int | None:
        """Return the index of a uniquely named column that is not among these.

        Reading it too keeps a row that lacks only these from being taken for an empty one.
        """
        single = (index for index, key in enumerate(self.keys) if self.keys.count(key) == 1)
        return next((index for index in single if index not in indices), None)

    def read(self, indices: Mapping[str, int | None]) -> InputTable:
        """Read the rows below the header, with the columns at these indices under these names."""
        found = {name: index for name, index in indices.items() if index is not None}
        for index in found.values():
            if self.keys.count(self.keys[index]) > 1:
                raise InputError(f"{self.path} has more than one column {self.keys[index]}")
        parts = list(self._parts(found))
        if any(map(len, parts)):
            cells = {name: np.concatenate([part.cells[name] for part in parts]) for name in found}
            table = InputTable(self.path, cells, np.concatenate([part.lines for part in parts]))
            if len(table := _without_units(table)):
                return table
        raise NoRowsError(f"{self.path} has a header but no rows")

    def _parts(self, indices: Mapping[str, int]) -> Iterator[InputTable]:
        width = len(self.keys)
        spare = range(width, width + _SPARE_COLUMNS)
        with opened(self.path) as file:
            for _ in range(self.line):
                file.readline()
            chunks = pd.read_csv(
                file,
                sep=self.separator,
                names=range(spare.stop),
                dtype=dict.fromkeys(range(spare.stop), "S1") | dict.fromkeys(indices.values(), "object"),
                chunksize=_CELLS_AT_ONCE // spare.stop,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
            for chunk in chunks:
                # pandas makes an index of the first cells of a first row that is too long.
                if not isinstance(chunk.index, pd.RangeIndex):
                    raise InputError(f"{self.path}, line {self.line + 1}: more cells than the header has")
                if chunk.index.stop > MAX_ROWS:
                    raise InputError(f"{self.path} has more than the limit of {MAX_ROWS:,} rows")
                lines: Integers = chunk.index.to_numpy() + self.line + 1
                if isinstance(self.path, SpooledPath) and self.path.source_lines is not None:
                    lines = self.path.source_lines.take(lines, mode="clip")
                for index in reversed(spare):
                    if (long := chunk[index].to_numpy() != b"").any():
                        raise InputError(
                            f"{self.path}, line {lines[long][0]}: {index + 1} cells, "
                            f"but the header has {width}"
                        )
                cells = {name: chunk[index].to_numpy(copy=True) for name, index in indices.items()}
                filled = np.any([column != "" for column in cells.values()], axis=0)
                # Files that were joined end to end repeat their header.
                for row in np.flatnonzero(next(iter(cells.values())).astype("U1") > "9"):
                    filled[row] &= any(
                        column_key(cells[n][row]) != self.keys[at] for n, at in indices.items()
                    )
                yield InputTable(self.path, cells, lines).rows(filled)


def _without_units(table: InputTable) -> InputTable:
    """Drop a first row that holds nothing but units, such as `mg/dL`, `[s]` or `-`.

    If each of its words also stands further down its column, they are labels, and the row is kept.
    """
    first = {
        name: word for name, cells in table.cells.items() if (word := cells[0].strip().lower()) not in MISSING
    }
    if not first or not all(map(_UNIT.fullmatch, first.values())):
        return table
    if all((table.words(name)[1:] == word).any() for name, word in first.items()):
        return table
    return table.rows(np.arange(len(table)) > 0)


def _bare(cell: str, column: str) -> str:
    """Strip what people type around a number, such as the unit that ends the column's name."""
    cell = normalize("NFKC", cell).strip().lstrip("'").replace("−", "-")
    with_unit = _WITH_UNIT.fullmatch(cell)
    return with_unit[1] if with_unit and column.endswith("_" + column_key(with_unit[2])) else cell


def column_key(name: str) -> str:
    """Return a column's name as lower-case words joined by underscores, so that any spelling matches."""
    return "_".join(re.findall(r"[^\W_]+", normalize("NFC", name).lower()))


def headers(path: Path) -> Iterator[Header]:
    """Yield each of the first lines as a possible header, under each separator that it holds.

    The file is opened again for its rows, so a user's path goes through `table_files.in_one_table` first.
    """
    for number, line in _first_lines(path):
        for separator in filter(line.__contains__, _SEPARATORS):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if len(cells) > MAX_COLUMNS:
                raise InputError(f"{path} has more than the limit of {MAX_COLUMNS} columns")
            yield Header(path, number, separator, tuple(map(str.strip, cells)))


def lone_headers(path: Path) -> Iterator[Header]:
    """Yield each of the first lines as the header of a single column, whose commas are decimal ones."""
    for number, line in _first_lines(path):
        yield Header(path, number, ";", (line.strip(),))


def _first_lines(path: Path) -> Iterator[tuple[int, str]]:
    with opened(path) as file:
        return enumerate(file.read(_HEADER_WITHIN_CHARACTERS).split("\n")[:_HEADER_WITHIN_LINES], 1)


def header_with(path: Path, required: Collection[str]) -> Header:
    """Return the first line that has all these columns, in a file, a pipe, an archive or a workbook."""
    return in_one_table(path, lambda file: _header_with(file, required))


def _header_with(path: Path, required: Collection[str]) -> Header:
    missing = set(required)
    for header in headers(path):
        if not (absent := set(required) - set(header.keys)):
            return header
        missing = min(missing, absent, key=len)
    raise InputError(f"{path} has no column {', '.join(sorted(missing))}; it needs {', '.join(required)}")


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> InputTable:
    """Read the required columns of a table, and those of the optional ones that it has."""
    header = header_with(path, required)
    return header.read({name: header.find(f"^{name}$") for name in (*required, *optional)})

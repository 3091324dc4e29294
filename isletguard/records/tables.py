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
from isletguard.records.table_files import opened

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


@dataclass(frozen=True)
class InputTable:
    path: Path
    cells: Mapping[str, Texts]
    lines: Integers  # where each row stands in the file
    row_name: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def rows(self, chosen: Flags) -> Self:
        cells = {name: column[chosen] for name, column in self.cells.items()}
        return type(self)(self.path, cells, self.lines[chosen], self.row_name)

    def error(self, column: str, wrong: ArrayLike, problem: str) -> InputError:
        """Names the first cell of the column that is marked wrong."""
        row = int(np.argmax(wrong))
        cell = self.cells[column][row].strip()[:40]
        return InputError(f"{self.path}, {self.row_name} {self.lines[row]}: {column} {cell!r} {problem}")

    def converted(self, column: str, convert: Callable[[str], Any], kind: type = object) -> NDArray[Any]:
        """Cells repeat, so each distinct one is converted once."""
        codes, distinct = pd.factorize(self.cells[column])
        return np.array([convert(cell) for cell in distinct], kind)[codes]

    def words(self, column: str) -> Texts:
        """In lower case, without the spaces around them."""
        return self.converted(column, lambda cell: cell.strip().lower())

    def matches(self, column: str, pattern: str) -> Flags:
        if column not in self:
            return np.zeros(len(self), bool)
        return self.converted(column, lambda cell: bool(re.search(pattern, cell.strip().lower())), bool)

    def numbers(self, column: str, least: float, most: float) -> Floats:
        """NaN where a cell is empty. Anything else that is no number within the limits is refused."""
        values, unread = self.numbers_and_text(column)
        if unread.any():
            raise self.error(column, unread, "is not a number")
        if (outside := (values < least) | (values > most)).any():
            raise self.error(column, outside, f"is not between {least:g} and {most:g}")
        return values

    def numbers_and_text(self, column: str) -> tuple[Floats, Flags]:
        """The numbers, NaN elsewhere, and which of the other cells say something."""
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
        """Whether any cell leaves no doubt that this is a decimal mark."""
        for column, cells in self.cells.items():
            if mark in "".join(cells.tolist()):
                marked = (_bare(cell, column) for cell in pd.unique(cells) if mark in cell)
                if any(_DECIMAL[mark].fullmatch(cell) and not _EITHER_WAY.fullmatch(cell) for cell in marked):
                    return True
        return False


@dataclass(frozen=True)
class Header:
    """A line near the top of a file, split as if it were the header."""

    path: Path
    line: int
    separator: str
    names: tuple[str, ...]  # as they are written
    member: str | None = None  # the table's name, if the path is a zip archive

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(column_key, self.names))

    @property
    def filled(self) -> int:
        """How many columns have a name. A title can hold a column's name too, but has fewer."""
        return sum(map(bool, self.keys))

    def find(self, pattern: str) -> int | None:
        """The place of the first column whose key matches."""
        return next((index for index, key in enumerate(self.keys) if re.search(pattern, key)), None)

    def other_than(self, *places: int) -> int | None:
        """One more column to read, so that a row which lacks only these is not taken for an empty one."""
        single = (index for index, key in enumerate(self.keys) if self.keys.count(key) == 1)
        return next((index for index in single if index not in places), None)

    def read(self, places: Mapping[str, int | None]) -> InputTable:
        """The rows below, with the columns at these places under these names."""
        found = {name: index for name, index in places.items() if index is not None}
        for index in found.values():
            if self.keys.count(self.keys[index]) > 1:
                raise InputError(f"{self.path} has more than one column {self.keys[index]}")
        parts = list(self._parts(found))
        if not any(map(len, parts)):
            raise InputError(f"{self.path} has a header but no rows")
        cells = {name: np.concatenate([part.cells[name] for part in parts]) for name in found}
        return InputTable(self.path, cells, np.concatenate([part.lines for part in parts]))

    def _parts(self, places: Mapping[str, int]) -> Iterator[InputTable]:
        width = len(self.keys)
        spare = range(width, width + _SPARE_COLUMNS)
        with opened(self.path, self.member) as file:
            for _ in range(self.line):
                file.readline()
            chunks = pd.read_csv(
                file,
                sep=self.separator,
                names=range(spare.stop),
                dtype=dict.fromkeys(range(spare.stop), "S1") | dict.fromkeys(places.values(), "object"),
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
                lines = chunk.index.to_numpy() + self.line + 1
                for index in reversed(spare):
                    if (long := chunk[index].to_numpy() != b"").any():
                        raise InputError(
                            f"{self.path}, line {lines[long][0]}: {index + 1} cells, "
                            f"but the header has {width}"
                        )
                cells = {name: chunk[index].to_numpy(copy=True) for name, index in places.items()}
                filled = np.any([column != "" for column in cells.values()], axis=0)
                # Files that were joined end to end repeat their header.
                for row in np.flatnonzero(next(iter(cells.values())).astype("U1") > "9"):
                    filled[row] &= any(column_key(cells[n][row]) != self.keys[at] for n, at in places.items())
                yield InputTable(self.path, cells, lines).rows(filled)


def _bare(cell: str, column: str) -> str:
    """Without what people type around a number, such as the unit that ends the column's name."""
    cell = normalize("NFKC", cell).strip().lstrip("'").replace("−", "-")
    with_unit = _WITH_UNIT.fullmatch(cell)
    return with_unit[1] if with_unit and column.endswith("_" + column_key(with_unit[2])) else cell


def column_key(name: str) -> str:
    """Headers match whatever their letter case, spaces and punctuation."""
    return "_".join(re.findall(r"[^\W_]+", normalize("NFC", name).lower()))


def headers(path: Path, member: str | None = None) -> Iterator[Header]:
    """Each of the first lines, under each separator that it holds."""
    for number, line in _first_lines(path, member):
        for separator in filter(line.__contains__, _SEPARATORS):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if len(cells) > MAX_COLUMNS:
                raise InputError(f"{path} has more than the limit of {MAX_COLUMNS} columns")
            yield Header(path, number, separator, tuple(map(str.strip, cells)), member)


def lone_headers(path: Path) -> Iterator[Header]:
    """Each of the first lines as a table's only column, in which any commas are decimal ones."""
    for number, line in _first_lines(path):
        yield Header(path, number, ";", (line.strip(),))


def _first_lines(path: Path, member: str | None = None) -> Iterator[tuple[int, str]]:
    with opened(path, member) as file:
        return enumerate(file.read(_HEADER_WITHIN_CHARACTERS).split("\n")[:_HEADER_WITHIN_LINES], 1)


def header_with(path: Path, required: Collection[str]) -> Header:
    """The first line that has all these columns."""
    missing = set(required)
    for header in headers(path):
        if not (absent := set(required) - set(header.keys)):
            return header
        missing = min(missing, absent, key=len)
    raise InputError(f"{path} has no column {', '.join(sorted(missing))}; it needs {', '.join(required)}")


def read_table(path: Path, required: Collection[str], optional: Collection[str] = ()) -> InputTable:
    header = header_with(path, required)
    return header.read({name: header.find(f"^{name}$") for name in (*required, *optional)})

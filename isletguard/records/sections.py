"""Reads a file of several tables, each under a header of its own, as one table."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.records import cells
from isletguard.records.import_report import ImportCounts
from isletguard.records.options import ReadOptions
from isletguard.records.table_files import opened
from isletguard.records.tables import MAX_COLUMNS, MAX_ROWS, Header, InputTable, headers
from isletguard.records.times import Times

ColumnIndices = Mapping[str, int | None]

MAX_SECTIONS = 5000
MAX_TITLE_LINES = 50_000
_ROWS_AT_ONCE = 10_000
_TITLE = re.compile(r"\W?(---|#)")
_is_time = re.compile(r"\d\d?:\d|\d.{7}").match
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Sections:
    """The rows of all of a file's tables. A column that a row's table lacks is empty."""

    table: InputTable
    headers: tuple[Header, ...]


def read_sections(
    first: Header,
    indices_in: Callable[[Header], ColumnIndices | None],
    counts: ImportCounts,
    spare_cells: int = 0,
) -> Sections:
    """Read the tables from the header `first` on.

    `indices_in` gives the index of each wanted column, or None for a line that is no header. Lines without
    a digit in any wanted column are titles, and so are those that start with `#` or `---`. A row may have
    `spare_cells` more than its header. A table under any other header is named as not read.
    """
    met = [each for each in headers(first.path) if each.line < first.line and _heads_a_table(each)]
    parts = list(_parts(first, indices_in, spare_cells, met))
    known = tuple(each for each in met if indices_in(each))
    if len(known) < len(met):
        counts.not_read.add("a table of an unknown layout, among those of one file")
    joined = {}
    for name in indices_in(first) or ():
        columns = (part.cells[name] if name in part else np.full(len(part), "", object) for part in parts)
        joined[name] = np.concatenate([np.empty(0, object), *columns])
    lines = np.concatenate([np.empty(0, int), *(part.lines for part in parts)])
    return Sections(InputTable(first.path, joined, lines), known)


def only(table: InputTable, *columns: str) -> InputTable:
    """Return some of a table's columns, whose rows are then cheaper to choose among."""
    return replace(table, cells={name: table.cells[name] for name in columns})


def timed_by_date(table: InputTable, options: ReadOptions, counts: ImportCounts) -> tuple[InputTable, Times]:
    """Return the rows that have a `date` and a `time` of day, and their times."""
    columns = dict(table.cells)
    # A spreadsheet can give a date its midnight.
    dates = table.converted("date", lambda cell: re.sub(r"[ T]00?:00(:00)?$", "", cell.strip()) + " ")
    whole = (columns.pop("date") != "") & table.matches("time", r"\d")
    columns["time"] = np.where(whole, dates + table.converted("time", str.strip), "")
    # No country that writes its dates with points puts the month first.
    order = options.dates or ("dmy" if re.match(r"\d\d?\.", dates[np.argmax(whole)]) else None)
    return cells.timed(replace(table, cells=columns), replace(options, dates=order), counts)


def _parts(
    first: Header,
    indices_in: Callable[[Header], ColumnIndices | None],
    spare_cells: int,
    met: list[Header],
) -> Iterator[InputTable]:
    """Yield the rows many at a time, and add each header to `met`."""
    path, found = first.path, _found(indices_in(first))
    width, titles = len(first.names), 0
    pick, probe = _picker(found)
    picked: list[str] = []  # the wanted cells, row after row
    lines: list[int] = []
    met.append(first)
    with opened(path) as file:
        for _ in range(first.line):
            file.readline()
        reader = csv.reader(file, delimiter=first.separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                line = first.line + reader.line_num
                if len(row) < width:
                    row += [""] * (width - len(row))
                if not _is_time(row[probe]):
                    if not any(row) or _TITLE.match(row[0]):
                        row = []
                    elif (indices := indices_in(header := _as_header(first, line, row))) or _heads_a_table(
                        header
                    ):
                        yield _table(first, found, picked, lines)
                        met.append(header)
                        found, width, row, picked, lines = _found(indices), len(header.names), [], [], []
                        pick, probe = _picker(found)
                    if not row or (found and not any(map(_DIGIT.search, pick(row)))):
                        titles += 1
                        _check_limits(first, len(met), titles, line)
                        continue
                if not found:
                    _check_limits(first, len(met), titles, line)
                    continue
                if len(row) > width and any(row[width + spare_cells :]):
                    raise InputError(f"{path}, line {line}: {len(row)} cells, but the header has {width}")
                picked += pick(row)
                lines.append(line)
                if len(lines) == _ROWS_AT_ONCE:
                    _check_limits(first, len(met), titles, line)
                    yield _table(first, found, picked, lines)
                    picked, lines = [], []
        except csv.Error as error:
            raise InputError(f"{path}, line {first.line + reader.line_num}: broken quotes") from error
    yield _table(first, found, picked, lines)


def _heads_a_table(line: Header) -> bool:
    return line.filled > 2 and line.find("time$") is not None and not _DIGIT.search("".join(line.names))


def _found(indices: ColumnIndices | None) -> dict[str, int]:
    return {name: index for name, index in (indices or {}).items() if index is not None}


def _picker(found: Mapping[str, int]) -> tuple[Callable[[list[str]], tuple[str, ...]], int]:
    """Return what picks a row's wanted cells, and the index of one that tells most rows from a header.

    That cell is picked again at the end, so that even one wanted cell comes in a tuple.
    """
    probe = found.get("time", 0)
    return itemgetter(*found.values(), probe), probe


def _as_header(first: Header, line: int, row: list[str]) -> Header:
    names = [cell.strip() for cell in row]
    while names and not names[-1]:
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{first.path} has more than the limit of {MAX_COLUMNS} columns")
    return replace(first, line=line, names=tuple(names))


def _check_limits(first: Header, sections: int, titles: int, line: int) -> None:
    if sections > MAX_SECTIONS:
        raise InputError(f"{first.path} has more than the limit of {MAX_SECTIONS:,} tables")
    if titles > MAX_TITLE_LINES:
        raise InputError(
            f"{first.path} has more than the limit of {MAX_TITLE_LINES:,} lines that are no rows"
        )
    if line > MAX_ROWS:
        raise InputError(f"{first.path} has more than the limit of {MAX_ROWS:,} rows")


def _table(first: Header, found: Mapping[str, int], picked: list[str], lines: list[int]) -> InputTable:
    """Return the columns that are not empty, with one string for each distinct text to save memory."""
    columns = {}
    for index, name in enumerate(found):
        if any(column := picked[index :: len(found) + 1]):
            codes, distinct = pd.factorize(np.array(column, object))
            columns[name] = distinct[codes]
    return InputTable(first.path, columns, np.array(lines, int))

"""Reads a user's table of numeric readings with a label, and names all that it leaves out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats, Integers
from isletguard.records.table_files import in_one_table
from isletguard.records.tables import HUGE, MISSING, Header, InputTable, column_key, headers

MAX_ROWS = 250_000
MAX_LABELS = 60
MAX_HULLS = 20_000  # labels times pairs of sensors
LEAST_ROWS = 12  # of a label: nine for its hulls and their margin, and three to hold out
_LEAST_RELATIVE_SPREAD, _LEAST_SPREAD = 1e-9, 1e-30


@dataclass(frozen=True)
class Readings:
    """Holds a table's usable rows: each one's sensor values and label."""

    sensors: Sequence[str]
    label_names: Sequence[str]
    values: Floats  # (row, sensor)
    labels: Integers
    numbers: Integers  # of the rows in their file, from 0
    notes: Sequence[str] = ()
    left_out: Sequence[str] = ()  # for each row of the file, why it is not here, or nothing
    later: Flags | None = None  # the rows to hold out, where time decides that

    def index(self, number: int) -> int:
        """Return the index of the file's row with this number, or say why it cannot be analysed."""
        if 0 <= number < len(self.left_out) and self.left_out[number]:
            raise InputError(f"row {number} cannot be analysed: {self.left_out[number]}")
        if number not in self.numbers:
            raise InputError(f"there is no row {number}; rows count from 0 to {self.numbers[-1]}")
        return int(np.searchsorted(self.numbers, number))

    def sensor(self, name: str) -> int:
        """Return the index of the sensor with this name."""
        if (key := column_key(name)) not in (keys := [column_key(each) for each in self.sensors]):
            raise InputError(f"no sensor is called {name!r}; the sensors are {', '.join(self.sensors)}")
        return keys.index(key)

    def label(self, name: str) -> int:
        """Return the index of the label with this name."""
        if (key := _label_key(name)) not in (keys := [_label_key(each) for each in self.label_names]):
            raise InputError(f"no label is called {name!r}; the labels are {', '.join(self.label_names)}")
        return keys.index(key)


def read_readings(path: Path, label: str, ignore: Sequence[str] = ()) -> Readings:
    """Read a table in which each column of numbers is a sensor, except `label` and those to ignore."""
    header = in_one_table(path, lambda file: _header(file, label))
    names = dict(zip(header.keys, header.names, strict=True))
    for name in ignore:
        if column_key(name) not in names:
            raise InputError(f"{path} has no column {name!r} to ignore")
    table = header.read({names[key]: index for index, key in enumerate(header.keys) if key})
    if len(table) > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
    label, skipped = names[column_key(label)], {column_key(name) for name in (label, *ignore)}
    notes = ["Left out a column that has no name."] if "" in header.keys[:-1] else []
    columns = _numeric(table, [name for name in table.cells if column_key(name) not in skipped], notes)

    why = np.full(len(table), "", object)
    codes, label_names = _labels(table, label)
    if not label_names:
        raise InputError(f"{path}: the column {label} is empty")
    for name, empty in {label: codes < 0, **{name: np.isnan(each) for name, each in columns.items()}}.items():
        if (new := empty & (why == "")).any():
            why[new] = f"its {name} is empty"
            notes.append(f"Left out rows whose {name} is empty: {new.sum():,}, from row {new.argmax()}.")
    counts = np.bincount(codes[why == ""], minlength=len(label_names))
    for code in np.flatnonzero(counts < LEAST_ROWS):
        why[(codes == code) & (why == "")] = f"its label {label_names[code]} has too few rows for a hull"
        notes.append(
            f"Left out label {label_names[code]}: a hull needs {LEAST_ROWS} rows, and it has {counts[code]}."
        )
    if len(usable := np.flatnonzero(counts >= LEAST_ROWS)) < 2:
        found = ", ".join(f"{name} has {count}" for name, count in zip(label_names, counts, strict=True))
        raise InputError(f"{path} needs two labels with {LEAST_ROWS} complete rows each, but {found}")

    kept, sensors = why == "", {}
    for name, values in columns.items():
        if values[kept].std() > max(_LEAST_RELATIVE_SPREAD * np.abs(values[kept]).max(), _LEAST_SPREAD):
            sensors[name] = values[kept]
        else:
            notes.append(f"Left out column {name}: it is constant.")
    _check_size(path, len(sensors), len(usable), notes)
    return Readings(
        list(sensors),
        [label_names[code] for code in usable],
        np.column_stack(list(sensors.values())),
        np.searchsorted(usable, codes[kept]),
        np.flatnonzero(kept),
        notes,
        why.tolist(),
    )


def _header(path: Path, label: str) -> Header:
    lines = list(headers(path))
    if not lines:
        raise InputError(f"{path} is no table: its first lines hold no commas, semicolons, tabs or bars")
    naming = [each for each in lines if column_key(label) and column_key(label) in each.keys]
    widest = max(naming or lines, key=lambda header: header.filled)
    if not naming:
        raise InputError(f"{path} has no column {label!r}; it has {', '.join(widest.names)[:400]}")
    return widest


def _numeric(table: InputTable, names: Sequence[str], notes: list[str]) -> dict[str, Floats]:
    """Return the columns that hold readings, and note why each other one is left out.

    A stray word among numbers is refused, since leaving its column out would hide a sensor.
    """
    columns = {}
    for name in names:
        values, text = table.numbers_and_text(name)
        numbers = np.count_nonzero(~np.isnan(values))
        if text.sum() > numbers:
            notes.append(f"Left out column {name}: it holds text.")
        elif text.any():
            raise table.error(name, text, "is not a number; correct it, or `ignore=` the column")
        elif (huge := np.abs(values) >= HUGE).any():
            raise table.error(name, huge, "is too large for a reading; correct it, or `ignore=` the column")
        elif 2 * numbers < len(table):
            notes.append(f"Left out column {name}: most of it is empty.")
        elif (np.diff(values) == 1).all():
            notes.append(f"Left out column {name}: it counts the rows.")
        else:
            columns[name] = values
    return columns


def _labels(table: InputTable, column: str) -> tuple[Integers, list[str]]:
    """Return the index of each row's label, or −1, and each label as it is first spelt."""
    codes, written = pd.factorize(table.cells[column])
    spellings: dict[str, str] = {}
    for cell in written:
        if (key := _label_key(cell)) not in MISSING:
            spellings.setdefault(key, cell.strip())
        if len(spellings) > MAX_LABELS:
            raise InputError(
                f"{table.path}: {column} has more than the limit of {MAX_LABELS} different labels"
            )
    keys = sorted(spellings)
    indices = np.array([keys.index(key) if key in spellings else -1 for key in map(_label_key, written)])
    return indices[codes], [spellings[key] for key in keys]


def _label_key(name: str) -> str:
    """Return the form in which labels are compared: without letter case or extra spaces, and 1.0 as 1."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(normalize("NFKC", name).casefold().split()))


def _check_size(path: Path, sensors: int, labels: int, notes: Sequence[str]) -> None:
    if sensors < 2:
        raise InputError(
            f"{path} needs two columns of numbers that vary, but has {sensors}. {' '.join(notes)[:400]}"
        )
    if (hulls := labels * sensors * (sensors - 1) // 2) > MAX_HULLS:
        raise InputError(
            f"{path}: {labels} labels and {sensors} sensors need {hulls:,} hulls, more than the limit of "
            f"{MAX_HULLS:,}; `ignore=` some columns"
        )

"""Reads IsletGuard's own traces as records: a cell that cannot be used is set aside, and the rest is kept."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self
from unicodedata import normalize

import numpy as np
import pandas as pd

from isletguard.core.signals import Floats, Integers
from isletguard.records import cells, finger_sticks, unread
from isletguard.records.grid import SAME_TIME_S
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import HIGH, LOW
from isletguard.records.tables import Header, InputTable, Texts
from isletguard.records.times import read_times
from isletguard.records.traces import (
    EVENTS,
    LATE,
    METER,
    METER_MMOL,
    NUMBER_LIMITS,
    OUT_OF_RANGE,
    attack_names,
    read_sides,
)

NAME = "trace"
_GLUCOSE = "^glucose_(mg_dl|mmol_l)$"


@dataclass(frozen=True)
class TraceRows:
    """A trace's rows in the file's order. A row without a time has NaN. Glucose can be `LOW` or `HIGH`."""

    time_s: Floats
    zoned: bool
    unit: GlucoseUnit | None
    columns: Mapping[str, Floats]
    attack: Texts | None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate traces, with NaN where one lacks a column that another has."""
        names = [name for name in NUMBER_LIMITS if any(name in part.columns for part in parts)]
        columns = {
            name: np.concatenate([part.columns.get(name, part.time_s * np.nan) for part in parts])
            for name in names
        }
        labels = [
            np.full(len(part.time_s), "", object) if part.attack is None else part.attack for part in parts
        ]
        attack = np.concatenate(labels) if any(part.attack is not None for part in parts) else None
        time_s = np.concatenate([part.time_s for part in parts])
        return cls(time_s, parts[0].zoned, parts[0].unit, columns, attack)


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header has a trace's columns for time and glucose."""
    of_exporter = {"date", "type", "device", "trend"} <= set(header.keys)
    return "time" in header.keys and header.find(_GLUCOSE) is not None and not of_exporter


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> TraceRows:
    """Read every column that a trace can have."""
    glucose = header.find(_GLUCOSE)
    indices = {name: header.find(f"^{name}$") for name in ("time", *NUMBER_LIMITS, METER_MMOL, "attack")}
    indices["glucose_mg_dl"] = glucose
    table = header.read(indices)
    for index, key in enumerate(header.keys):
        if key and index not in indices.values():
            unread.name_column(header, index, counts)
    times = read_times(table, "time", options.dates)
    if (timeless := np.isnan(times.seconds)).any():
        counts.skip(SkipReason.NO_TIME, timeless)
        table = replace(
            table, cells={name: np.where(timeless, "", each) for name, each in table.cells.items()}
        )
    named = cells.header_unit(header, glucose)
    mg_dl, unit = cells.glucose(table, "glucose_mg_dl", named, options, counts)
    if OUT_OF_RANGE in table:
        sides, other_text = read_sides(table)
        counts.skip(SkipReason.OTHER_VALUE, other_text)
        mg_dl = np.select([sides < 0, sides > 0], [LOW, HIGH], mg_dl)
    columns = {"glucose_mg_dl": mg_dl}
    for name in NUMBER_LIMITS:
        if name in LATE.values() and name in table:
            # Setting one of these aside would show its amount too early.
            columns[name] = table.numbers(name, *NUMBER_LIMITS[name])
        elif name == METER and (METER in table or METER_MMOL in table):
            columns[name] = _meter(table, counts)
        elif name in table and name not in ("glucose_mg_dl", OUT_OF_RANGE):
            columns[name] = cells.possible(cells.numbers(table, name, counts)[0], name, counts)
    return TraceRows(times.seconds, times.zoned, unit, columns, _labels(table) if "attack" in table else None)


def _meter(table: InputTable, counts: ImportCounts) -> Floats:
    """Return the finger-sticks of both columns in mg/dL. Where a row has both, that in mg/dL stands."""
    units: dict[str, GlucoseUnit] = {METER: "mg/dL", METER_MMOL: "mmol/L"}
    found = [cells.meter(table, name, unit, counts) for name, unit in units.items() if name in table]
    return np.where(np.isnan(found[0]), found[-1], found[0])


def _labels(table: InputTable) -> Texts:
    """Return the attack labels, without characters that a spreadsheet could run as a formula.

    They are the only text of a user's that an import writes out.
    """
    codes, names = pd.factorize(attack_names(table))
    return np.array([re.sub(r"^\W|[^\w .+-]", "_", normalize("NFC", name)) for name in names], object)[codes]


def lay(rows: TraceRows, steps: Integers, length: int, counts: ImportCounts) -> dict[str, Floats]:
    """Return the columns on the grid. A row whose step is negative is left out.

    A step is its earliest row, so that it depends on nothing later. The amounts of a later row in the same
    five minutes go to the next step, and so does its finger-stick. A row with a finger-stick alone does not
    take the step from a later row.
    """
    placed = steps >= 0
    if np.bincount(steps[placed]).max(initial=0) <= 1:
        return {name: _spread(values[placed], steps[placed], length) for name, values in rows.columns.items()}
    frame = pd.DataFrame({**rows.columns, "time": rows.time_s, "step": steps})[placed]
    frame = frame.sort_values("time", kind="stable")
    others = [name for name in rows.columns if name != METER]
    stands = frame[others].notna().any(axis=1) | frame.get(METER, frame.time * np.nan).isna()
    after_s = (frame.time - frame.time.where(stands).groupby(frame.step).transform("min")).fillna(0)
    again = frame.assign(time=(after_s // SAME_TIME_S).where(stands, frame.time)).duplicated()
    counts.skip(SkipReason.REPEATED, again)
    frame, later = frame[~again], after_s[~again] > 0
    counts.skip(SkipReason.SAME_STEP, later & frame.glucose_mg_dl.notna())
    past_the_end = frame.step + later >= length
    columns, disputed = {}, pd.Series(False, frame.index)
    if METER in frame:
        sticks = frame.assign(earliest=frame.step + later).dropna(subset=METER)
        sticks = sticks.drop_duplicates(["time", METER])
        places = sticks.step.to_numpy(), sticks.earliest.to_numpy()
        columns[METER] = finger_sticks.queued(sticks[METER].to_numpy(), *places, length, counts)
    frame["step"] = np.minimum(frame.step + later, length - 1)
    for name in others:
        distinct = frame[["step", "time", name]].dropna().drop_duplicates()
        if name in LATE.values() or name == "refilled":
            values = distinct.groupby("step")[name].max()
        elif name in EVENTS:
            values = distinct.groupby("step")[name].sum()
        else:
            if name not in ("basal_u", "commanded_u"):
                distinct = distinct[~later[distinct.index]]
            clashes = distinct.duplicated(["step", "time"], keep=False)
            disputed[distinct.index[clashes]] = True
            values = distinct[~clashes].groupby("step")[name].sum()
        columns[name] = _spread(values.to_numpy(), values.index.to_numpy(), length)
    # The last step holds the amounts of all its rows, so its reservoir is the one after them.
    if "reservoir_u" in columns and past_the_end.any():
        columns["reservoir_u"][-1] = frame.reservoir_u[past_the_end].iloc[-1]
    counts.skip(SkipReason.CONFLICT, disputed)
    return columns


def _spread(values: Floats, steps: Integers, length: int) -> Floats:
    grid = np.full(length, np.nan)
    grid[steps] = values
    return grid

"""Reads any table whose columns the user names."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats
from isletguard.records import cells
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ROLES, VALUE_ROLES, ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import MISSING, Header, InputTable, column_key
from isletguard.records.times import DAY_S, HOUR_S

_SAMPLED_WITHIN_S = HOUR_S / 4
_TRACE_NAMES = (("glucose", "glucose_mg_dl"), ("meter", "meter_mg_dl"))
_MOST = 0.9
_TIME_OF_DAY = r"\d[:h]\d\d|[ t_]\d\d?\.\d\d(?!\.\d{4})|t\d{4}|\d{9}"
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00(\.0+)?)?$")


def named_in(header: Header, options: ReadOptions) -> dict[str, list[str]]:
    """Return, for each role, the keys of the header's columns that the user gave it."""
    found: dict[str, list[str]] = {}
    for role, key in dict.fromkeys((role, column_key(name)) for role, name in options.columns):
        if key in header.keys:
            found.setdefault(role, []).append(key)
    return found


def column_indices(header: Header, options: ReadOptions) -> dict[str, int]:
    """Return the index of each role's column. A column that bears a role's own name needs no naming."""
    taken = {column_key(name) for _, name in options.columns}
    own_names = [*((role, role) for role in ROLES if role != "meter"), *_TRACE_NAMES]
    unnamed = {role: key for role, key in own_names if key in header.keys and key not in taken}
    named = {role: keys[0] for role, keys in named_in(header, options).items()}
    if "basal_u" in named:
        unnamed.pop("basal_u_per_h", None)
    return {role: header.keys.index(key) for role, key in (unnamed | named).items()}


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the user named columns, and the header has one for time and one for a value."""
    found = column_indices(header, options)
    return bool(options.columns and "time" in found and found.keys() & VALUE_ROLES)


def takes_precedence(header: Header, options: ReadOptions) -> bool:
    """Return whether the user's names are meant for this table, even if it is of a known format.

    They are if it has a named column of values, or a column for every role that was named.
    """
    named = named_in(header, options).keys()
    return recognises(header, options) and bool(named & VALUE_ROLES or named == dict(options.columns).keys())


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read the columns that have a role."""
    for role, keys in named_in(header, options).items():
        if len(keys) > 1:
            raise InputError(f"{header.path} has both {keys[0]} and {keys[1]}; name one of them for {role}")
    found = column_indices(header, options)
    table, times = cells.timed(_with_dates(header.read(found)), options, counts)
    timeless = _without_time_of_day(table, times.seconds)
    counts.skip(SkipReason.NO_TIME, timeless)
    if timeless.any():
        counts.notes.add("rows with a date but no time of day were left out, and not placed at midnight")
    table, time_s = table.rows(~timeless), times.seconds[~timeless]
    named = cells.header_unit(header, found.get("glucose"))
    mg_dl, unit = cells.glucose(table, "glucose", named, options, counts)
    meter_unit = cells.header_unit(header, found.get("meter"))
    meter_mg_dl = cells.glucose(table, "meter", meter_unit, options, counts)[0]
    counts.skip(SkipReason.NO_VALUE, ~_filled(table, *VALUE_ROLES))
    return Recording(
        times.zoned,
        unit,
        glucose_mg_dl=cells.readings(time_s, mg_dl),
        meter_mg_dl=cells.meter_readings(time_s, meter_mg_dl, False, counts),
        basal_u_per_h=_rates(table, time_s, counts)
        if "basal_u_per_h" in table
        else _amounts(table, time_s, counts),
        bolus_u=cells.doses(table, "bolus_u", time_s, counts),
        carbs_g=cells.doses(table, "carbs_g", time_s, counts),
        long_acting_u=cells.doses(table, "long_acting_u", time_s, counts),
    )


def held_across_files(recordings: Sequence[Recording]) -> list[Recording]:
    """Let each file's last rate, which has no end there, hold until another file's next, within a day."""
    starts_s = np.sort(np.concatenate([[np.inf], *(each.basal_u_per_h.start_s for each in recordings)]))
    held = []
    for recording in recordings:
        rates = recording.basal_u_per_h
        next_s = starts_s[np.searchsorted(starts_s, rates.start_s, "right")]
        open_ended = (rates.end_s == rates.start_s) & (next_s - rates.start_s <= DAY_S)
        rates = replace(rates, end_s=np.where(open_ended, next_s, rates.end_s))
        held.append(replace(recording, basal_u_per_h=rates))
    return held


def _with_dates(table: InputTable) -> InputTable:
    """Join a column of dates to one of clock times."""
    if "date" not in table or not table.matches("time", r"^\d\d?[:.h]\d\d(?!\.\d+ |\.\d{4})").any():
        return table
    dates, clocks = table.converted("date", lambda cell: _MIDNIGHT.sub("", cell.strip())), table.cells["time"]
    joined = np.where((dates != "") & (clocks != ""), dates + " " + clocks, "")
    return replace(table, cells={**table.cells, "time": joined})


def _filled(table: InputTable, *roles: str) -> Flags:
    filled = np.zeros(len(table), bool)
    for role in filter(table.__contains__, roles):
        filled |= table.converted(role, lambda cell: cell.strip().lower() not in MISSING, bool)
    return filled


def _without_time_of_day(table: InputTable, time_s: Floats) -> Flags:
    """Return the rows that have a bare date among times, and cannot be taken to be at midnight.

    Some programs write midnight as a bare date. That is believed of a rate, and of the one row that continues
    a series of readings or basal amounts, but not of a dose or a meal on a row of its own.
    """
    bare = time_s % DAY_S == 0
    bare[bare] = ~table.rows(bare).matches("time", _TIME_OF_DAY)
    if not bare.any():
        return bare
    series = _filled(table, "glucose", "basal_u")
    timed_s = np.sort(time_s[series & ~bare])
    before, after = (
        np.searchsorted(timed_s, time_s + by) for by in (-_SAMPLED_WITHIN_S, _SAMPLED_WITHIN_S + 1)
    )
    rate_alone = ~_filled(table, *(role for role in VALUE_ROLES if role != "basal_u_per_h"))
    return bare & ~(series & (after > before)) & ~rate_alone


def _amounts(table: InputTable, time_s: Floats, counts: ImportCounts) -> Entries:
    """Return basal rates from a column of amounts, each of which lasts for its row."""
    end_s = cells.row_ends(time_s)
    amounts_u, filled = cells.numbers(table, "basal_u", counts)
    return Entries.over(time_s, end_s, cells.possible_rates(amounts_u * HOUR_S / (end_s - time_s), counts))[
        filled
    ]


def _rates(table: InputTable, time_s: Floats, counts: ImportCounts) -> Entries:
    """Return basal rates, each of which holds until the next, at most a day.

    Where the rate is written at every step, missing rows are missing data, and no rate holds through them.
    """
    rates, filled = cells.numbers(table, "basal_u_per_h", counts)
    rows = np.flatnonzero(filled)
    if not rows.size:
        return Entries.none()
    if (np.diff(time_s) < 0).sum() > (np.diff(time_s) > 0).sum():  # newest first
        rows = rows[::-1]
    rows = rows[np.argsort(time_s[rows], kind="stable")]
    start_s, rates = time_s[rows], cells.possible_rates(rates[rows], counts)
    readings = _filled(table, "glucose")
    if _is_sampled(start_s, rates, readings[rows].sum(), readings.sum()):
        return Entries.over(start_s, cells.row_ends(start_s), rates)
    # Times are often written to the minute, and of two changes in one minute the later stands.
    replaced = np.append(np.diff(start_s) == 0, False)
    again = np.append(np.diff(rates) == 0, False)
    counts.skip(SkipReason.REPEATED, replaced & again)
    counts.skip(SkipReason.CONFLICT, replaced & ~again & ~np.isnan(rates))
    start_s, rates = start_s[~replaced], rates[~replaced]
    last_s = cells.row_ends(time_s).max() if "glucose" in table else start_s[-1]
    if np.any(np.diff(start_s) > DAY_S):
        counts.notes.add(
            "a basal rate holds for at most a day, and basal is then unknown until the next rate"
        )
    return Entries.over(start_s, np.minimum(np.append(start_s[1:], last_s), start_s + DAY_S), rates)


def _is_sampled(start_s: Floats, rates: Floats, beside_readings: int, readings: int) -> bool:
    """Return whether rates are written at a steady interval, and not when they change."""
    distinct = np.diff(start_s) > 0
    intervals_s = np.diff(start_s)[distinct]
    if not intervals_s.size or (usual_s := np.median(intervals_s)) > _SAMPLED_WITHIN_S:
        return False
    if readings and beside_readings >= _MOST * readings:
        return True
    steady = np.mean(intervals_s <= 1.5 * usual_s) >= _MOST
    return bool(steady and np.mean(np.diff(rates)[distinct] == 0) > 0.5)

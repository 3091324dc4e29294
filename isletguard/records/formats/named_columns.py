"""Reads any other table, whose columns the user names."""

from dataclasses import replace

import numpy as np

from isletguard.core.signals import Floats
from isletguard.records import cells
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ROLES, VALUE_ROLES, ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import Header, InputTable, column_key
from isletguard.records.times import DAY_S, HOUR_S


def column_indices(header: Header, options: ReadOptions) -> dict[str, int]:
    """Return the index of each role's column. A column that bears a role's own name needs no naming."""
    named = {role: column_key(name) for role, name in options.columns}
    unnamed = {role: role for role in ROLES if role not in named.values()}
    if "glucose_mg_dl" in header.keys:
        unnamed["glucose"] = "glucose_mg_dl"
    return {role: header.keys.index(key) for role, key in (unnamed | named).items() if key in header.keys}


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the user named columns, and the header has one for time and one for a value."""
    found = column_indices(header, options)
    return bool(options.columns and "time" in found and found.keys() & VALUE_ROLES)


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read the columns that have a role."""
    found = column_indices(header, options)
    table = header.read(found)
    if "date" in table and table.matches("time", r"^\d\d?[:.h]\d\d(?!\.\d+ |\.\d{4})").any():
        dates, clocks = table.cells["date"], table.cells["time"]
        joined = np.where((dates != "") & (clocks != ""), dates + " " + clocks, "")
        table = replace(table, cells={**table.cells, "time": joined})
    table, times = cells.timed(table, options, counts)
    time_s = times.seconds
    named = cells.header_unit(header, found.get("glucose"))
    mg_dl, unit = cells.glucose(table, "glucose", named, options, counts)
    values = [table.cells[role] != "" for role in VALUE_ROLES if role in table]
    counts.skip(SkipReason.NO_VALUE, ~np.any(values, axis=0))
    return Recording(
        times.zoned,
        unit,
        glucose_mg_dl=cells.readings(time_s, mg_dl),
        basal_u_per_h=_basal(table, time_s, counts),
        bolus_u=cells.doses(table, "bolus_u", time_s, counts),
        carbs_g=cells.doses(table, "carbs_g", time_s, counts),
        long_acting_u=cells.doses(table, "long_acting_u", time_s, counts),
    )


def _basal(table: InputTable, time_s: Floats, counts: ImportCounts) -> Entries:
    """Return basal rates from a column of amounts or of rates.

    An amount, or a rate on every row, lasts for its row. An occasional rate holds until the next.
    """
    end_s = cells.row_ends(time_s)
    rates: Floats
    if "basal_u_per_h" not in table:
        amounts_u, filled = cells.numbers(table, "basal_u", counts)
        rates = amounts_u * HOUR_S / (end_s - time_s)
    else:
        rates, filled = cells.numbers(table, "basal_u_per_h", counts)
        changes_s = np.unique(time_s[filled])
        if changes_s.size == 1 or (changes_s.size and np.median(np.diff(changes_s)) > HOUR_S / 4):
            last_s = end_s.max() if "glucose" in table else changes_s[-1]
            next_s = np.append(changes_s, last_s)[np.searchsorted(changes_s, time_s, "right")]
            end_s = np.minimum(next_s, time_s + DAY_S)
    return Entries.over(time_s, end_s, cells.possible_rates(rates, counts))[filled]

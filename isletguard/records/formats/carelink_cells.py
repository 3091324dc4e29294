"""Reads the kinds of cell that both of Medtronic CareLink's CSV layouts have."""

import re
from dataclasses import replace

import numpy as np

from isletguard.core.signals import Flags, Floats
from isletguard.records import cells, pump_basal
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import GlucoseUnit
from isletguard.records.recording import Entries, UnknownAmounts
from isletguard.records.tables import InputTable
from isletguard.records.times import DAY_S, HOUR_S

RESUMED = "normal.pumping|resum|restart"
_NUMBERS = ("glucose", "meter", "calibration", "rate", "temporary", "selected", "delivered", "carbs_g")
_DURATION = re.compile(r"(?:(\d) days?, )?(\d\d?)[:.](\d\d)(?:[:.](\d\d))?")
_CALIBRATED_WITHIN_S = 20 * 60
_MAX_PERCENT = 200


def with_decimal_points(table: InputTable) -> InputTable:
    """Return the table with points for decimal commas. CareLink groups no digits, so 7,315 is 7.315."""
    numbers = {
        name: table.converted(name, lambda cell: cell.strip().replace(",", "."))
        for name in _NUMBERS
        if name in table
    }
    return replace(table, cells={**table.cells, **numbers})


def durations_s(table: InputTable, column: str) -> Floats:
    """Return a column of durations like 1:30:00 in seconds, with 0 for an empty cell."""

    def seconds(cell: str) -> float:
        if not (found := _DURATION.fullmatch(cell.strip() or "0:00")):
            return np.nan
        return float(np.dot([int(part or 0) for part in found.groups()], (DAY_S, HOUR_S, 60, 1)))

    length_s = table.converted(column, seconds, float)
    if np.isnan(length_s).any():
        raise table.error(column, np.isnan(length_s), "is not a duration like 1:30:00")
    return length_s


def finger_sticks(
    table: InputTable, time_s: Floats, unit: GlucoseUnit | None, counts: ImportCounts
) -> Entries:
    """Return the meter's values. The pump logs one again when it is confirmed, or calibrates the sensor."""
    columns = [cells.finger_sticks(table, name, time_s, unit, counts) for name in ("meter", "calibration")]
    values = Entries.joined(columns).in_order()
    again = (np.diff(values.start_s, prepend=-np.inf) <= _CALIBRATED_WITHIN_S) & (
        np.diff(values.value, prepend=np.nan) == 0
    )
    counts.skip(SkipReason.REPEATED, again)
    return values[~again]


def temporary_basals(
    table: InputTable, time_s: Floats, in_percent: Flags, counts: ImportCounts
) -> tuple[Entries, Entries]:
    """Return the temporary basals in U/h, and those that are a share of the schedule."""
    amounts, filled = cells.numbers(table, "temporary", counts)
    length_s = cells.possible_durations(durations_s(table, "temporary_duration"), DAY_S, counts)
    wrong = (amounts < 0) | (amounts > np.where(in_percent, _MAX_PERCENT, cells.MAX_BASAL_U_PER_H))
    values = cells.without(amounts, wrong, SkipReason.BASAL, counts) / np.where(in_percent, 100, 1)
    values[np.isnan(length_s)] = np.nan
    basals = Entries.over(time_s, time_s + np.nan_to_num(length_s, nan=DAY_S), values)
    return pump_basal.temporary(basals[filled], in_percent[filled])


def boluses(table: InputTable, time_s: Floats, at_end: Flags | bool, counts: ImportCounts) -> Entries:
    """Return what each bolus delivered, spread over its duration.

    A row stamped `at_end` gives the time that the bolus ran. Any other gives the time that was programmed,
    of which a bolus that was stopped took only its share.
    """
    units, filled = cells.numbers(table, "delivered", counts)
    selected, length_s = table.numbers_and_text("selected")[0], durations_s(table, "duration")
    share = np.divide(units, selected, out=np.ones(len(table)), where=(units >= 0) & (units < selected))
    length_s = np.where(at_end, length_s, length_s * share)
    start_s = time_s - np.where(at_end & (length_s <= DAY_S), length_s, 0)
    return cells.lasting(start_s[filled], length_s[filled], units[filled], "bolus_u", counts)


def injections(time_s: Floats, whole: Entries, counts: ImportCounts) -> tuple[UnknownAmounts, ...]:
    """Set aside injections noted at these times, and return what they leave unknown in the span `whole`."""
    if not time_s.size:
        return ()
    counts.skip(SkipReason.INSULIN_KIND, np.unique(time_s).size)
    counts.not_read.add("CareLink's insulin markers, which do not tell rapid from long-acting insulin")
    return (UnknownAmounts("bolus_u", "CareLink does not say which insulin was injected", whole),)


def exchanges(time_s: Floats, whole: Entries, counts: ImportCounts) -> tuple[UnknownAmounts, ...]:
    """Set aside meals at these times that are not in grams, and return what they leave unknown."""
    if not time_s.size:
        return ()
    counts.skip(SkipReason.NO_AMOUNT, np.unique(time_s).size)
    counts.not_read.add("CareLink's carbohydrate in exchanges")
    return (UnknownAmounts("carbs_g", "CareLink gives it in exchanges, whose size it does not state", whole),)


def note_clock_changes(table: InputTable, counts: ImportCounts) -> None:
    """Note that the device's clock was set, if it was."""
    if table.matches("new_time", r"\d").any():
        counts.notes.add("the Medtronic device's clock was changed; each row keeps the time that it shows")

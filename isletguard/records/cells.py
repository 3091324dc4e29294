"""Turns a table's cells into readings and doses, setting aside what cannot be real."""

import re

import numpy as np

from isletguard.core.signals import Flags, Floats
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import Entries
from isletguard.records.tables import Header, InputTable
from isletguard.records.times import DAY_S, Times, read_times
from isletguard.records.traces import NUMBER_LIMITS, STEP_S

MG_DL_PER_MMOL_L = 18.01559
MAX_BASAL_U_PER_H = 35.0  # the most that a pump can be set to
UNIT_PATTERN = "mg_?d_?l|mmol"
_BEYOND_RANGE = r"^(lo|hi|low|high|niedrig|hoch|ba[jx]o|alto|basso|bas|haut|élevé|laag|hoog|låg|hög|[<>].*)$"
_IMPOSSIBLE = {
    "glucose_mg_dl": SkipReason.GLUCOSE,
    "basal_u": SkipReason.BASAL,
    "bolus_u": SkipReason.BOLUS,
    "long_acting_u": SkipReason.BOLUS,
    "carbs_g": SkipReason.CARBS,
}


def timed(table: InputTable, options: ReadOptions, tally: ImportCounts) -> tuple[InputTable, Times]:
    """The rows that have a time."""
    times = read_times(table, "time", options.dates)
    has_time = ~np.isnan(times.seconds)
    tally.count(SkipReason.NO_TIME, ~has_time)
    if has_time.all():
        return table, times
    return table.rows(has_time), Times(times.seconds[has_time], times.zoned)


def numbers(table: InputTable, column: str, tally: ImportCounts) -> tuple[Floats, Flags]:
    """The values, and which cells are filled. A column that is mostly text is the wrong column."""
    values, text = table.numbers_and_text(column)
    filled = text | ~np.isnan(values)
    if text.any() and column in ("glucose", "glucose_mg_dl", "scan"):
        beyond = table.matches(column, _BEYOND_RANGE)
        tally.count(SkipReason.BEYOND_RANGE, beyond)
        text = text & ~beyond
    if text.sum() > max(1, filled.sum() / 2):
        raise table.error(column, text, "is not a number")
    tally.count(SkipReason.NOT_A_NUMBER, text)
    return values, filled


def possible(values: Floats, channel: str, tally: ImportCounts) -> Floats:
    """NaN in place of what a trace's column of that name cannot hold."""
    least, most = NUMBER_LIMITS[channel]
    return without(values, (values < least) | (values > most), _IMPOSSIBLE.get(channel), tally)


def possible_rates(u_per_h: Floats, tally: ImportCounts) -> Floats:
    return without(u_per_h, (u_per_h < 0) | (u_per_h > MAX_BASAL_U_PER_H), SkipReason.BASAL, tally)


def possible_durations(length_s: Floats, max_s: float, tally: ImportCounts) -> Floats:
    return without(length_s, (length_s < 0) | (length_s > max_s), SkipReason.DURATION, tally)


def lasting(time_s: Floats, length_s: Floats, amounts: Floats, channel: str, tally: ImportCounts) -> Entries:
    """Doses or meals that may each take up to a day."""
    length_s = possible_durations(length_s, DAY_S, tally)
    amounts = possible(np.where(np.isnan(length_s), np.nan, amounts), channel, tally)
    return Entries.over(time_s, time_s + np.nan_to_num(length_s), amounts)


def without(values: Floats, wrong: Flags, reason: SkipReason | None, tally: ImportCounts) -> Floats:
    tally.count(reason or SkipReason.OTHER_VALUE, wrong)
    return np.where(wrong, np.nan, values)


def doses(
    table: InputTable, column: str, time_s: Floats, tally: ImportCounts, channel: str | None = None
) -> Entries:
    """`channel` is the trace's column for them, if it is not the table's."""
    values, filled = numbers(table, column, tally)
    return Entries.at(time_s, possible(values, channel or column, tally))[filled]


def header_unit(header: Header, index: int | None) -> GlucoseUnit | None:
    """Return the glucose unit that a column's header names, if there is such a column and it names one."""
    found = None if index is None else re.search(UNIT_PATTERN, header.keys[index])
    return None if not found else "mmol/L" if found[0] == "mmol" else "mg/dL"


def glucose(
    table: InputTable, column: str, named: GlucoseUnit | None, options: ReadOptions, tally: ImportCounts
) -> tuple[Floats, GlucoseUnit | None]:
    """In mg/dL, with the unit that the column was in. `named` is the unit that its header names."""
    values = numbers(table, column, tally)[0]
    positive = values[values > 0]
    if not positive.size:
        return possible(values, "glucose_mg_dl", tally), None
    # No sensor reads above 33.3 mmol/L, and nobody's usual glucose is below 20 mg/dL.
    usual = np.median(positive)
    fitting: list[GlucoseUnit] = (
        ["mmol/L"] if usual < 20 else ["mg/dL"] if usual > 35 else ["mg/dL", "mmol/L"]
    )
    stated = [unit for unit in (named, options.unit) if unit]
    choices = [unit for unit in stated if unit in fitting][:1] if stated else fitting
    if len(choices) != 1:
        problem = (
            f"and most of its column cannot be {stated[-1]}; to convert them, give `unit={fitting[0]}`"
            if stated
            else "may be in either unit; give `unit=mg/dL` or `unit=mmol/L`"
        )
        raise table.error(column, values == np.sort(positive)[positive.size // 2], problem)
    return to_mg_dl(values, choices[0] == "mmol/L", tally), choices[0]


def to_mg_dl(values: Floats, in_mmol_l: Flags | bool, tally: ImportCounts) -> Floats:
    converted = np.round(values * MG_DL_PER_MMOL_L, 1)
    return possible(np.where(in_mmol_l, converted, values), "glucose_mg_dl", tally)


def readings(time_s: Floats, mg_dl: Floats) -> Entries:
    return Entries.at(time_s, mg_dl)[~np.isnan(mg_dl)]


def row_ends(time_s: Floats) -> Floats:
    """A row lasts until the next one, or for the usual interval where rows are missing."""
    distinct, places = np.unique(time_s, return_inverse=True)
    intervals = np.diff(distinct)
    usual_s = float(np.quantile(intervals, 0.5, method="lower")) if intervals.size else STEP_S
    lengths = np.append(np.where(intervals <= 1.5 * usual_s, intervals, usual_s), usual_s)
    return time_s + lengths[places]

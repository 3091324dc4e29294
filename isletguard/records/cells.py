"""Turns a table's cells into readings and doses, setting aside what cannot be real."""

import re

import numpy as np

from isletguard.core.signals import Flags, Floats
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import HIGH, LOW, Entries
from isletguard.records.tables import Header, InputTable
from isletguard.records.times import DAY_S, Times, read_times
from isletguard.records.traces import METER, NUMBER_LIMITS, STEP_S

MG_DL_PER_MMOL_L = 18.01559
MAX_BASAL_U_PER_H = 35.0  # the most that a pump can be set to
UNIT_PATTERN = "mg_?d_?l|mmol|мг_?дл|ммоль"
_LOW = (
    r"^(nivel )?(<.*|lo|low|niedrig|tief|ba(j|ix)[oa]|bass[oae]|bas|faible|laag|lågt?|lavt?|matala"
    r"|nisk[ia]|nízk[áý]|alacsony|düşük|низкий|低値?|낮음)$"
)
_HIGH = (
    r"^(nivel )?(>.*|hi|high|hoch|alt[oa]|elevad[oa]|haute?|élevée?|hoog|högt?|høyt?|højt?|korkea"
    r"|wysok[ia]|vysok[áý]|magas|yüksek|высокий|高値?|높음)$"
)
_IMPOSSIBLE = {
    "glucose_mg_dl": SkipReason.GLUCOSE,
    METER: SkipReason.METER,
    "basal_u": SkipReason.BASAL,
    "bolus_u": SkipReason.BOLUS,
    "long_acting_u": SkipReason.BOLUS,
    "carbs_g": SkipReason.CARBS,
}


def timed(table: InputTable, options: ReadOptions, counts: ImportCounts) -> tuple[InputTable, Times]:
    """Return the rows that have a time, and their times."""
    times = read_times(table, "time", options.dates)
    has_time = ~np.isnan(times.seconds)
    counts.skip(SkipReason.NO_TIME, ~has_time)
    if has_time.all():
        return table, times
    return table.rows(has_time), Times(times.seconds[has_time], times.zoned)


def numbers(table: InputTable, column: str, counts: ImportCounts) -> tuple[Floats, Flags]:
    """Return a column's values, and which cells are filled.

    A column that is mostly text is refused, as the wrong column.
    """
    values, text = table.numbers_and_text(column)
    filled = text | ~np.isnan(values)
    _set_text_aside(table, column, text, filled, counts)
    return values, filled


def _set_text_aside(table: InputTable, column: str, text: Flags, filled: Flags, counts: ImportCounts) -> None:
    if text.sum() > max(1, filled.sum() / 2):
        raise table.error(column, text, "is not a number")
    counts.skip(SkipReason.NOT_A_NUMBER, text)


def _glucose_cells(table: InputTable, column: str, counts: ImportCounts) -> Floats:
    """Return a column's glucose as written, with `LOW` and `HIGH` for the words that mean them."""
    values, text = table.numbers_and_text(column)
    if text.any():
        values[text] = limit_words(table.rows(text), column)
        _set_text_aside(table, column, text & np.isnan(values), text | ~np.isnan(values), counts)
    return values


def limit_words(table: InputTable, column: str) -> Floats:
    """Return `LOW` or `HIGH` for each cell that says so, and NaN for the others."""
    return np.select([table.matches(column, _LOW), table.matches(column, _HIGH)], [LOW, HIGH], np.nan)


def with_limits(mg_dl: Floats) -> Floats:
    """Return glucose with `LOW` for 39 mg/dL and `HIGH` for 401, as Dexcom and its uploaders write them."""
    return np.select([np.abs(mg_dl - 39) < 0.15, np.abs(mg_dl - 401) < 0.15], [LOW, HIGH], mg_dl)


def possible(values: Floats, channel: str, counts: ImportCounts) -> Floats:
    """Return the values, with NaN for those beyond the limits of the trace's column `channel`."""
    minimum, maximum = NUMBER_LIMITS[channel]
    return without(values, (values < minimum) | (values > maximum), _IMPOSSIBLE.get(channel), counts)


def possible_rates(u_per_h: Floats, counts: ImportCounts) -> Floats:
    """Return the basal rates, with NaN for those that no pump can be set to."""
    return without(u_per_h, (u_per_h < 0) | (u_per_h > MAX_BASAL_U_PER_H), SkipReason.BASAL, counts)


def possible_durations(length_s: Floats, max_s: float, counts: ImportCounts) -> Floats:
    """Return the durations, with NaN for those that are negative or over `max_s`."""
    return without(length_s, (length_s < 0) | (length_s > max_s), SkipReason.DURATION, counts)


def lasting(time_s: Floats, length_s: Floats, amounts: Floats, channel: str, counts: ImportCounts) -> Entries:
    """Return entries for doses or meals that may each take up to a day."""
    length_s = possible_durations(length_s, DAY_S, counts)
    amounts = possible(np.where(np.isnan(length_s), np.nan, amounts), channel, counts)
    return Entries.over(time_s, time_s + np.nan_to_num(length_s), amounts)


def without(values: Floats, wrong: Flags, reason: SkipReason | None, counts: ImportCounts) -> Floats:
    """Return the values with NaN where `wrong`, and count those as left out for `reason`."""
    counts.skip(reason or SkipReason.OTHER_VALUE, wrong)
    return np.where(wrong, np.nan, values)


def doses(
    table: InputTable, column: str, time_s: Floats, counts: ImportCounts, channel: str | None = None
) -> Entries:
    """Return an entry for each filled cell of a column of doses or meals.

    `channel` is the trace's column whose limits apply, if its name is not `column`.
    """
    values, filled = numbers(table, column, counts)
    return Entries.at(time_s, possible(values, channel or column, counts))[filled]


def header_unit(header: Header, index: int | None) -> GlucoseUnit | None:
    """Return the glucose unit that a column's header names, if there is such a column and it names one."""
    found = None if index is None else re.search(UNIT_PATTERN, header.keys[index])
    return None if not found else "mmol/L" if found[0] in ("mmol", "ммоль") else "mg/dL"


def glucose(
    table: InputTable, column: str, named: GlucoseUnit | None, options: ReadOptions, counts: ImportCounts
) -> tuple[Floats, GlucoseUnit | None]:
    """Return a column's glucose in mg/dL, and the unit that it was written in.

    `named` is the unit that its header names. A cell that says Low or High gives `LOW` or `HIGH`.
    """
    values = _glucose_cells(table, column, counts)
    positive = values[(values > 0) & (values < HIGH)]
    if not positive.size:
        return to_mg_dl(values, False, counts), None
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
    return to_mg_dl(values, choices[0] == "mmol/L", counts), choices[0]


def finger_sticks(
    table: InputTable, column: str, time_s: Floats, unit: GlucoseUnit | None, counts: ImportCounts
) -> Entries:
    """Return an entry for each value in a column of a meter's glucose, which is written in `unit`."""
    return readings(time_s, meter(table, column, unit, counts))


def meter(table: InputTable, column: str, unit: GlucoseUnit | None, counts: ImportCounts) -> Floats:
    """Return a column of a meter's glucose, which is written in `unit`, in mg/dL."""
    return meter_mg_dl(_glucose_cells(table, column, counts), unit == "mmol/L", counts)


def meter_readings(time_s: Floats, values: Floats, in_mmol_l: Flags | bool, counts: ImportCounts) -> Entries:
    """Return an entry for each of a meter's values, without those that are NaN, `LOW` or `HIGH`."""
    return readings(time_s, meter_mg_dl(values, in_mmol_l, counts))


def meter_mg_dl(values: Floats, in_mmol_l: Flags | bool, counts: ImportCounts) -> Floats:
    """Return a meter's values in mg/dL, with NaN for `LOW`, `HIGH` and impossible ones."""
    values = without(values, np.isinf(values), SkipReason.BEYOND_RANGE, counts)
    return to_mg_dl(values, in_mmol_l, counts, METER)


def to_mg_dl(
    values: Floats, in_mmol_l: Flags | bool, counts: ImportCounts, channel: str = "glucose_mg_dl"
) -> Floats:
    """Return glucose in mg/dL, with NaN for impossible values. `LOW` and `HIGH` stay as they are."""
    converted = np.round(values * MG_DL_PER_MMOL_L, 1)
    # 1.1 mmol/L is how a device writes 20 mg/dL, the least that any reads.
    converted[(converted >= 19.8) & (converted < 20)] = 20
    mg_dl, beyond = np.where(in_mmol_l, converted, values), np.isinf(values)
    return np.where(beyond, values, possible(np.where(beyond, np.nan, mg_dl), channel, counts))


def readings(time_s: Floats, mg_dl: Floats) -> Entries:
    """Return an entry for each glucose value that is not NaN."""
    return Entries.at(time_s, mg_dl)[~np.isnan(mg_dl)]


def row_ends(time_s: Floats) -> Floats:
    """Return when each row ends: at the next one, or after the usual interval where rows are missing."""
    distinct, indices = np.unique(time_s, return_inverse=True)
    intervals = np.diff(distinct)
    usual_s = float(np.quantile(intervals, 0.5, method="lower")) if intervals.size else STEP_S
    lengths = np.append(np.where(intervals <= 1.5 * usual_s, intervals, usual_s), usual_s)
    return time_s + lengths[indices]

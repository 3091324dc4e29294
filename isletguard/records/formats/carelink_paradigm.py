"""Reads Medtronic CareLink's older CSV export, of Paradigm pumps. Its headers can be in any language."""

import re

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats
from isletguard.records import cells, pump_basal
from isletguard.records.formats import carelink_cells
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import HIGH, LOW, Entries, Recording, UnknownAmounts
from isletguard.records.sections import ColumnIndices, only, read_sections, timed_by_date
from isletguard.records.tables import Header, InputTable
from isletguard.records.times import DAY_S

# Each column's English name, and its place, which is the same in every language.
_COLUMNS = {
    "date": ("^date$", 1),
    "time": ("^time$", 2),
    "new_time": ("^new_device_time", 4),
    "meter": ("^bg_reading", 5),
    "temporary": ("^temp_basal_amount", 7),
    "temporary_type": ("^temp_basal_type", 8),
    "temporary_duration": ("^temp_basal_duration", 9),
    "selected": ("^bolus_volume_selected", 11),
    "delivered": ("^bolus_volume_delivered", 12),
    "duration": ("^(programmed_)?bolus_duration", 13),
    "suspend": ("^suspend$", 16),
    "carbs_g": ("^bwz_carb_input", 23),
    "calibration": ("^sensor_calibration_bg", 29),
    "glucose": ("^sensor_glucose", 30),
    "total": ("^daily_insulin_total", 32),
    "kind": ("^raw_type$", 33),
    "details": ("^raw_values$", 34),
}
_WIDTH = 39
_WITH_GLUCOSE_UNIT = (5, 19, 20, 24, 29, 30)


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header has this export's raw columns, or its glucose columns in their places."""
    return _column_indices(header) is not None or {"raw_type", "raw_values"} <= set(header.keys)


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read the sensor, the meter, boluses and meals, and work out basal from the pump's raw events."""
    if (indices := _column_indices(header)) is None:
        raise InputError(f"{header.path} is a CareLink export that lost or moved columns; export it again")
    table = read_sections(header, _column_indices, counts).table
    if not len(table):
        return Recording(zoned=False)
    table, times = timed_by_date(table, options, counts)
    low, high = (table.matches("kind", f"^glucosesensordata{side}") for side in ("low", "high"))
    sensed, named = table.cells["glucose"] != "", cells.header_unit(header, indices["glucose"])
    sensor = carelink_cells.with_decimal_points(only(table, "glucose"))
    mg_dl, unit = cells.glucose(sensor, "glucose", named, options, counts)
    readings = cells.readings(times.seconds, np.select([low, high], [LOW, HIGH], mg_dl))
    until_s = pump_basal.log_end_s(readings, times.seconds)
    whole = Entries.over(times.seconds.min(keepdims=True), np.array([until_s]))

    values = [
        table.cells[name] != "" for name in ("meter", "calibration", "temporary", "delivered", "carbs_g")
    ]
    used = np.any(values, axis=0) | table.matches(
        "kind", "^(basalprofilestart|changesuspend|journalentry[mi])"
    )
    counts.skip(SkipReason.OTHER_KIND, ~(used | sensed | low | high))
    carelink_cells.note_clock_changes(table, counts)
    if table.matches("total", "[1-9]").any():
        counts.not_read.add("CareLink's daily totals of insulin")
    table, time_s = carelink_cells.with_decimal_points(table.rows(used)), times.seconds[used]
    basal, no_schedule = _basal(table, time_s, whole, counts)
    in_grams = bool(re.search("gram|_gr?$", header.keys[indices["carbs_g"] or 0]))
    meals, not_in_grams = _meals(table, time_s, in_grams, counts)
    return Recording(
        times.zoned,
        unit,
        glucose_mg_dl=readings,
        meter_mg_dl=carelink_cells.finger_sticks(table, time_s, unit or named, counts),
        basal_u_per_h=basal,
        bolus_u=carelink_cells.boluses(table, time_s, False, counts),
        carbs_g=meals,
        unknown=(
            *no_schedule,
            *carelink_cells.injections(time_s[table.matches("kind", "insulinmarker")], whole, counts),
            *carelink_cells.exchanges(time_s[not_in_grams], whole, counts),
        ),
    )


def _column_indices(header: Header) -> ColumnIndices | None:
    if "raw_type" in header.keys:
        by_name = {name: header.find(pattern) for name, (pattern, _) in _COLUMNS.items()}
        if None not in by_name.values():
            return by_name
    with_unit = [index for index, key in enumerate(header.keys) if re.search(cells.UNIT_PATTERN, key)]
    if header.filled >= _WIDTH and set(_WITH_GLUCOSE_UNIT) <= set(with_unit):
        return {name: index for name, (_, index) in _COLUMNS.items()}
    return None


def _detail(table: InputTable, rows: Flags, name: str) -> Floats:
    """Return a number from these rows' raw values, which read like `INDEX=2, RATE=0,9, START_TIME=0`."""
    pattern = re.compile(rf"\b{name}=(\d+(?:[.,]\d+)?)", re.IGNORECASE)
    return table.rows(rows).converted(
        "details",
        lambda cell: float(found[1].replace(",", ".")) if (found := pattern.search(cell)) else np.nan,
        float,
    )


def _basal(
    table: InputTable, time_s: Floats, whole: Entries, counts: ImportCounts
) -> tuple[Entries, tuple[UnknownAmounts, ...]]:
    starts = table.matches("kind", "^basalprofilestart")
    if not starts.any():
        reason = "this Paradigm pump does not log the scheduled rates that it gives"
        return Entries.none(), (UnknownAmounts("basal_u", reason, whole),)
    u_per_h = cells.possible_rates(_detail(table, starts, "RATE"), counts)
    counts.skip(SkipReason.NO_VALUE, starts & ~table.matches("details", r"\brate=\d"))
    in_percent = table.matches("kind", "percent") | table.matches(
        "temporary_type", "p(er|ro|or|our)[cz]ent|%"
    )
    rates, shares = carelink_cells.temporary_basals(table, time_s, in_percent, counts)
    # The raw values are English in every language. PRE_ENABLE and PRESTATE are the state before.
    resumes, suspends = (
        table.matches("kind", "^changesuspend")
        & (table.matches("details", rf"\b(enable|state)=\w*({words})") | table.matches("suspend", words))
        for words in (carelink_cells.RESUMED, "suspend")
    )
    changes = resumes | suspends
    basal = pump_basal.delivered(
        pump_basal.until_next(Entries.over(time_s[starts], time_s[starts] + DAY_S, u_per_h)),
        rates,
        pump_basal.suspensions(time_s[changes], resumes[changes]),
        shares=shares,
        until_s=whole.end_s[0],
    )
    return basal, ()


def _meals(table: InputTable, time_s: Floats, in_grams: bool, counts: ImportCounts) -> tuple[Entries, Flags]:
    """Return the meals of the Bolus Wizard and of markers, and which rows have one that is not in grams."""
    marked = table.matches("kind", "mealmarker") & (table.cells["carbs_g"] == "")
    grams = cells.numbers(table, "carbs_g", counts)[0]
    grams[marked] = _detail(table, marked, "CARB_INPUT")
    eaten = (grams != 0) & (marked | (table.cells["carbs_g"] != ""))
    stated = table.matches("details", "carb_units=")
    weighed = np.where(stated, table.matches("details", "carb_units=grams"), in_grams)
    meals = Entries.at(time_s, cells.possible(np.where(weighed, grams, np.nan), "carbs_g", counts))
    return meals[eaten & weighed], eaten & ~weighed

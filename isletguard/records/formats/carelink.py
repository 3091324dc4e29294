"""Reads Medtronic CareLink's CSV export of the 600 and 700 series and of Guardian Connect."""

import re
from dataclasses import replace

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import SENSOR_RANGE_MG_DL, Flags, Floats
from isletguard.records import cells, pump_basal, unread
from isletguard.records.formats import carelink_basal, carelink_cells
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import HIGH, LOW, Entries, Recording
from isletguard.records.sections import ColumnIndices, Sections, only, read_sections, timed_by_date
from isletguard.records.tables import Header, InputTable
from isletguard.records.times import DAY_S

_PATTERNS = {
    "date": "^date$",
    "time": "^time$",
    "new_time": "^new_device_time",
    "glucose": "^sensor_glucose",
    "exception": "^sensor_exception",
    "meter": "^bg_reading",
    "calibration": "^sensor_calibration_bg",
    "rate": "^basal_rate",
    "temporary": "^temp_basal_amount",
    "temporary_type": "^temp_basal_type",
    "temporary_duration": "^temp_basal_duration",
    "suspend": "^suspend$",
    "selected": "^bolus_volume_selected",
    "delivered": "^bolus_volume_delivered",
    "duration": "^(programmed_)?bolus_duration",
    "number": "^bolus_number",
    "source": "^bolus_source",
    "carbs_g": "^bwz_carb_input_g",
    "exchanges": "^bwz_carb_input(?!_g)",
    "status": "^bwz_status",
    "marker": "^event_marker",
}
# Settings, estimates and descriptions, none of which is a reading or a dose.
_NO_AMOUNTS = (
    "^(bwz_|bg_source|linked_bg|bolus_(type|cancel)|final_bolus|preset_|insulin_action|estimated_reservoir"
    "|sensor_calibration_rej)"
)
_MEAL = re.compile(r"(?:meal|food)\W+([\d.,]+) ?g(rams?)?")
_INJECTION = "^(insulin|injection)"


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header is that of a section of this export."""
    return _column_indices(header) is not None and "timestamp" not in header.keys


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read all the sections of pump events, daily totals and sensor readings."""
    sections = read_sections(header, _column_indices, counts)
    for each in {each.keys: each for each in sections.headers}.values():
        known = [index for index, key in enumerate(each.keys) if re.search(_NO_AMOUNTS, key)]
        unread.name_columns(each, [*(_column_indices(each) or {}).values(), *known], counts)
    named, sensor_unit = _unit(sections, "meter"), _unit(sections, "glucose")
    table = sections.table
    sensed, used = _sensor_and_events(table, counts)
    if not (sensed | used).any():
        return Recording(zoned=False)
    stamped, times = timed_by_date(only(table, "date", "time").rows(sensed | used), options, counts)
    time_s = np.full(len(table), np.nan)
    time_s[np.searchsorted(table.lines, stamped.lines)] = times.seconds
    sensed, used = sensed & ~np.isnan(time_s), used & ~np.isnan(time_s)
    sensor = carelink_cells.with_decimal_points(only(table, "glucose", "exception").rows(sensed))
    readings, unit = _readings(sensor, time_s[sensed], sensor_unit, options, counts)
    events = carelink_cells.with_decimal_points(table.rows(used))
    # Before each bolus had two rows, the column was named for the programmed duration.
    at_end = header.find("^programmed_bolus_duration") is None
    recording = Recording(times.zoned, unit, glucose_mg_dl=readings)
    return _with_events(recording, events, time_s[used], unit or named, at_end, counts)


def _column_indices(header: Header) -> ColumnIndices | None:
    if not ("date" in header.keys and "time" in header.keys and header.find("^(bwz_|isig)") is not None):
        return None
    indices = {name: header.find(pattern) for name, pattern in _PATTERNS.items()}
    return None if indices["glucose"] is None and indices["delivered"] is None else indices


def _unit(sections: Sections, column: str) -> GlucoseUnit | None:
    units = {cells.header_unit(each, each.find(_PATTERNS[column])) for each in sections.headers} - {None}
    if len(units) > 1:
        raise InputError(f"{sections.table.path} has both mg/dL and mmol/L; give each export as its own file")
    return units.pop() if units else None


def _sensor_and_events(table: InputTable, counts: ImportCounts) -> tuple[Flags, Flags]:
    """Return which rows are the sensor's, and which hold anything else that is read."""
    of_sensor = ("date", "time", "glucose", "exception")
    sensed = (table.cells["glucose"] != "") | (table.cells["exception"] != "")
    used = np.any([table.cells[name] != "" for name in table.cells if name not in of_sensor], axis=0)
    used &= ~table.matches("marker", "of the day$")
    counts.skip(SkipReason.OTHER_KIND, ~sensed & ~used)
    return sensed, used


def _readings(
    table: InputTable, time_s: Floats, named: GlucoseUnit | None, options: ReadOptions, counts: ImportCounts
) -> tuple[Entries, GlucoseUnit | None]:
    mg_dl, unit = cells.glucose(table, "glucose", named, options, counts)
    within = (mg_dl > SENSOR_RANGE_MG_DL[0]) & (mg_dl < SENSOR_RANGE_MG_DL[1])
    low, high = (table.matches("exception", words) & ~within for words in ("low$|below", "high$|above"))
    counts.skip(SkipReason.ERROR_CODE, (table.cells["glucose"] == "") & ~low & ~high)
    return cells.readings(time_s, np.select([low, high], [LOW, HIGH], mg_dl)), unit


def _with_events(
    recording: Recording,
    table: InputTable,
    time_s: Floats,
    unit: GlucoseUnit | None,
    at_end: bool,
    counts: ImportCounts,
) -> Recording:
    if not len(table):
        return recording
    carelink_cells.note_clock_changes(table, counts)
    until_s = pump_basal.log_end_s(recording.glucose_mg_dl, time_s)
    whole = Entries.over(
        np.append(time_s, recording.glucose_mg_dl.start_s).min(keepdims=True), np.array([until_s])
    )
    basal, automatic = carelink_basal.read(table, time_s, until_s, counts)
    own = ~table.matches("source", carelink_basal.AUTOMATIC)
    markers = table.words("marker")
    injected, eaten = table.matches("marker", _INJECTION), table.matches("marker", "^(meal|food)")
    weighed = table.matches("marker", f"^{_MEAL.pattern}$")
    unread.name_kinds(filter(unread.holds_data, set(markers[~injected & ~eaten])), counts)
    not_in_grams = table.matches("exchanges", "[1-9]") | (eaten & ~weighed)
    return replace(
        recording,
        meter_mg_dl=carelink_cells.finger_sticks(table, time_s, unit, counts),
        basal_u_per_h=basal,
        bolus_u=Entries.joined(
            [
                carelink_cells.boluses(table.rows(own), time_s[own], at_end, counts),
                _unfinished(table.rows(own), time_s[own], counts),
            ]
        ),
        carbs_g=_meals(table, time_s, counts),
        activity=Entries.at(time_s[table.matches("rate", ".") | ~own]),
        unknown=(
            *automatic,
            *carelink_cells.injections(time_s[injected], whole, counts),
            *carelink_cells.exchanges(time_s[not_in_grams], whole, counts),
        ),
    )


def _unfinished(table: InputTable, time_s: Floats, counts: ImportCounts) -> Entries:
    """Return an unknown dose for each bolus that was begun, and of which no row says what it delivered."""
    ended, numbers = table.cells["delivered"] != "", table.cells["number"]
    length_s, days = carelink_cells.durations_s(table, "duration"), time_s // DAY_S
    keys = list(zip(numbers, length_s > 0, days, strict=True))
    ends = {(*keys[row][:2], days[row] - back) for row in np.flatnonzero(ended) for back in (0, 1)}
    lost = (table.cells["selected"] != "") & ~ended & np.array([key not in ends for key in keys], bool)
    counts.skip(SkipReason.NO_AMOUNT, lost)
    return Entries.over(time_s, time_s + length_s.clip(max=DAY_S), np.nan)[lost]


def _meals(table: InputTable, time_s: Floats, counts: ImportCounts) -> Entries:
    """Return the meals of the Bolus Wizard and of markers.

    People abandon the wizard and enter the meal again, so an entry that gave no bolus may not be a meal.
    """
    marked = table.converted(
        "marker",
        lambda cell: found[1].replace(",", ".") if (found := _MEAL.fullmatch(cell.strip().lower())) else "",
    )
    grams = np.where(table.cells["carbs_g"] == "", marked, table.cells["carbs_g"])
    table = replace(table, cells={"carbs_g": grams, "status": table.cells["status"]})
    abandoned = table.matches("status", "^not") & table.matches("carbs_g", "[1-9]")
    if abandoned.any():
        counts.not_read.add("carbohydrate in CareLink's Bolus Wizard entries that were not delivered")
    meals = cells.doses(table.rows(~abandoned), "carbs_g", time_s[~abandoned], counts)
    return Entries.joined([meals[meals.value != 0], Entries.at(time_s[abandoned], np.nan)])

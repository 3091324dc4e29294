"""Reads the XML of the OhioT1DM data set (Marling and Bunescu, 2020)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isletguard.core.signals import Floats
from isletguard.records import cells, pump_basal, unread
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import InputTable
from isletguard.records.times import DAY_S, read_times
from isletguard.records.xml_files import XmlStart, read_lists

NAME = "OhioT1DM"
_LISTS = {
    "glucose_level": ("ts", "value"),
    "finger_stick": ("ts", "value"),
    "basal": ("ts", "value"),
    "temp_basal": ("ts_begin", "ts_end", "value"),
    "bolus": ("ts_begin", "ts_end", "type", "dose", "bwz_carb_input"),
    "meal": ("ts", "carbs"),
}
_SAME_MEAL_S = 3600


def recognises(start: XmlStart, options: ReadOptions) -> bool:
    """Return whether the file is a patient with one of the data set's lists."""
    return start.tags[:1] == ("patient",) and (start.has_doctype or not _LISTS.keys().isdisjoint(start.tags))


def read(start: XmlStart, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read the sensor, the meter, the pump and the meals, and leave out wearables and life events.

    Basal is the temporary basals alone, until `with_basal` has seen all of the patient's files.
    """
    tables, others = read_lists(start.path, _LISTS)
    unread.name_kinds(filter(unread.holds_data, others), counts)
    counts.skip(SkipReason.OTHER_KIND, sum(others.values()))
    time_s = {}
    for tag, (stamp, *_) in _LISTS.items():
        seconds = _seconds(tables[tag], stamp)
        counts.skip(SkipReason.NO_TIME, np.isnan(seconds))
        tables[tag], time_s[tag] = tables[tag].rows(~np.isnan(seconds)), seconds[~np.isnan(seconds)]
    mg_dl, unit = cells.glucose(tables["glucose_level"], "value", "mg/dL", options, counts)
    readings = cells.readings(time_s["glucose_level"], mg_dl)
    u_per_h, temporary_u_per_h = (
        cells.possible_rates(cells.numbers(tables[tag], "value", counts)[0], counts)
        for tag in ("basal", "temp_basal")
    )
    length_s = cells.possible_durations(
        _seconds(tables["temp_basal"], "ts_end") - time_s["temp_basal"], DAY_S, counts
    )
    temporary = Entries.over(
        time_s["temp_basal"], time_s["temp_basal"] + np.nan_to_num(length_s), temporary_u_per_h
    )
    meals = cells.doses(tables["meal"], "carbs", time_s["meal"], counts, "carbs_g")
    _name_other_meals(tables["bolus"], time_s["bolus"], meals, counts)
    return Recording(
        False,
        unit,
        glucose_mg_dl=readings,
        meter_mg_dl=cells.finger_sticks(
            tables["finger_stick"], "value", time_s["finger_stick"], unit, counts
        ),
        basal_u_per_h=temporary,
        scheduled_u_per_h=Entries.at(time_s["basal"], u_per_h),
        bolus_u=_boluses(tables["bolus"], time_s["bolus"], counts),
        carbs_g=meals,
    )


def with_basal(files: Sequence[Recording]) -> list[Recording]:
    """Return a patient's files with the basal that was delivered.

    A rate holds on into a file that starts within a day, as the test file does after the training file.
    """
    runs: list[list[Recording]] = []
    end_s = -np.inf
    for file in sorted(files, key=_start_s):
        if not runs or _start_s(file) > end_s + DAY_S:
            runs.append([])
        runs[-1].append(file)
        end_s = max(end_s, _end_s(file))
    return [
        replace(
            file, basal_u_per_h=Entries.none() if at else _delivered(run), scheduled_u_per_h=Entries.none()
        )
        for run in runs
        for at, file in enumerate(run)
    ]


def _start_s(file: Recording) -> float:
    return float(file.glucose_mg_dl.start_s.min(initial=_end_s(file)))


def _end_s(file: Recording) -> float:
    events = Entries.joined([file.scheduled_u_per_h, file.basal_u_per_h, file.bolus_u])
    return pump_basal.log_end_s(file.glucose_mg_dl, events.start_s)


def _delivered(files: Sequence[Recording]) -> Entries:
    until_s, joined = max(map(_end_s, files)), Recording.joined(files)
    schedule = replace(joined.scheduled_u_per_h, end_s=np.full(len(joined.scheduled_u_per_h), until_s))
    return pump_basal.delivered(
        pump_basal.until_next(schedule), pump_basal.until_next(joined.basal_u_per_h), until_s=until_s
    )


def _seconds(table: InputTable, column: str) -> Floats:
    """Return a column's times, which have the day first whatever the options say."""
    if not (table.cells[column] != "").any():
        return np.full(len(table), np.nan)
    return read_times(table, column, "dmy").seconds


def _boluses(table: InputTable, time_s: Floats, counts: ImportCounts) -> Entries:
    length_s = np.where(table.matches("type", "square"), np.nan_to_num(_seconds(table, "ts_end") - time_s), 0)
    return cells.lasting(time_s, length_s, cells.numbers(table, "dose", counts)[0], "bolus_u", counts)


def _name_other_meals(boluses: InputTable, time_s: Floats, meals: Entries, counts: ImportCounts) -> None:
    """Name the Bolus Wizard's carbohydrate, if it does not always repeat a meal that was reported."""
    entered_s, meal_s = time_s[boluses.numbers_and_text("bwz_carb_input")[0] > 0], np.sort(meals.start_s)
    alone = np.searchsorted(meal_s, entered_s - _SAME_MEAL_S) == np.searchsorted(
        meal_s, entered_s + _SAME_MEAL_S, "right"
    )
    if alone.any():
        counts.not_read.add("OhioT1DM's bwz_carb_input, which at times has no reported meal within an hour")

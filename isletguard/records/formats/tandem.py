"""Reads the exports of Tandem's pumps: the tables of Tandem Source, and the older t:connect timeline.

Both have the same tables. Tandem Source puts each in a file of its own, and t:connect puts all in one.
"""

import re
from dataclasses import replace

import numpy as np

from isletguard.core.signals import Floats
from isletguard.records import cells, pump_basal, unread
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import Entries, Recording, UnknownAmounts
from isletguard.records.sections import ColumnIndices, Sections, only, read_sections
from isletguard.records.tables import Header, InputTable
from isletguard.records.times import DAY_S, HOUR_S, read_times
from isletguard.records.traces import STEP_S

# Names are matched without their spaces, which only Tandem Source writes.
_PATTERNS = {
    "time": "eventdatetime$",
    "description": "description$",
    "glucose": "readings",
    "meter": "bg(mg|mmol|$)",
    "dose": "commandedbasaldose",
    "rate": "basalrate",
}
_BOLUS_PATTERNS = {
    "time": "completiondatetime$",
    "requested": "(event|request)datetime$",
    "bolus_u": "insulindelivered",
    "carbs_g": "carbsize",
    "extended_u": "bolexinsulindelivered",
    "extended_start": "bolexstartdatetime",
    "extended_end": "bolexcompletiondatetime",
    "percent_now": "standardpercent",
    "minutes": "duration",
}
_VALUES = ("glucose", "meter", "dose", "rate", "bolus_u", "carbs_g", "extended_u", "extended_start")
# Parts of a dose, settings and descriptions.
_NO_AMOUNTS = "bolus|bolex|delivered|correctionfactor|carbratio|bg"
_HOURS = 24


def recognises_source(header: Header, options: ReadOptions) -> bool:
    """Return whether the header is that of one of Tandem Source's tables."""
    return _column_indices(header) is not None and not recognises_timeline(header, options)


def recognises_timeline(header: Header, options: ReadOptions) -> bool:
    """Return whether the header is that of one of the tables of a t:connect timeline."""
    only_there = {"readingscgmbgm", "iob", "basalrate", "bolusrequestid"}
    return _column_indices(header) is not None and not only_there.isdisjoint(_names(header))


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read the sensor, the meter, basal, boluses and meals from whichever tables a file has."""
    sections = read_sections(header, _column_indices, counts, spare_cells=1)
    is_timeline, named = recognises_timeline(header, options), _name_unread(sections, counts)
    table = sections.table
    del sections
    used = np.any([table.cells[name] != "" for name in _VALUES], axis=0)
    counts.skip(SkipReason.OTHER_KIND, ~used)
    if not used.any():
        return Recording(zoned=False)
    # A bolus that is all extended, or still under way, has no time of completion.
    stamps = table.cells["time"]
    for name in ("requested", "extended_start"):
        stamps = np.where(stamps == "", table.cells[name], stamps)
    table, times = cells.timed(
        replace(table, cells={**table.cells, "time": stamps}).rows(used), options, counts
    )
    time_s = times.seconds
    readings, meter, unit = _glucose(table, time_s, is_timeline, named, options, counts)
    until_s = pump_basal.log_end_s(readings, time_s)
    basal, dosed = (
        _basal(table, time_s, until_s, counts),
        np.any([table.cells[n] != "" for n in _VALUES[4:]], axis=0),
    )
    meals = cells.doses(table.rows(dosed), "carbs_g", time_s[dosed], counts)
    whole = Entries.over(time_s.min(keepdims=True), np.array([until_s]))
    absent = UnknownAmounts("basal_u", "the t:connect timeline lists none, as under Control-IQ", whole)
    return Recording(
        times.zoned,
        unit,
        glucose_mg_dl=readings,
        meter_mg_dl=meter,
        basal_u_per_h=basal,
        bolus_u=_boluses(table.rows(dosed), time_s[dosed], is_timeline, options, counts),
        carbs_g=meals[meals.value != 0],
        unknown=(absent,) if is_timeline and not len(basal) else (),
    )


def _names(header: Header) -> list[str]:
    return [key.replace("_", "") for key in header.keys]


def _is_hourly(header: Header) -> bool:
    hours = [name for name in _names(header) if re.fullmatch(r"\d\d?([ap]m)?", name)]
    return {"serialnumber", "eventdate"} <= set(_names(header)) and len(hours) == _HOURS


def _column_indices(header: Header) -> ColumnIndices | None:
    names = _names(header)
    is_bolus = {"completiondatetime", "bolexinsulindelivered"} <= set(names)
    indices: dict[str, int | None] = dict.fromkeys(_PATTERNS | _BOLUS_PATTERNS)
    if _is_hourly(header):
        return indices | {"time": names.index("eventdate")}
    for column, pattern in (_BOLUS_PATTERNS if is_bolus else _PATTERNS).items():
        indices[column] = next((index for index, name in enumerate(names) if re.match(pattern, name)), None)
    of_device = {"devicetype", "serialnumber"} <= set(names) and any(
        indices[name] is not None for name in _VALUES
    )
    of_timeline = "type" in names and ("basalrate" in names or {"eventid", "iob"} <= set(names))
    return indices if indices["time"] is not None and (is_bolus or of_device or of_timeline) else None


def _name_unread(sections: Sections, counts: ImportCounts) -> GlucoseUnit | None:
    """Name the tables and columns that are not read, and return the unit of glucose that a header names."""
    unit = None
    for header in {each.keys: each for each in sections.headers}.values():
        indices, names = _column_indices(header) or {}, _names(header)
        unit = (
            unit
            or cells.header_unit(header, indices["glucose"])
            or cells.header_unit(header, indices["meter"])
        )
        if _is_hourly(header):
            counts.not_read.add("Tandem's hourly basal totals; basal is read from the table of basal doses")
        elif {"eventid", "iob"} <= set(names):
            counts.not_read.add("Tandem's insulin on board, which the pump works out from the doses")
        known = [index for index, name in enumerate(names) if re.search(_NO_AMOUNTS, name)]
        unread.name_columns(
            header, [*indices.values(), *(known if indices["bolus_u"] is not None else ())], counts
        )
    return unit


def _glucose(
    table: InputTable,
    time_s: Floats,
    is_timeline: bool,
    named: GlucoseUnit | None,
    options: ReadOptions,
    counts: ImportCounts,
) -> tuple[Entries, Entries, GlucoseUnit | None]:
    """Return the sensor's readings, the meter's, and their unit. The timeline has both in one column."""
    written = np.where(table.cells["glucose"] == "", table.cells["meter"], table.cells["glucose"])
    listed = table.cells["glucose"] != ""
    metered = (written != "") & (~listed | table.matches("description", "^bg|calib|meter"))
    sensed = listed & ~metered & (table.matches("description", "egv|cgm|sensor|^$") | (not is_timeline))
    unread.name_kinds(
        only(table, "description").rows(listed & ~sensed & ~metered).words("description"), counts
    )
    table = replace(table, cells={"glucose": written})
    mg_dl, unit = cells.glucose(table.rows(sensed), "glucose", named, options, counts)
    mg_dl = cells.with_limits(mg_dl)
    meter = cells.finger_sticks(table.rows(metered), "glucose", time_s[metered], unit or named, counts)
    return cells.readings(time_s[sensed], mg_dl), meter, unit


def _basal(table: InputTable, time_s: Floats, until_s: float, counts: ImportCounts) -> Entries:
    """Return basal from doses for about five minutes each, and from rates that hold until the next."""
    table = only(table, "dose", "rate")
    u_per_h, has_rate = cells.numbers(table, "rate", counts)
    rates = Entries.over(time_s, np.minimum(time_s + DAY_S, until_s), cells.possible_rates(u_per_h, counts))
    doses_u, has_dose = cells.numbers(table, "dose", counts)
    start_s = time_s[has_dose]
    distinct_s, indices = np.unique(start_s, return_inverse=True)
    to_next_s = np.diff(distinct_s, append=np.inf)[indices]
    length_s = np.where(to_next_s <= 1.5 * STEP_S, to_next_s, STEP_S)
    in_step = cells.possible_rates(doses_u[has_dose] * HOUR_S / STEP_S, counts)
    doses = Entries.over(start_s, start_s + length_s, in_step * STEP_S / length_s)
    return Entries.joined([pump_basal.until_next(rates[has_rate]), doses])


def _boluses(
    table: InputTable, time_s: Floats, is_timeline: bool, options: ReadOptions, counts: ImportCounts
) -> Entries:
    """Return the parts of boluses that were given at once, and the extended parts.

    In a timeline, the insulin delivered leaves out the extended part. In Tandem Source it is taken to include
    it, unless the amounts and the share given at once show otherwise.
    """
    listed_u, listed = cells.numbers(table, "bolus_u", counts)
    later_u = cells.numbers(table, "extended_u", counts)[0]
    later_share = 1 - table.numbers_and_text("percent_now")[0] / 100
    adds_up = np.abs(later_u - later_share * (listed_u + later_u)) <= 0.02
    included = (not is_timeline) & (later_u <= listed_u) & ~adds_up
    now_u = np.round(listed_u - np.where(included, later_u, 0), 6)
    extended = (later_u > 0) | (np.isnan(later_u) & (table.cells["extended_start"] != ""))
    counts.skip(SkipReason.NO_AMOUNT, extended & np.isnan(later_u))
    unstated = ~listed & ~extended
    counts.skip(SkipReason.NO_AMOUNT, unstated)
    start_s, end_s = (_times_s(table, name, options) for name in ("extended_start", "extended_end"))
    start_s = np.where(np.isnan(start_s), time_s, start_s)
    planned_s = 60 * np.nan_to_num(table.numbers_and_text("minutes")[0])
    length_s = np.where(np.isnan(end_s), planned_s, end_s - start_s)
    return Entries.joined(
        [
            Entries.at(time_s, cells.possible(now_u, "bolus_u", counts))[listed | unstated],
            cells.lasting(start_s[extended], length_s[extended], later_u[extended], "bolus_u", counts),
        ]
    )


def _times_s(table: InputTable, column: str, options: ReadOptions) -> Floats:
    if not table.matches(column, r"\d").any():
        return np.full(len(table), np.nan)
    return read_times(table, column, options.dates).seconds

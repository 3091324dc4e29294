"""Reads the CSV of nightscout-exporter: a table of entries and one of treatments, in the browser's time."""

import numpy as np

from isletguard.records import cells, pump_basal, unread
from isletguard.records.formats.nightscout import sensor_mg_dl
from isletguard.records.formats.vocabulary import only_names_long_acting
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording, UnknownAmounts
from isletguard.records.sections import ColumnIndices, read_sections, timed_by_date
from isletguard.records.tables import Header

_ENTRIES = {"date", "time", "glucose_mg_dl", "type", "device", "trend"}
_TREATMENTS = {"date", "time", "event_type", "insulin_u", "carbs_g", "notes"}
_PATTERNS = {
    "date": "^date$",
    "time": "^time$",
    "glucose": "^glucose_mg_dl$",
    "type": "^type$",
    "event": "^event_type$",
    "bolus_u": "^insulin_u$",
    "carbs_g": "^carbs_g$",
    "note": "^notes$",
}


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header is that of the exporter's entries or treatments."""
    return _column_indices(header) is not None


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read the sensor, the meter, boluses and meals. The exporter writes no rates and no durations."""
    sections = read_sections(header, _column_indices, counts)
    for each in sections.headers:
        unread.name_columns(each, (_column_indices(each) or {}).values(), counts)
    if not len(sections.table):
        return Recording(zoned=False)
    table, times = timed_by_date(sections.table, options, counts)
    time_s, (values, has_value) = times.seconds, cells.numbers(table, "glucose", counts)
    sensed, metered = (
        has_value & table.matches("type", "^(sgv)?$"),
        has_value & table.matches("type", "^mbg$"),
    )
    unread.name_kinds(table.rows(has_value & ~sensed & ~metered).words("type"), counts)
    dosed, fed = table.matches("bolus_u", "."), table.matches("carbs_g", ".")
    counts.skip(SkipReason.OTHER_KIND, ~(sensed | metered | dosed | fed))
    readings = cells.readings(time_s[sensed], sensor_mg_dl(values[sensed], counts))
    long = dosed & table.converted("note", only_names_long_acting, bool)
    boluses = cells.doses(table.rows(dosed & ~long), "bolus_u", time_s[dosed & ~long], counts)
    pumped = table.matches("event", "temp basal|suspend|resume|profile switch")
    combined = table.matches("event", "combo|extended")
    if pumped.any():
        counts.not_read.add("the exporter's temporary basals and suspensions, which have no rate or duration")
    if combined.any():
        counts.not_read.add("the extended parts of the exporter's combo boluses, which have no amount")
    whole = Entries.over(time_s.min(keepdims=True), np.array([pump_basal.log_end_s(readings, time_s)]))
    reason = "nightscout-exporter leaves out the rates; give the site's treatments and profile as JSON"
    return Recording(
        times.zoned,
        "mg/dL",
        glucose_mg_dl=readings,
        meter_mg_dl=cells.meter_readings(time_s[metered], values[metered], False, counts),
        bolus_u=Entries.joined([boluses, Entries.at(time_s[combined & ~dosed], np.nan)]),
        carbs_g=cells.doses(table, "carbs_g", time_s, counts),
        long_acting_u=cells.doses(table.rows(long), "bolus_u", time_s[long], counts, "long_acting_u"),
        activity=Entries.at(time_s[pumped]),
        unknown=(UnknownAmounts("basal_u", reason, whole),) if pumped.any() else (),
    )


def _column_indices(header: Header) -> ColumnIndices | None:
    if not (set(header.keys) >= _ENTRIES or set(header.keys) >= _TREATMENTS):
        return None
    return {name: header.find(pattern) for name, pattern in _PATTERNS.items()}

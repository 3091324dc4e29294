"""Reads Dexcom Clarity's CSV export.

Its headers are in the account's language and their order is fixed, so English columns are found by name and
all others by position.
"""

import re
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from isletguard.core.signals import Flags, Floats
from isletguard.records import cells, unread
from isletguard.records.formats import vocabulary
from isletguard.records.grid import SAME_TIME_S
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import Header, InputTable, column_key
from isletguard.records.times import HOUR_S
from isletguard.records.traces import STEP_S

# Every language spells out the layout of its times, as in (YYYY-MM-DDThh:mm:ss).
_TIME_LAYOUT = r"(\w)\1{3}_(\w)\2_(\w)\3\w?(\w)\4_(\w)\5_(\w)\6$"
_ENGLISH = {
    "kind": "^event_type$",
    "subtype": "^event_subtype$",
    "bolus_u": "^insulin",
    "carbs_g": "^carb",
    "sensor_clock": "^transmitter_time",
}
_AFTER_GLUCOSE = {"bolus_u": 1, "carbs_g": 2, "sensor_clock": 5}
_ALERT = "al[ae]r|warn|avis|waarsch|varning|varsel|hälyt"


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header has Clarity's columns for time and glucose, in any language."""
    return bool(_column_indices(header))


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read sensor readings, finger-sticks, insulin and carbohydrate, and leave out all other events."""
    indices = _column_indices(header)
    table = header.read(indices)
    unread.name_columns(header, [*indices.values(), header.find("_min$")], counts)
    if "bolus_u" not in indices:
        unread.name_columns_after(header, indices["glucose"], counts)
    # Rows without a time hold the person's name, the devices and the alert thresholds.
    is_event = table.cells["time"] != ""
    counts.skip(SkipReason.OTHER_KIND, ~is_event)
    if not is_event.any():
        return Recording(zoned=False)
    table, times = cells.timed(table.rows(is_event), options, counts)
    time_s, sensed = times.seconds, _sensor_rows(table)
    named, readings = cells.header_unit(header, indices["glucose"]), _limits_in_english(table.rows(sensed))
    mg_dl, unit = cells.glucose(readings, "glucose", named, options, counts)
    mg_dl = cells.with_limits(mg_dl)
    mg_dl = cells.without(mg_dl, _sent_again(readings, time_s[sensed], mg_dl), SkipReason.ZONE_COPY, counts)
    counts.skip(SkipReason.NO_VALUE, readings.cells["glucose"] == "")
    events, event_s = table.rows(~sensed), time_s[~sensed]
    tested = events.matches("glucose", ".") & ~events.matches("kind", _ALERT)
    has_insulin = events.matches("bolus_u", ".")
    kinds = (
        events.converted("subtype", vocabulary.insulin_kind)
        if "subtype" in events
        else np.full(len(events), None)
    )
    long = has_insulin & (kinds == "long")
    rapid = has_insulin & ((kinds == "rapid") | ~events.matches("subtype", "."))
    unknown = Entries.at(event_s[has_insulin & ~long & ~rapid], np.nan)
    counts.skip(SkipReason.INSULIN_KIND, len(unknown))
    counts.skip(SkipReason.OTHER_KIND, ~(tested | has_insulin | events.matches("carbs_g", ".")))
    return Recording(
        times.zoned,
        unit,
        glucose_mg_dl=cells.readings(time_s[sensed], mg_dl),
        meter_mg_dl=cells.finger_sticks(
            events.rows(tested), "glucose", event_s[tested], unit or named, counts
        ),
        bolus_u=Entries.joined(
            [
                cells.doses(events.rows(rapid), "bolus_u", event_s[rapid], counts),
                cells.doses(readings, "bolus_u", time_s[sensed], counts),
                unknown,
            ]
        ),
        carbs_g=cells.doses(table, "carbs_g", time_s, counts),
        long_acting_u=cells.doses(events.rows(long), "bolus_u", event_s[long], counts, "long_acting_u"),
        unknown=vocabulary.of_unknown_kind(unknown),
    )


def _column_indices(header: Header) -> dict[str, int | None]:
    """Return the index of each column, or nothing if the header is not Clarity's."""
    time = header.find(_TIME_LAYOUT)
    if time is None and "event_type" in header.keys and "event_subtype" in header.keys:
        time = header.find("^timestamp")
    glucose = header.find(f"({cells.UNIT_PATTERN})(_[lл])?$")
    if time is None or glucose is None or len(header.keys) < 3:
        return {}
    if "event_type" in header.keys:
        return {"time": time, "glucose": glucose} | {name: header.find(key) for name, key in _ENGLISH.items()}
    if glucose < time + 3:
        return {}
    indices = {"time": time, "kind": time + 1, "subtype": time + 2, "glucose": glucose}
    indices |= {name: glucose + after for name, after in _AFTER_GLUCOSE.items()}
    # The duration, spelled out like the time, comes right after carbohydrate unless columns were removed.
    duration = next(
        (at for at, key in enumerate(header.keys) if at > glucose and re.search(r"(\w)\1_(\w)\2$", key)), None
    )
    if (duration or len(header.keys)) != glucose + 3:
        return {name: index for name, index in indices.items() if name not in _AFTER_GLUCOSE}
    return {name: index for name, index in indices.items() if index < len(header.keys)}


def _sensor_rows(table: InputTable) -> Flags:
    """Return which rows are the sensor's, and not calibrations.

    Their kind is EGV, or in another language the commonest kind that has glucose.
    """
    kinds = table.converted("kind", lambda cell: column_key(normalize("NFKC", cell)))
    if (kinds == "egv").any():
        return kinds == "egv"
    candidates = (table.cells["glucose"] != "") & ~table.matches("kind", f"[ck]alib|talon|{_ALERT}")
    return kinds == pd.Series(kinds[candidates]).mode()[0] if candidates.any() else candidates


def _limits_in_english(readings: InputTable) -> InputTable:
    """Return the readings with `Low` or `High` as the glucose of those beyond the sensor's range.

    Such a reading has that word as its subtype too. Where the word is not known, the values next to it show
    which of the two it is.
    """
    if "subtype" not in readings or not (readings.cells["subtype"] != "").any():
        return readings
    subtypes, written = readings.words("subtype"), readings.words("glucose")
    values = pd.Series(readings.numbers_and_text("glucose")[0])
    sides, glucose = cells.limit_words(readings, "subtype"), readings.cells["glucose"].copy()
    for word in set(subtypes[(subtypes == written) & np.isnan(sides) & values.isna().to_numpy()]) - {""}:
        sides[subtypes == word] = values.ffill().bfill()[subtypes == word].median() - values.mean()
    glucose[sides < 0], glucose[sides > 0] = "Low", "High"
    return replace(readings, cells={**readings.cells, "glucose": glucose})


def _sent_again(table: InputTable, time_s: Floats, mg_dl: Floats) -> Flags:
    """Return which readings a second device uploaded again under another time zone.

    The transmitter's own clock gives them away, unless it stands still because it was masked or rounded.
    """
    rows = pd.DataFrame({"clock": table.numbers_and_text("sensor_clock")[0], "value": mg_dl, "time": time_s})
    rows = rows.dropna()
    rows = rows[rows.duplicated("clock", keep=False)].sort_values("time")
    stands = rows.groupby("clock").time.diff().between(SAME_TIME_S, 2 * STEP_S + SAME_TIME_S)
    rows = rows[~rows.clock.isin(rows.clock[stands])]
    apart_s = (rows.groupby(["clock", "value"]).time.shift(-1) - rows.time).round(-1)
    again = np.zeros(len(table), bool)
    again[rows.index[(apart_s > 0) & (apart_s <= 26 * HOUR_S) & (apart_s % 900 == 0)]] = True
    return again

"""Reads Dexcom Clarity's CSV export. Its headers are in the account's language, but their order is fixed."""

import numpy as np
import pandas as pd

from isletguard.core.signals import Flags, Floats
from isletguard.records import cells
from isletguard.records.formats.vocabulary import CARBOHYDRATE, LONG_ACTING, RAPID_ACTING
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Recording
from isletguard.records.tables import Header, InputTable


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header has Clarity's columns for time and glucose, in any language."""
    return bool(_column_indices(header))


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read sensor readings, insulin and carbohydrate, and leave out all other events."""
    indices = _column_indices(header)
    table = header.read(indices)
    # Rows without a time hold the person's name, the devices and the alert thresholds.
    is_event = table.cells["time"] != ""
    counts.skip(SkipReason.OTHER_KIND, ~is_event)
    if not is_event.any():
        return Recording(zoned=False)
    table, times = cells.timed(table.rows(is_event), options, counts)
    time_s, sensed = times.seconds, _sensor_rows(table)
    mg_dl, unit = cells.glucose(
        table.rows(sensed), "glucose", cells.header_unit(header, indices["glucose"]), options, counts
    )
    again = _sent_again(table.rows(sensed), time_s[sensed], mg_dl)
    has_insulin, has_carbs = table.matches("bolus_u", "."), table.matches("carbs_g", ".")
    long = has_insulin & table.matches("subtype", LONG_ACTING)
    unknown = has_insulin & ~long & table.matches("subtype", ".") & ~table.matches("subtype", RAPID_ACTING)
    rapid = has_insulin & ~long & ~unknown
    counts.skip(SkipReason.INSULIN_KIND, unknown)
    counts.skip(SkipReason.NO_VALUE, sensed & (table.cells["glucose"] == ""))
    counts.skip(SkipReason.OTHER_KIND, ~(sensed | has_insulin | has_carbs))
    return Recording(
        times.zoned,
        unit,
        glucose_mg_dl=cells.readings(
            time_s[sensed], cells.without(mg_dl, again, SkipReason.ZONE_COPY, counts)
        ),
        bolus_u=cells.doses(table.rows(rapid), "bolus_u", time_s[rapid], counts),
        carbs_g=cells.doses(table, "carbs_g", time_s, counts),
        long_acting_u=cells.doses(table.rows(long), "bolus_u", time_s[long], counts, "long_acting_u"),
    )


def _column_indices(header: Header) -> dict[str, int | None]:
    """Return the index of each column, or nothing if the header is not Clarity's."""
    time = header.find(r"_mm_\w+hh_mm_ss$")
    if time is None and "event_type" in header.keys and "event_subtype" in header.keys:
        time = header.find("^timestamp")
    glucose = header.find(f"({cells.UNIT_PATTERN})(_l)?$")
    if time is None or glucose is None or len(header.keys) < 3:
        return {}
    english = "event_type" in header.keys
    if not english and glucose < time + 3:
        return {}
    return {
        "time": time,
        "kind": header.find("^event_type$") if english else time + 1,
        "subtype": header.find("^event_subtype$") if english else time + 2,
        "glucose": glucose,
        "bolus_u": header.find("insul"),
        "carbs_g": header.find(CARBOHYDRATE),
        "sensor_clock": header.find("^transmitter_time|integer|ganzzahl|entier|entero"),
    }


def _sensor_rows(table: InputTable) -> Flags:
    """Return which rows are the sensor's, and not calibrations.

    Their kind is EGV, or in another language the commonest kind that has glucose.
    """
    kinds = table.words("kind")
    candidates = (table.cells["glucose"] != "") & ~table.matches("kind", "[ck]alib|talon|al[ae]r")
    if (kinds == "egv").any() or not candidates.any():
        return kinds == "egv"
    return kinds == pd.Series(kinds[candidates]).mode()[0]


def _sent_again(table: InputTable, time_s: Floats, mg_dl: Floats) -> Flags:
    """Return which readings a second device uploaded again under another time zone.

    The transmitter's own clock gives them away.
    """
    rows = pd.DataFrame({"clock": table.numbers_and_text("sensor_clock")[0], "value": mg_dl, "time": time_s})
    rows = rows.dropna()
    rows = rows[rows.duplicated(["clock", "value"], keep=False)].sort_values("time")
    apart_s = (rows.groupby(["clock", "value"]).time.shift(-1) - rows.time).round(-1)
    again = np.zeros(len(table), bool)
    again[rows.index[(apart_s > 0) & (apart_s <= 26 * 3600) & (apart_s % 900 == 0)]] = True
    return again

"""Reads LibreView's CSV export. Its headers are in the account's language."""

import re

import numpy as np

from isletguard.core.signals import Floats
from isletguard.records import cells
from isletguard.records.formats.vocabulary import CARBOHYDRATE, LONG_ACTING, RAPID_ACTING
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import Header, InputTable

# "Non-numeric" columns tick a dose or a meal without saying how much.
_TICK = "(?=.*num[eé]r)"
_AMOUNT = "(?!.*num[eé]r)"
_PATTERNS = {
    "bolus_u": f"^{_AMOUNT}(?=.*insul).*({RAPID_ACTING})",
    "long_acting_u": f"^{_AMOUNT}(?=.*insul).*({LONG_ACTING})",
    "carbs_g": f"^(?=.*(gram|_g$)).*({CARBOHYDRATE})",
    "some_insulin": f"^{_TICK}(?=.*insul).*({RAPID_ACTING})",
    "some_food": f"^{_TICK}(?!.*insul)(?!.*s[eé]ri)",
    "servings": f"^{_AMOUNT}(?!.*(gram|_g$)).*({CARBOHYDRATE})",
}
# Where they stand in the full export, for a language that the patterns do not know.
_USUAL_COLUMNS = 19
_USUAL_INDICES = {
    "some_insulin": 6,
    "bolus_u": 7,
    "some_food": 8,
    "carbs_g": 9,
    "servings": 10,
    "long_acting_u": 12,
}


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header has LibreView's columns for time and glucose, in any language."""
    indices = _column_indices(header)
    return indices["time"] is not None and indices["glucose"] is not None


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read historic readings, scans, insulin and carbohydrate."""
    indices = _column_indices(header)
    table, times = cells.timed(header.read(indices), options, counts)
    time_s, named = times.seconds, cells.header_unit(header, indices["glucose"])
    mg_dl, unit = cells.glucose(table, "glucose", named, options, counts)
    scans_mg_dl, scan_unit = cells.glucose(table, "scan", named, options, counts)
    values = (column != "" for name, column in table.cells.items() if name != "time")
    counts.skip(SkipReason.OTHER_KIND, ~np.any(list(values), axis=0))
    return Recording(
        times.zoned,
        unit or scan_unit,
        glucose_mg_dl=cells.readings(time_s, mg_dl),
        scans_mg_dl=cells.readings(time_s, scans_mg_dl),
        bolus_u=_doses(table, "bolus_u", ["some_insulin"], time_s, counts),
        carbs_g=_doses(table, "carbs_g", ["some_food", "servings"], time_s, counts),
        long_acting_u=cells.doses(table, "long_acting_u", time_s, counts),
    )


def _column_indices(header: Header) -> dict[str, int | None]:
    indices = {name: header.find(pattern) for name, pattern in _PATTERNS.items()}
    if "record_type" in header.keys:
        time, history = header.find("timestamp$|^time$"), header.find("^historic_glucose")
        return {"time": time, "glucose": history, "scan": header.find("^scan_glucose"), **indices}
    with_unit = [index for index, key in enumerate(header.keys) if re.search(cells.UNIT_PATTERN, key)]
    # Device, serial number, time, record type, then glucose.
    if with_unit[:1] != [4] or not re.search("s[eé]r[iy]|sarja|серий", header.keys[1]):
        return {"time": None, "glucose": None}
    if len(header.keys) == _USUAL_COLUMNS and None in (indices[name] for name in ("bolus_u", "carbs_g")):
        indices.update(_USUAL_INDICES)
    return {"time": 2, "glucose": 4, "scan": 5 if 5 in with_unit else None, **indices}


def _doses(table: InputTable, column: str, ticks: list[str], time_s: Floats, counts: ImportCounts) -> Entries:
    """Return a column's amounts, with NaN for a dose or meal that was ticked without an amount."""
    ticked = np.any([table.matches(tick, "[^0.,]") for tick in ticks], axis=0) & ~table.matches(column, ".")
    counts.skip(SkipReason.NO_AMOUNT, ticked)
    return Entries.joined([cells.doses(table, column, time_s, counts), Entries.at(time_s[ticked], np.nan)])

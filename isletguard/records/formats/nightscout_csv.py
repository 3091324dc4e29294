"""Reads the entries that a Nightscout site gives as entries.csv or entries.txt, which have no header."""

import re
from dataclasses import replace

from isletguard.records import cells, unread
from isletguard.records.formats.nightscout import sensor_mg_dl
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Recording
from isletguard.records.tables import Header, headers

_NAMES = ("dateString", "date", "sgv", "direction", "device")
_DIRECTION = "flat|(single|double|triple|fortyfive)(up|down)|no(ne|t.?computable)|rate.?out.?of.?range|null"
_ROW = re.compile(rf".{{0,80}}\t1\d{{12}}(\.\d+)?\t(\d{{1,3}}(\.\d+)?|null)?\t({_DIRECTION}|\d)?\t[^\t]*\t*")


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the line names Nightscout's fields, or is a file's first and holds them."""
    if "sgv" in header.keys:
        return "date" in header.keys and not {"datestring", "direction"}.isdisjoint(header.keys)
    if not _ROW.fullmatch("\t".join(header.names).lower()):
        return False
    return not any(each.line < header.line and each.filled > 2 for each in headers(header.path))


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read the sensor's readings. The meter's entries have no value, unless a header names `mbg`."""
    if "sgv" not in header.keys:
        header = replace(header, line=header.line - 1, names=_NAMES)
    indices = {"time": header.find("^date$"), "sgv": header.find("^sgv$"), "mbg": header.find("^mbg$")}
    unread.name_columns(header, indices.values(), counts)
    table, times = cells.timed(header.read(indices), options, counts)
    sgv = cells.numbers(table, "sgv", counts)[0]
    counts.skip(SkipReason.OTHER_KIND, ~table.matches("sgv", r"\d") & ~table.matches("mbg", r"\d"))
    return Recording(
        times.zoned,
        "mg/dL",
        glucose_mg_dl=cells.readings(times.seconds, sensor_mg_dl(sgv, counts)),
        meter_mg_dl=cells.finger_sticks(table, "mbg", times.seconds, "mg/dL", counts),
    )

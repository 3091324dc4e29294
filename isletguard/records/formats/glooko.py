"""Recognises the tables of a Glooko export. Their headers are translated, but columns keep their places."""

import re
from dataclasses import replace

from isletguard.records import unread
from isletguard.records.formats import glooko_tables
from isletguard.records.formats.glooko_tables import GRAMS
from isletguard.records.import_report import ImportCounts
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Recording
from isletguard.records.tables import Header, headers
from isletguard.records.times import DateOrder

_GLUCOSE, _UNITS = "(mg_?dl|mmol_?l|мг_дл|ммоль_л)$", r"_([^\W\d_]{1,3}|units?)$"
# For each kind of table, as its file is named: its number of columns, and what some of their keys hold.
_SHAPES: dict[str, tuple[int, dict[int, str]]] = {
    "cgm": (3, {1: _GLUCOSE}),
    "bg": (4, {1: _GLUCOSE}),
    "bolus": (9, {2: _GLUCOSE, 5: _UNITS, 6: _UNITS, 7: _UNITS}),
    "basal": (7, {2: "min", 5: _UNITS}),
    "insulin": (5, {1: _UNITS, 2: _UNITS, 3: _UNITS}),
    "carbs": (2, {1: GRAMS}),
    "food": (8, {1: f"^(?!.*{_GLUCOSE})", 2: GRAMS, 7: ""}),
    "manual_insulin": (4, {3: "ins[uü]li"}),
}
_WITHOUT_AMOUNTS = ("alarms", "exercise", "notes")
_NOT_READ = {
    "insulin": "Glooko's daily totals of insulin",
    "medication": "Glooko's table of medication, which can list insulin",
    "": "a Glooko table of an unknown layout",
}
_FILE_NAME = re.compile(
    rf"(manual_insulin|{'|'.join([*_SHAPES, *_WITHOUT_AMOUNTS])}|medication)_data(_\d+)?\b"
)
# Name:...,Date Range:... - ..., in any language.
_TITLE = re.compile(r"[^:：]+[:：].*[:：]\s*(\d[\d./ -]{5,11}[-–~] ?\d[\d./ -]{5,})")
_OWN_HEADER = re.compile(r"(timestamp|zeitstempel),(cgm_glu[ck]ose_?(value|wert)|insulin_typ).*")
_WITHIN_LINES = 10


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header is Glooko's: by the title above it, its file's name, or its own words."""
    if not _may_be_header(header):
        return False
    if _date_range(header):
        below = (each for each in headers(header.path) if each.line > header.line and _may_be_header(each))
        return not any(each.filled >= header.filled and _kind(each) for each in below)
    has_serial = re.search("s[eé]ri|sarja", header.keys[header.filled - 1])
    fits_name = _named_kind(header) and (has_serial or header.keys[0] in ("timestamp", "zeitstempel"))
    return bool(_kind(header) and (fits_name or _OWN_HEADER.fullmatch(",".join(header.keys))))


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read one table, or name it if it holds amounts that are not read."""
    kind = _kind(header)
    if kind not in glooko_tables.READERS:
        if kind not in _WITHOUT_AMOUNTS and len(header.read({"time": 0})):
            counts.not_read.add(_NOT_READ[kind])
        return Recording(zoned=False)
    unread.name_columns(header, range(2 if kind in ("cgm", "bg") else _SHAPES[kind][0]), counts)
    order = options.dates or _date_order(_date_range(header))
    return glooko_tables.read(kind, header, replace(options, dates=order), counts)


def _may_be_header(header: Header) -> bool:
    return (
        header.line <= _WITHIN_LINES
        and header.filled > 1
        and bool(re.fullmatch(r"[^\d:：]+", header.names[0]))
    )


def _date_range(header: Header) -> str:
    """Return the dates in the title above a header, or an empty string if there is no such title."""
    above = (
        each.separator.join(each.names)[:300] for each in headers(header.path) if each.line < header.line
    )
    return next((found[1] for found in map(_TITLE.match, above) if found), "")


def _date_order(date_range: str) -> DateOrder | None:
    """Return the order of day and month, if the title shows it. A table of a few rows often does not."""
    dates = re.findall(r"(?<![\d./])(\d\d?)([./])(\d\d?)[./]\d{4}", date_range)
    if any(int(first) > 12 or mark == "." for first, mark, _ in dates):
        return "dmy"
    return "mdy" if any(int(second) > 12 for *_, second in dates) else None


def _named_kind(header: Header) -> str:
    found = _FILE_NAME.search(header.path.name.lower())
    return found[1] if found else ""


def _kind(header: Header) -> str:
    """Return the kind of a table, or an empty string. Its file's name says, if the columns agree."""
    named, keys = _named_kind(header), header.keys[: header.filled]
    fitting = [
        kind
        for kind, (_, patterns) in _SHAPES.items()
        if all(index < len(keys) and re.search(pattern, keys[index]) for index, pattern in patterns.items())
    ]
    if not named:
        # People remove the serial number, which comes last. Then only its third column tells a meter's table.
        if fitting[:2] == ["cgm", "bg"] and "manu" in "".join(keys[2:3]):
            return "bg"
        return next((kind for kind in fitting if _SHAPES[kind][0] - len(keys) in (0, 1)), "")
    if named in fitting or named not in _SHAPES:
        return named
    # In another language the words are unknown, and the title and the number of columns must do.
    is_whole = named not in ("cgm", "bg") and len(keys) == _SHAPES[named][0] and keys[0] != "timestamp"
    return named if is_whole and _date_range(header) else ""

"""Reads the exports of LibreView and of the FreeStyle Libre desktop program.

Their headers are in the account's language and their order is fixed, so English columns are found by name
and all others by position.
"""

import re
from difflib import SequenceMatcher
from unicodedata import normalize

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats
from isletguard.records import cells, unread
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording, UnknownAmounts
from isletguard.records.tables import Header, InputTable

# A "non-numeric" column ticks a dose or a meal without saying how much. The bolus calculator of a reader
# adds the three parts of a rapid-acting dose.
_ENGLISH = {
    "time": "timestamp$|^time$",
    "kind": "^record_type$",
    "glucose": "^historic_glucose",
    "scan": "^scan_glucose",
    "some_insulin": "^non_numeric_rapid",
    "bolus_u": "^rapid_acting",
    "some_food": "^non_numeric_food",
    "carbs_g": "^carbohydrates_(grams|g)$",
    "servings": "^carbohydrates_(?!grams$|g$)",
    "some_long_acting": "^non_numeric_long",
    "long_acting_u": "^long_acting",
    "meter": "^strip_glucose",
    "meal_part": "^meal_insulin",
    "correction_part": "^correction_insulin",
    "changed_part": "^user_change_insulin",
}
_PARTS = ("meal_part", "correction_part", "changed_part")
# The columns from the time on. Older exports have only one for carbohydrate.
_ORDER = (
    *("time", "kind", "glucose", "scan", "some_insulin", "bolus_u", "some_food", "carbs_g", "servings"),
    *("some_long_acting", "long_acting_u", "notes", "meter", "ketones", *_PARTS),
)
_DESKTOP_TIME, _LIBREVIEW_TIME = 1, 2
_SERIAL_NUMBER = "s[eé]r[iy]|sarja|серий"
_GRAMS = "gram|_g$|грам|グラム|克|그램"
_MIN_SHARED_LETTERS = 5
# The record type on whose rows each of these columns is filled.
_RECORD_TYPES = {"glucose": 0, "bolus_u": 4, "long_acting_u": 4, "carbs_g": 5}


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header has a Libre's columns for time and glucose, in any language."""
    is_tandems = header.find("^event_?date_?time$") is not None
    return not is_tandems and {"time", "glucose"} <= _column_indices(header).keys()


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read historic readings, scans, finger-sticks, insulin and carbohydrate."""
    indices = _column_indices(header)
    table, times = cells.timed(header.read(indices), options, counts)
    filled = {name: table.cells[name] != "" for name in indices if name not in ("time", "kind")}
    if not _is_english(header):
        _check_positions(table, filled)
        if "bolus_u" not in indices:
            unread.name_columns_after(header, max(indices.values()), counts)
    last = indices.get("meter", indices["glucose"])
    ketones = [index for index, key in enumerate(header.keys) if index > last and "mmol" in key]
    unread.name_columns(header, [*indices.values(), *ketones], counts)
    counts.skip(SkipReason.OTHER_KIND, ~np.any(list(filled.values()), axis=0))
    time_s, named = times.seconds, cells.header_unit(header, indices["glucose"])
    mg_dl, unit = cells.glucose(table, "glucose", named, options, counts)
    scans_mg_dl, scan_unit = cells.glucose(table, "scan", named, options, counts)
    boluses, meals, injections = (
        _without_amount(table, column, signs, time_s, counts)
        for column, signs in (
            ("bolus_u", ("some_insulin", *_PARTS)),
            ("carbs_g", ("some_food", "servings")),
            ("long_acting_u", ("some_long_acting",)),
        )
    )
    if _marked(table, "servings").any():
        counts.not_read.add(f"column {indices['servings'] + 1} (carbohydrate that is not in grams)")
    return Recording(
        times.zoned,
        unit or scan_unit,
        glucose_mg_dl=cells.readings(time_s, mg_dl),
        scans_mg_dl=cells.readings(time_s, scans_mg_dl),
        meter_mg_dl=cells.finger_sticks(table, "meter", time_s, unit or scan_unit or named, counts),
        bolus_u=Entries.joined([cells.doses(table, "bolus_u", time_s, counts), boluses]),
        carbs_g=Entries.joined([cells.doses(table, "carbs_g", time_s, counts), meals]),
        long_acting_u=Entries.joined([cells.doses(table, "long_acting_u", time_s, counts), injections]),
        unknown=(
            UnknownAmounts("bolus_u", "a dose was logged without its units", boluses),
            UnknownAmounts("carbs_g", "a meal was logged without its grams", meals),
        ),
    )


def _is_english(header: Header) -> bool:
    return "record_type" in header.keys


def _column_indices(header: Header) -> dict[str, int]:
    """Return the index of each column that the header has, or nothing if it is not a Libre's."""
    if _is_english(header):
        found = {name: header.find(pattern) for name, pattern in _ENGLISH.items()}
        return {name: index for name, index in found.items() if index is not None}
    keys = header.keys
    with_unit = [index for index, key in enumerate(keys) if re.search(cells.UNIT_PATTERN, key)]
    time = with_unit[0] - _ORDER.index("glucose") if with_unit else -1
    by_serial_number = time == _LIBREVIEW_TIME and re.search(_SERIAL_NUMBER, keys[1])
    if time not in (_DESKTOP_TIME, _LIBREVIEW_TIME) or not (
        by_serial_number or _has_insulin_pair(keys, with_unit)
    ):
        return {}
    order = list(_ORDER)
    if with_unit[1:2] != [with_unit[0] + 1]:
        del order[order.index("scan") :]
    elif "(" in normalize("NFKC", "".join(header.names[with_unit[0] + 2 :][:1])):  # a tick names no unit
        del order[order.index("some_insulin") :]
    meter = with_unit[2] - time if len(with_unit) > 2 else None
    one_for_carbs = meter == _ORDER.index("meter") - 1 or (meter is None and time == _DESKTOP_TIME)
    if one_for_carbs and "carbs_g" in order:
        carbs = time + order.index("carbs_g")
        order.remove("servings" if re.search(_GRAMS, "".join(keys[carbs : carbs + 1])) else "carbs_g")
    # Without its calculator, the desktop program calls each of the parts N/A.
    return {
        name: index
        for index, name in enumerate(order, time)
        if index < len(keys) and name in _ENGLISH and (name not in _PARTS or keys.count(keys[index]) == 1)
    }


def _has_insulin_pair(keys: tuple[str, ...], with_unit: list[int]) -> bool:
    """Return whether two columns of glucose are followed by two that name the same insulin."""
    first = with_unit[0]
    if with_unit[1:2] != [first + 1] or first + 2 in with_unit or len(keys) < first + 6:
        return False
    return (
        SequenceMatcher(None, keys[first + 2], keys[first + 3]).find_longest_match().size
        >= _MIN_SHARED_LETTERS
    )


def _check_positions(table: InputTable, filled: dict[str, Flags]) -> None:
    """Refuse a table whose record types show that its columns have been moved or removed."""
    for column, record_type in _RECORD_TYPES.items():
        if column in filled and filled[column].any():
            kinds = table.rows(filled[column]).numbers_and_text("kind")[0]
            if not (kinds == record_type).any():
                raise InputError(
                    f"{table.path} looks like a Libre's export, but its columns have been moved; "
                    "name them, like `columns=['time=Date', 'glucose=Sensor']`"
                )


def _marked(table: InputTable, column: str) -> Flags:
    """Return which cells hold anything but a zero."""
    if column not in table or not (table.cells[column] != "").any():
        return np.zeros(len(table), bool)
    return table.matches(column, "[^0.,]")


def _without_amount(
    table: InputTable, column: str, signs: tuple[str, ...], time_s: Floats, counts: ImportCounts
) -> Entries:
    """Return a NaN entry for each row that has a sign of a dose or a meal, but nothing in its column."""
    lacking = np.any([_marked(table, sign) for sign in signs], axis=0)
    lacking[lacking] = ~table.rows(lacking).matches(column, ".")
    counts.skip(SkipReason.NO_AMOUNT, lacking)
    return Entries.at(time_s[lacking], np.nan)

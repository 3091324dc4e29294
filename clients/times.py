"""Reads a column of times in any one spelling, and refuses to guess between day and month."""

import warnings

import pandas as pd

from clients.tables import Table

_OFFSET = r"\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"
_NUMERIC_DATE = r"^(\d{1,2})[-./](\d{1,2})[-./](\d{4}|\d\d)\b,?"
_MONTH = "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
_ADVICE = "write times as ISO 8601, like 2026-03-31T14:05"


def read_times(table: Table, column: str) -> pd.DatetimeIndex:
    """In UTC if the cells name their offsets, and as written otherwise."""
    text = table.cells[column].str.upper()
    zoned = text.str.contains(_OFFSET)
    if zoned.any() and not zoned.all():
        raise table.error(column, zoned != zoned.iloc[0], "and the first time do not both have a UTC offset")
    with warnings.catch_warnings(action="ignore"):
        readings = [pd.DatetimeIndex(times) for times in _readings(text, bool(zoned.any()))]
    whole = [times for times in readings if not times.hasnans]
    if not whole:
        nearest = min(readings, key=lambda times: len(times) - len(times.dropna()))
        raise table.error(column, nearest.isna(), f"is not a time like the others; {_ADVICE}")
    # Read the wrong way round, consecutive days lie a month apart.
    unbroken = [times for times in whole if not (times.sort_values().diff().days > 7).any()]
    first, *others = unbroken or whole
    if others and not first.equals(others[0]):
        raise table.error(column, first != others[0], f"may have the day or the month first; {_ADVICE}")
    return first


def _readings(text: pd.Series, utc: bool) -> list[pd.Series]:
    """The times under each order of day and month that the spelling allows."""
    if not text.str.contains(_NUMERIC_DATE).iloc[0]:
        return [_parse(text, utc)]

    def in_order(day: int, month: int) -> pd.Series:
        return text.str.replace(
            _NUMERIC_DATE,
            lambda date: f"{('20' + date[3])[-4:]}-{date[month]:0>2}-{date[day]:0>2}",
            regex=True,
        )

    return [_parse(in_order(1, 2), utc), _parse(in_order(2, 1), utc)]


def _parse(text: pd.Series, utc: bool) -> pd.Series:
    year_first = text.str.match(r"\d{4}[-./]\d")
    if year_first.iloc[0]:
        times = pd.to_datetime(text.where(year_first), format="ISO8601", errors="coerce", utc=utc)
        twelve_hours = text.where(year_first & text.str.contains(r"\d ?[AP]M"))
        if twelve_hours.isna().all():
            return times
        clock = "%I:%M:%S%p" if text.iloc[0].count(":") == 2 else "%I:%M%p"
        plain = twelve_hours.str.replace(r"[./]", "-", regex=True).str.replace(r" (?=[AP]M)", "", regex=True)
        return times.fillna(pd.to_datetime(plain, format=f"%Y-%m-%d {clock}", errors="coerce", utc=utc))
    named_month = text.where(text.str.contains(_MONTH) & text.str.contains(r"\b\d{4}\b"))
    return pd.to_datetime(named_month, format="mixed", errors="coerce", utc=utc)

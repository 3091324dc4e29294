"""Reads a column of times in any usual spelling, and refuses to guess between day and month."""

import re
from dataclasses import dataclass
from datetime import date, tzinfo
from functools import cache
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats
from isletguard.records.tables import InputTable, Texts

DateOrder = Literal["dmy", "mdy", "ymd"]

HOUR_S = 3600
DAY_S = 24 * HOUR_S
_ADVICE = "write times as ISO 8601, like 2026-03-31T14:05"
_APART_S = 366 * DAY_S
_STRAY_ROWS, _STRAY_SHARE = 3, 0.01
_UNREAD_SHARE = 0.05  # more than this is a spelling that we do not know, not a few broken rows
_EPOCH = date(1970, 1, 1)
_SPREADSHEET_EPOCH_DAYS = (date(1899, 12, 30) - _EPOCH).days
_ZONES_WITHIN_S = 250 * 365 * DAY_S  # of 1970; pandas knows no offsets much further out
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# SAS joins the time to the date with a colon, as in 15APR25:08:00:00 and 15APR2025:08:00:00.
_SAS_COLON = r":(?:(?<=\d[A-Za-z]{3}\d\d:)|(?<=\d[A-Za-z]{3}\d{4}:))"
_CLOCK_START = re.compile(rf"(?:[ Tt_,]+|{_SAS_COLON})(?=\d\d?[:.h]\d\d(?!\d|\.\d{{4}}))")
_CLOCK = re.compile(
    r"(\d\d?)[:.h](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?\s?m\.?)?\s*"
    r"(z|utc|gmt)?(?:([-+])(\d\d?):?(\d\d)?)?"
)


@dataclass(frozen=True)
class Times:
    """Seconds since 1970, NaN where there is no time: in UTC if `zoned`, and as written otherwise."""

    seconds: Floats
    zoned: bool


def read_times(table: InputTable, column: str, order: DateOrder | None = None, utc: bool = False) -> Times:
    """Parse a column of times.

    `order` settles dates like 03/04/26. With `utc`, a time that names no offset is in UTC.
    """
    cells = table.cells[column]
    seconds, zoned = _iso(cells)
    rest = np.isnan(seconds)
    rest[rest] = cells[rest] != ""
    if rest.any():
        seconds[rest], zoned[rest] = _spelled(table.rows(rest), column, order)
    read = ~np.isnan(seconds)
    unread = rest & ~read
    if unread.sum() > max(1, _UNREAD_SHARE * len(cells)) or not (read.any() or utc):
        raise table.error(column, unread, f"is not a time; {_ADVICE}")
    if not utc and read.sum() > 1 and ":" not in cells[read][0] and not (seconds[read] % DAY_S).any():
        raise table.error(
            column, read, "has no time of day; if another column has it, give `columns=['date=HEADER']`"
        )
    if not utc and zoned[read].any() and not zoned[read].all():
        wrong = read & (zoned != zoned[read][0])
        raise table.error(column, wrong, "and the first time do not both have a UTC offset")
    return Times(seconds, utc or bool(zoned[read].any()))


def without_strays(time_s: Floats) -> Floats:
    """Return sorted times without the few that lie more than a year from the rest."""
    groups = np.split(time_s, np.flatnonzero(np.diff(time_s) > _APART_S) + 1)
    min_rows = min(max(map(len, groups)), max(_STRAY_ROWS, _STRAY_SHARE * time_s.size) + 1)
    return np.concatenate([group for group in groups if len(group) >= min_rows])


@cache
def time_zone(name: str) -> ZoneInfo:
    """Return the time zone of this name, whatever its letter case: Loop writes ETC/GMT-10."""
    for known in available_timezones():
        if known.lower() == name.strip().lower():
            return ZoneInfo(known)
    raise InputError(f"{name[:40]!r} is not a time zone; give `zone=` a name like Europe/Berlin")


def to_utc(local_s: Floats, zone: ZoneInfo) -> Floats:
    """Convert local times to UTC.

    A time in an hour that the clock repeats is taken as the later one, so that nothing comes early.
    """
    placed = to_index(local_s.clip(-_ZONES_WITHIN_S, _ZONES_WITHIN_S), zoned=False).tz_localize(
        zone, ambiguous=np.zeros(len(local_s), bool), nonexistent=pd.Timedelta(hours=1)
    )
    return _seconds(placed.tz_convert(None))


def in_skipped_hour(local_s: Floats, zone: ZoneInfo) -> Flags:
    """Return which local times do not exist, because summer time began."""
    return to_local(to_utc(local_s, zone), zone) - local_s.clip(-_ZONES_WITHIN_S, _ZONES_WITHIN_S) > 1


def to_local(utc_s: Floats, zone: tzinfo) -> Floats:
    """Convert UTC to local times."""
    return _seconds(to_index(utc_s, zoned=True).tz_convert(zone).tz_localize(None))


def to_index(seconds: Floats, zoned: bool) -> pd.DatetimeIndex:
    """Convert seconds since 1970 to pandas times, in UTC if `zoned`."""
    return pd.DatetimeIndex(np.round(seconds * 1000).astype("datetime64[ms]"), tz="UTC" if zoned else None)


def to_text(seconds: Floats, zoned: bool) -> Texts:
    """Format times as ISO 8601 to the second, and NaN as an empty string."""
    day_codes, days = pd.factorize(seconds // DAY_S)
    clock_codes, clocks = pd.factorize(np.floor(seconds % DAY_S))
    dates = [*np.datetime_as_string(days.astype("datetime64[D]")).tolist(), ""]
    stamps = np.datetime_as_string(clocks.astype("datetime64[s]")).tolist()
    offset = "+00:00" if zoned else ""
    times = [*(stamp[len("1970-01-01") :] + offset for stamp in stamps), ""]
    return np.array(dates, object)[day_codes] + np.array(times, object)[clock_codes]


def _seconds(times: pd.DatetimeIndex) -> Floats:
    return (times.to_numpy().astype("datetime64[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "s")


def _iso(cells: Texts) -> tuple[Floats, Flags]:
    """Parse ISO 8601 quickly, and return the seconds and which cells name an offset.

    Cells are screened first, since pandas alone would also take `now`, or a bare year.
    """
    try:
        narrow = cells.astype("S32")
    except UnicodeEncodeError:
        narrow = np.array([cell.encode() for cell in cells], "S32")
    letters = narrow.view(np.uint8).reshape(-1, 32)
    dated = (np.isin(letters[:, 4], list(b"-/")) | (letters[:, 8] == ord("T"))) & (letters[:, 14] != 0)
    times = pd.to_datetime(cells[dated], format="ISO8601", errors="coerce", utc=True, cache=False)
    seconds, clocks = np.full(len(cells), np.nan), letters[:, 11:]
    seconds[dated] = _seconds(times.tz_convert(None))
    return seconds, ((clocks == ord("Z")) | (clocks == ord("+")) | (clocks == ord("-"))).any(axis=1)


def _spelled(table: InputTable, column: str, order: DateOrder | None) -> tuple[Floats, Flags]:
    """Parse times in any other spelling.

    Dates and clock times repeat, so each distinct one is parsed once.
    """
    cells = table.cells[column]
    days: dict[str, int] = {}
    clocks: dict[str, int] = {}
    day_codes, clock_codes = [], []
    for cell in cells.tolist():
        parts = _CLOCK_START.split(cell, 1)
        day_codes.append(days.setdefault(parts[0], len(days)))
        clock_codes.append(clocks.setdefault(parts[1] if len(parts) > 1 else "", len(clocks)))
    clock_s, offset_s = np.array([_clock(clock) for clock in clocks])[clock_codes].T
    if list(clocks) == [""] and (counted := _counted(table, column)):
        return counted
    readings = {
        each: np.array([_day(day, each) for day in days])[day_codes] * DAY_S + clock_s
        for each in ("dmy", "mdy", "ymd")
    }
    return _choose(table, column, readings, order) - np.nan_to_num(offset_s), ~np.isnan(offset_s)


def _counted(table: InputTable, column: str) -> tuple[Floats, Flags] | None:
    """Parse Unix time in seconds or milliseconds, or a spreadsheet's count of days."""
    counts = table.numbers_and_text(column)[0]
    if np.isnan(counts).all():
        return None
    days = (counts > 1e4) & (counts < 2e5)
    seconds = np.select(
        [days, (counts > 1e8) & (counts < 1e10), (counts > 1e11) & (counts < 1e13)],
        [np.round((counts + _SPREADSHEET_EPOCH_DAYS) * DAY_S), counts, counts / 1000],
        np.nan,
    )
    return seconds, ~days


def _choose(table: InputTable, column: str, readings: dict[str, Floats], order: DateOrder | None) -> Floats:
    """Return the times under the order of day and month in which every date exists.

    If they exist both ways, the rows run on through midnight under only one.
    """
    dated = ~np.isnan(readings["dmy"]) | ~np.isnan(readings["mdy"])
    possible = [each for each, seconds in readings.items() if not np.isnan(seconds[dated]).any()]
    if order in possible:
        return readings[str(order)]
    if np.array_equal(readings["dmy"], readings["mdy"], equal_nan=True) and "ymd" not in possible:
        return readings["dmy"]
    midnights = {each: _midnights(seconds) for each, seconds in readings.items()}
    best = [each for each in possible if midnights[each] == max(midnights.values())]
    first, *others = [each for each in best if each != "ymd"] or best or ["dmy", "mdy"]
    if others and not np.array_equal(readings[first], readings[others[0]], equal_nan=True):
        fix = (
            "give `dates=dmy` or `dates=mdy`, or write it as ISO 8601"
            if best
            else "other rows have it the other way round"
        )
        differs = dated & (readings[first] != readings[others[0]])
        raise table.error(column, differs, f"may have the day or the month first; {fix}")
    return readings[first]


def _midnights(seconds: Floats) -> int:
    ordered = np.sort(seconds[~np.isnan(seconds)])
    return int(np.count_nonzero((np.diff(ordered // DAY_S) == 1) & (np.diff(ordered) < 12 * HOUR_S)))


def _day(text: str, order: str) -> float:
    """Parse a date into days since 1970.

    The order matters only where neither a month's name nor a long year gives it away.
    """
    numbers = re.findall(r"\d+", text)
    named = [word[:3] for word in re.findall(r"[a-z]{3,}", text.lower()) if word[:3] in _MONTHS]
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if named and len(numbers) == 2:
        numbers.insert(1, str(_MONTHS.index(named[0]) + 1))
        order = "dmy"
    if len(numbers) != 3:
        return np.nan
    parts = dict(zip("ymd" if len(numbers[0]) == 4 else order, numbers, strict=True))
    if len(parts["y"]) not in (2, 4) or len(parts["m"]) > 2 or len(parts["d"]) > 2:
        return np.nan
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 2000 if year < 50 else 1900
    try:
        return (date(year, int(parts["m"]), int(parts["d"])) - _EPOCH).days
    except ValueError:
        return np.nan


def _clock(text: str) -> tuple[float, float]:
    """Parse a time of day into seconds since midnight, and the offset from UTC if one is named.

    A bare date is its midnight.
    """
    found = _CLOCK.fullmatch(text.strip().lower() or "0:00")
    if not found:
        return np.nan, np.nan
    hour, minute, second = int(found[1]), int(found[2]), float((found[3] or "0").replace(",", "."))
    if hour > (12 if found[4] else 24) or minute > 59 or second >= 61:
        return np.nan, np.nan
    if found[4]:
        hour = hour % 12 + (12 if found[4] == "p" else 0)
    offset_s = 0 if found[5] else np.nan
    if found[6]:
        offset_s = int(found[6] + "1") * (int(found[7]) * HOUR_S + int(found[8] or 0) * 60)
    return hour * HOUR_S + minute * 60 + second, offset_s

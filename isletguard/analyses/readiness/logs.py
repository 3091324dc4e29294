"""Reads a user's log of misclassifications, or of a monitor's judgements."""

import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from isletguard.analyses.readiness.histories import FailureCounts, FailureHistory, FailureTimes
from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats
from isletguard.records.table_files import in_one_table
from isletguard.records.tables import HUGE, Header, InputTable, column_key, headers, lone_headers, read_table
from isletguard.records.times import HOUR_S, DateOrder, read_times

FEWEST_TIMES = 3
MAX_INTERVALS = 100_000
_MAX_COUNT = 1e9
_LARGEST_TIME, _SHORTEST_SHARE = HUGE / 10, 1e-12
_SHORTEST_TIME = 1e-12
_FAR_FROM_ZERO = 5  # times the log's own span
_TIME = r"^time(stamp)?(_in)?(_(ms|s|secs?|seconds|min|minutes|h|hours|d|days))?$"
_COUNT = r"^(counts?|misclassifications|failures|errors)$"
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class FailureLog:
    """Holds a log's history and units, and remarks on how it was read."""

    history: FailureHistory
    time_unit: str
    per_event: bool  # whether rates are shares of the events tested
    remarks: list[str]


@dataclass(frozen=True)
class LogOptions:
    """Holds what a user can say of a log. `start` and `end` are spelled like its times."""

    column: str | None = None
    start: str | None = None
    end: str | None = None
    dates: DateOrder | None = None


def read_log(path: Path, options: LogOptions) -> FailureLog:
    """Read a log that has a time for each misclassification, or a time and a count for each interval."""
    header, index = in_one_table(path, lambda file: _header(file, options.column))
    counts = {"count": header.find(_COUNT), "tested": header.find("^tested$")}
    table = header.read({"time": index, **counts, "other": header.other_than(index)})
    if "tested" in table and "count" not in table:
        raise InputError(f"{path} has a column tested, but no column count")
    dated = np.isnan(table.numbers_and_text("time")[0]).mean() > 0.5
    times = _times(table, dated, options.dates)
    start, end = (
        None if text is None else _option(name, text, dated, options.dates)
        for name, text in (("start", options.start), ("end", options.end))
    )
    first, last, remarks = float(times.min()), float(times.max()), []
    if start is None and not dated:
        if first > _FAR_FROM_ZERO * (last - first) > 0:
            raise table.error("time", times == first, "is far from 0; say with `start=` when watching began")
        start = 0.0
    if start is not None and first < start:
        raise table.error("time", times < start, "is before the start, which is 0 unless you give `start=`")
    if end is not None and end < last:
        raise table.error("time", times > end, "is after `end=`")
    history: FailureHistory
    if "count" in table:
        if end is not None:
            raise InputError(
                "counts end with their last interval; drop `end=`, or add a row with a count of 0"
            )
        history = _counted(table, times, start)
        if start is None:
            remarks.append(
                "The first interval is taken to be as long as the second; `start=` says otherwise."
            )
    else:
        history = _timed(path, np.sort(times), start, last if end is None else end)
        if start is None:
            remarks.append("The first row starts the clock and is not counted; `start=` says otherwise.")
        if (np.diff(times) < 0).any() and (np.diff(times) > 0).any():
            remarks.append(
                "The rows were sorted. They must be times since the start, not times between errors."
            )
    return FailureLog(history, "hour" if dated else "time unit", "tested" in table, remarks)


def read_judgements(path: Path, fewest: int) -> tuple[Flags, Flags]:
    """Read which events of the good device and of the bad one were judged compliant.

    One column may be longer than the other, but each needs `fewest` events.
    """
    table, histories = read_table(path, ("good", "bad")), []
    for column in ("good", "bad"):
        values, unread = table.numbers_and_text(column)
        values[unread] = [_WORDS.get(word, -1) for word in table.words(column)[unread]]
        known = ~np.isnan(values)
        if (wrong := known & (values != 0) & (values != 1)).any():
            raise table.error(column, wrong, "is neither 1 (judged compliant) nor 0")
        if known.sum() < fewest:
            raise InputError(
                f"{path} has {known.sum():,} events in column {column}; this `window=` needs {fewest:,}"
            )
        histories.append(values[known] == 1)
    return histories[0], histories[1]


def _header(path: Path, column: str | None) -> tuple[Header, int]:
    pattern = _TIME if column is None else f"^{re.escape(column_key(column))}$"
    for header in chain(headers(path), lone_headers(path)):
        if (index := header.find(pattern)) is not None:
            return header, index
    raise InputError(f"{path} has no column {column or 'time'}; name the column of times with `column=`")


def _times(table: InputTable, dated: bool, order: DateOrder | None) -> Floats:
    times: Floats
    if dated:
        # Whole days are good enough here, and `read_times` takes them only as UTC.
        whole_days = not table.matches("time", ":").any()
        times = read_times(table, "time", order, utc=whole_days).seconds / HOUR_S
    else:
        times = table.numbers("time", -_LARGEST_TIME, _LARGEST_TIME)
    if np.isnan(times).any():
        raise table.error("time", np.isnan(times), "is not a time")
    return times


def _option(name: str, text: str, dated: bool, order: DateOrder | None) -> float:
    try:
        return float(
            _times(InputTable(Path(), {"time": np.array([text], object)}, np.ones(1, int)), dated, order)[0]
        )
    except InputError as error:
        spelling = "a time like 2026-03-31T14:05" if dated else "a number"
        raise InputError(f"`{name}=` {text[:40]!r} must be {spelling}, as the log's times are") from error


def _timed(path: Path, times: Floats, start: float | None, end: float) -> FailureTimes:
    if len(times) < FEWEST_TIMES:
        raise InputError(f"{path} has {len(times)} of the {FEWEST_TIMES} misclassifications that a fit needs")
    if start is None:
        start, times = times[0], times[1:]
    times = times - start
    if times[-1] < _SHORTEST_TIME or times[0] == end - start:
        raise InputError(f"all misclassifications in {path} have the same time")
    # A time of 0 is a rounded one. Taken at its word, it would make the likelihood unbounded.
    return FailureTimes(np.maximum(times, times[times > 0][0] / 2), end - start)


def _counted(table: InputTable, ends: Floats, start: float | None) -> FailureCounts:
    if not 2 <= len(table) <= MAX_INTERVALS:
        raise InputError(f"a fit takes 2 to {MAX_INTERVALS:,} intervals, and {table.path} has {len(table):,}")
    counts = _whole_numbers(table, "count", 0)
    order = np.argsort(ends, kind="stable")
    if start is None:
        start = 2 * ends[order[0]] - ends[order[1]]
    edges = np.append(0, ends[order] - start)
    lengths = np.diff(edges)[np.argsort(order)]
    if (empty := lengths <= max(_SHORTEST_TIME, _SHORTEST_SHARE * edges[-1])).any():
        raise table.error(
            "time", empty, "ends an interval of no length; each time is the end of its interval"
        )
    if "tested" not in table:
        return FailureCounts(edges, counts[order], lengths[order])
    tested = _whole_numbers(table, "tested", 1)
    if (counts > tested).any():
        raise table.error("count", counts > tested, "is more than the events tested")
    return FailureCounts(edges, counts[order], tested[order])


def _whole_numbers(table: InputTable, column: str, least: int) -> Floats:
    values = table.numbers(column, least, _MAX_COUNT)
    if (broken := values != values.round()).any():
        raise table.error(column, broken, "is not a whole number")
    return values

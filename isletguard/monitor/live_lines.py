"""Turns JSON lines with a trace's columns into steps, by the rules with which a trace file is read."""

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, Integers
from isletguard.monitor.live import FeedUpdate, live_steps
from isletguard.monitor.live_state import LinePosition, TraceLine
from isletguard.records import ReadOptions, cells
from isletguard.records.finger_sticks import MAX_WAIT_STEPS
from isletguard.records.formats import trace
from isletguard.records.import_report import ImportCounts
from isletguard.records.options import GlucoseUnit
from isletguard.records.recording import HIGH, LOW
from isletguard.records.tables import InputTable, column_key
from isletguard.records.times import DAY_S, read_times, time_zone, to_text, to_utc
from isletguard.records.traces import (
    LATE,
    METER,
    METER_MMOL,
    NUMBER_LIMITS,
    OUT_OF_RANGE,
    STEP_S,
    as_known,
    read_sides,
)

MAX_LINE_BYTES = 2**16
MAX_LINES_IN_A_STEP = 300
_MAX_LATE_MIN = STEPS_PER_DAY * STEP_MIN
_MAX_NAMED_KEYS = 20
_YEARS_S = (0, 200 * 365 * DAY_S)
_GLUCOSE, _MMOL = "glucose_mg_dl", "glucose_mmol_l"
_STORED_AS = {_MMOL: _GLUCOSE, OUT_OF_RANGE: _GLUCOSE, METER_MMOL: METER}
_KEYS = ("time", _MMOL, METER_MMOL, *NUMBER_LIMITS)
_CLOCK_SLACK_S = 15 * 60
_MOMENT_S = 0.001


def read_lines(descriptor: int) -> Iterator[bytes]:
    """Yield each line as soon as it is whole. One that is too long is cut just past the limit."""
    pending = b""
    while block := os.read(descriptor, MAX_LINE_BYTES):
        *lines, pending = (line[: MAX_LINE_BYTES + 1] for line in (pending + block).split(b"\n"))
        yield from lines
    if pending:
        yield pending


class LineFeed:
    """Takes lines in the order of their times. A step is settled by its first line.

    A finger-stick alone is judged at once, but leaves its step open for the reading that may follow.
    """

    def __init__(
        self, options: ReadOptions, position: LinePosition | None, say: Callable[[str], None]
    ) -> None:
        self.position, self._options, self._say = position, options, say
        self._number = 0
        self._has_new_lines = False
        self._replay: tuple[float, float] | None = None  # the time of its last line, and when that came
        self._unknown_keys: set[str] = {"attack"}
        self._held: tuple[int, TraceLine, bool] | None = None

    @property
    def zoned(self) -> bool:
        """Return whether the times are in UTC."""
        return self.position.zoned if self.position else True

    def clock_s(self, now_s: float) -> float:
        """Return the time of the last line plus the time since it came, so that old data is not overdue."""
        if not self.position:
            return now_s
        return self.position.recent[-1].time_s + now_s - self.position.arrived_s

    def messages(self, stopped: Event) -> Iterator[bytes]:
        """Yield the lines of standard input."""
        return read_lines(sys.stdin.fileno())

    def take(self, text: bytes, now_s: float) -> Iterator[FeedUpdate]:
        """Yield the steps that this line settles. What is wrong with it is said, and raises nothing."""
        self._number += 1
        if not text.strip():
            return
        try:
            line, zoned = self._parsed(text)
        except InputError as error:
            self._say(f"Line {self._number} is left out: {error}")
            return
        if self._held and line.time_s != self._held[1].time_s:
            yield from self._released(now_s, line.time_s > self._held[1].time_s and zoned == self._held[2])
        if self.position and zoned != self.position.zoned:
            self._say(f"Line {self._number} is left out: it and the first do not both have a UTC offset")
        elif self._leaps(line, zoned, now_s):
            self._held = self._number, line, zoned
        else:
            yield from self._placed(self._number, line, zoned, now_s)

    def finish(self, now_s: float) -> Iterator[FeedUpdate]:
        """Yield what was waiting for a line that will not come."""
        if self._held:
            yield from self._released(now_s, _ahead_s(self._held[1], self._held[2], now_s) <= _CLOCK_SLACK_S)

    def _leaps(self, line: TraceLine, zoned: bool, now_s: float) -> bool:
        """Return whether a time is so far ahead that the next line must bear it out.

        Were a mistyped time judged, every true line until then would count as old.
        """
        ahead_s = _ahead_s(line, zoned, now_s)
        if not self.position:
            return ahead_s > DAY_S
        leap_s = line.time_s - max(self.clock_s(now_s), self.position.recent[-1].time_s)
        return leap_s > DAY_S or min(leap_s, ahead_s) > _CLOCK_SLACK_S

    def _released(self, now_s: float, confirmed: bool) -> Iterator[FeedUpdate]:
        assert self._held
        (number, line, zoned), self._held = self._held, None
        if confirmed:
            yield from self._placed(number, line, zoned, now_s)
        else:
            self._say(f"Line {number} is left out: {_text(line, zoned)} lies far ahead of the other lines")

    def _pass_over(self, number: int, line: TraceLine, position: LinePosition, now_s: float) -> None:
        """Name an old line, or the start of a replay if no line has been new since the restart."""
        last = _text(position.recent[-1], position.zoned)
        if self._has_new_lines:
            self._say(f"Line {number} is left out: it is not later than {last}")
            return
        if self._replay is None:
            self._say(f"Lines up to {last} have been judged before, and are passed over.")
        # A replay that catches up is no silence. A live sender whose clock was set back is one.
        elif line.time_s - self._replay[0] > 2 * (now_s - self._replay[1]):
            self.position = position.model_copy(update={"arrived_s": now_s})
        self._replay = line.time_s, now_s

    def _placed(self, number: int, line: TraceLine, zoned: bool, now_s: float) -> Iterator[FeedUpdate]:
        """Yield the line's step and those skipped before it, unless that step has been judged."""
        recent = self.position.recent if self.position else ()
        origin_s = self.position.origin_s if self.position else line.time_s
        if self.position and line.time_s <= recent[-1].time_s:
            if not _is_late_stick(line, recent):
                self._pass_over(number, line, self.position, now_s)
                return
            line = TraceLine(time_s=recent[-1].time_s + _MOMENT_S, cells={METER: line.cells[METER]})
        self._has_new_lines = True
        lines = (*recent, line)
        steps = np.floor((np.array([each.time_s for each in lines]) - origin_s) / STEP_S + 0.5).astype(int)
        if np.sum(steps == steps[-1]) > MAX_LINES_IN_A_STEP:
            self._say(f"Line {number} is left out: its step has {MAX_LINES_IN_A_STEP} lines already")
            return
        alone = np.array([each.cells.keys() == {METER} for each in lines])
        is_open = bool(alone[steps == steps[-1]].all())
        was_open = recent and alone[:-1][steps[:-1] == steps[-2]].all()
        # Amounts count in a later step if their line is not its step's first, or if they are known late.
        late_min = np.array([max(each.cells.get(name, 0) for name in LATE.values()) for each in lines])
        waits = np.maximum(
            np.ceil(late_min / STEP_MIN), [MAX_WAIT_STEPS * (METER in each.cells) for each in lines]
        )
        settled = steps[steps < steps[-1]].max(initial=steps[0]) if is_open else steps[-1]
        first = steps[steps + 1 + waits >= settled].min() - 1
        kept = tuple(each for each, step in zip(lines, steps, strict=True) if step >= first)
        position = LinePosition(origin_s=origin_s, zoned=zoned, arrived_s=now_s, recent=kept)
        if was_open and steps[-1] > steps[-2]:
            yield _update(recent, steps[:-1], position, is_open=False)
        self.position = position
        if not recent or was_open or steps[-1] > steps[-2]:
            yield _update(lines, steps, position, is_open)

    def _parsed(self, text: bytes) -> tuple[TraceLine, bool]:
        """Return the line and whether its time is in UTC. An unusable value is named and left out."""
        table = self._table(text)
        if "time" not in table:
            raise InputError("it has no time")
        try:
            times = read_times(table, "time", self._options.dates)
        except InputError as error:
            raise InputError(_problem(error)) from None
        time_s, zoned = times.seconds, times.zoned
        if not _YEARS_S[0] < time_s[0] < _YEARS_S[1]:
            raise InputError("its time is not between 1970 and 2169")
        if self._options.zone and not zoned:
            time_s, zoned = to_utc(time_s, time_zone(self._options.zone)), True
        values: dict[str, float] = {}
        # These come last: `out_of_range` overrules glucose, and a finger-stick in mg/dL one in mmol/L.
        for name in sorted(
            table.cells.keys() - {"time"}, key=lambda name: (name in (OUT_OF_RANGE, METER), name)
        ):
            try:
                value = self._value(table, name)
            except InputError as error:
                self._say(f"Line {self._number}: {_problem(error)}; that value is left out")
                continue
            if not math.isnan(value):
                values[_STORED_AS.get(name, name)] = value
        return TraceLine(time_s=time_s[0], cells=values), zoned

    def _table(self, text: bytes) -> InputTable:
        """Return the line's filled values as a table of one row."""
        if len(text) > MAX_LINE_BYTES:
            raise InputError(f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        try:
            # Python writes an empty cell of a data frame as NaN, which `json` takes.
            document = json.loads(text.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            document = None
        if not isinstance(document, dict):
            raise InputError("it is not one JSON object")
        row = {}
        for key, value in document.items():
            name = key if key in _KEYS else column_key(key)
            if name not in _KEYS:
                if name not in self._unknown_keys and len(self._unknown_keys) <= _MAX_NAMED_KEYS:
                    self._unknown_keys.add(name)
                    self._say(f"Line {self._number}: {key[:40]!r} is no column of a trace, and is not read")
            elif value is not None and value != "":
                cell = int(value) if isinstance(value, bool) and name == "refilled" else value
                row[name] = np.array([str(cell).encode(errors="replace").decode()], object)
        return InputTable(Path(), row, np.array([self._number]))

    def _value(self, table: InputTable, name: str) -> float:
        counts = ImportCounts()
        if name == OUT_OF_RANGE:
            sides, unread = read_sides(table)
            if unread[0]:
                raise table.error(name, unread, "is neither low nor high")
            return LOW if sides[0] < 0 else HIGH if sides[0] > 0 else math.nan
        unit: GlucoseUnit = "mmol/L" if name in (_MMOL, METER_MMOL) else "mg/dL"
        if name in (METER, METER_MMOL):
            stick_mg_dl = float(cells.meter(table, name, unit, counts)[0])
            if counts.left_out:
                raise table.error(
                    name, [True], f"is not a finger-stick in {unit}{_meter_advice(table, name)}"
                )
            return stick_mg_dl
        if name not in (_GLUCOSE, _MMOL):
            least, most = NUMBER_LIMITS[name]
            return float(table.numbers(name, least, _MAX_LATE_MIN if name in LATE.values() else most)[0])
        with suppress(InputError):
            mg_dl, _ = cells.glucose(table, name, unit, ReadOptions(), counts)
            if not counts.left_out:
                return float(mg_dl[0])
        raise table.error(name, [True], f"is not a reading in {unit}")


def _meter_advice(table: InputTable, name: str) -> str:
    """Return how to give an unusable finger-stick instead, or nothing if no meter could have shown it."""
    if np.isinf(cells.limit_words(table, name)[0]):
        return f"; give a meter's LO as {METER} 20, and its HI as 600"
    value = table.numbers_and_text(name)[0][0]
    least, most = NUMBER_LIMITS[METER]
    if name == METER_MMOL:
        return f"; give mg/dL as {METER}" if least <= value <= most else ""
    return f"; give mmol/L as {METER_MMOL}" if 0 < value < least else ""


def _is_late_stick(line: TraceLine, recent: tuple[TraceLine, ...]) -> bool:
    """Return whether an old line brings a finger-stick of the last five minutes that has not come before."""
    known_mg_dl = [None, *(each.cells.get(METER) for each in recent)]
    return recent[-1].time_s - line.time_s <= STEP_S and line.cells.get(METER) not in known_mg_dl


def _update(
    lines: tuple[TraceLine, ...], steps: Integers, position: LinePosition, is_open: bool
) -> FeedUpdate:
    """Lay the lines on the grid, and return the last one's step and those without a line before it."""
    first, last, origin_s, zoned = steps[0], steps[-1], position.origin_s, position.zoned
    following = steps[steps < last].max(initial=first - 1) + 1
    # Nothing is known later than this, so the rest of a longer gap is left out.
    length = min(last, following + STEPS_PER_DAY + 1) - first + 1
    names = {_GLUCOSE, *(name for line in lines for name in line.cells)}
    columns = {name: np.array([line.cells.get(name, np.nan) for line in lines]) for name in names}
    rows = trace.TraceRows(np.array([line.time_s for line in lines]), zoned, None, columns, None)
    laid = trace.lay(rows, np.minimum(steps - first, length - 1), length, ImportCounts())
    times_s = origin_s + STEP_S * np.append(np.arange(following, first + length - 1), last)
    row_times_s = [*[None] * (len(times_s) - 1), lines[-1].time_s]
    mg_dl = laid[_GLUCOSE]
    laid[_GLUCOSE] = np.where(np.isinf(mg_dl), np.nan, mg_dl)
    laid[OUT_OF_RANGE] = np.where(np.isinf(mg_dl), np.sign(mg_dl), np.nan)
    possible = {name: cells.possible(values, name, ImportCounts()) for name, values in laid.items()}
    signals = as_known(possible)[following - first :]
    return FeedUpdate(live_steps(signals, times_s, row_times_s), settled_s=None if is_open else times_s[-1])


def _ahead_s(line: TraceLine, zoned: bool, now_s: float) -> float:
    """Return how far a line's time is ahead of this machine's clock, which is local if the line's is."""
    return line.time_s - now_s - (0 if zoned else time.localtime(now_s).tm_gmtoff)


def _text(line: TraceLine, zoned: bool) -> str:
    return to_text(np.array([line.time_s]), zoned)[0]


def _problem(error: InputError) -> str:
    """Return a table's error without the file and the line that it starts with."""
    return str(error).partition(": ")[2]

"""Runs a monitor on a live feed, and writes each step's verdict as a JSON line.

A step is settled once its signals can no longer change. The watcher keeps the monitor as it was after the
last settled step, and judges later steps on a copy. So neither late records nor a silence that turns out to
be an outage leave the monitor in another state than a file of the same data would.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, Protocol, TextIO

import numpy as np

from isletguard.core.errors import StorageError
from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, Floats, Signals
from isletguard.monitor.live_state import LinePosition, LiveStep, RaisedAlert, StateFile, WatchState
from isletguard.monitor.monitor import Monitor
from isletguard.monitor.prompts import MAX_REQUESTS
from isletguard.monitor.verdict import COLUMNS, DECIMALS, Verdict, with_missed_prompt
from isletguard.records.times import DAY_S, to_text
from isletguard.records.traces import STEP_S

OVERDUE_S = STEP_S + 120  # after its time, a step that has not come counts as silent
START_GRACE_S = 60  # for the feed to speak before the clock does
_SAME_ALERT_S = 1800  # late records can move an alert by a few steps
_WRITE_AT_BYTES = 3000  # with one line more, a pipe still takes the write whole
_QUEUED_MESSAGES = 256
_CLOCK_CHECK_S = 1
_REQUEST = "finger_stick"  # stands for the signal where a request is kept among the alerts
_ENDED = object()


@dataclass(frozen=True)
class FeedUpdate:
    """All the steps that a feed knows after those that were settled before, in order."""

    steps: Sequence[LiveStep]
    settled_s: float | None  # the steps up to this time will not come again


class Feed(Protocol):
    """A source of steps. `messages` runs in a thread of its own, so that waiting never stops the clock."""

    @property
    def zoned(self) -> bool:
        """Return whether the times are in UTC."""

    @property
    def position(self) -> LinePosition | None:
        """Return what the feed needs to go on after a restart, beside the last settled step."""

    def clock_s(self, now_s: float) -> float:
        """Return the time on the feed's clock, given that on this machine's."""

    def messages(self, stopped: Event) -> Iterator[Any]:
        """Yield what arrives, until the feed ends."""

    def take(self, message: Any, now_s: float) -> Iterable[FeedUpdate]:
        """Return the steps that a message brings."""

    def finish(self, now_s: float) -> Iterable[FeedUpdate]:
        """Return the steps that were held back when the feed ended."""


def live_steps(signals: Signals, times_s: Floats, row_times_s: Sequence[float | None]) -> list[LiveStep]:
    """Split signals into steps at these times, without those that have neither a value nor a line."""
    rows = np.stack([getattr(signals, name) for name in CHANNELS], axis=-1).tolist()
    return [
        LiveStep(
            time_s=time_s,
            readings={
                name: value for name, value in zip(CHANNELS, row, strict=True) if not math.isnan(value)
            },
            row_time_s=row_time_s,
        )
        for row, time_s, row_time_s in zip(rows, times_s.tolist(), row_times_s, strict=True)
        if row_time_s is not None or not all(map(math.isnan, row))
    ]


class Watcher:
    """Judges a feed's steps, writes each once, and raises the alert of a silence by the clock."""

    def __init__(
        self,
        monitor: Monitor,
        state: WatchState,
        feed: Feed,
        out: TextIO,
        file: StateFile | None,
        say: Callable[[str], None],
    ) -> None:
        """Go on from `state`, of which `monitor` is the monitor."""
        self._monitor, self._site_sha256, self.feed = monitor, state.site_sha256, feed
        self._out, self._file, self._say = out, file, say
        self._settled_s, self._open = state.settled_s, state.open_steps
        self._written, self._raised, self._last_alert = (
            dict(state.written),
            list(state.raised),
            state.last_alert,
        )
        self._asked_s = state.asked_s
        self._lines = ""  # ASCII, that waits to be written
        self._saved_progress: object = (feed.position, state.settled_s, state.open_steps)
        self._can_save = True
        self._silent_steps = 0  # that have been judged by the clock
        self._remarks: set[str] = set()

    def follow(self) -> None:
        """Judge the feed until it ends."""
        messages: Queue[object] = Queue(_QUEUED_MESSAGES)
        stopped, started_s = Event(), time.time()

        def listen() -> None:
            try:
                for message in self.feed.messages(stopped):
                    messages.put(message)
                messages.put(_ENDED)
            except Exception as error:
                messages.put(error)

        self._say_remarks(self._monitor)
        Thread(target=listen, daemon=True).start()
        try:
            while True:
                with suppress(Empty):
                    message = messages.get(timeout=_CLOCK_CHECK_S)
                    if isinstance(message, Exception):
                        raise message
                    if message is _ENDED:
                        break
                    for update in self.feed.take(message, time.time()):
                        self.judge(update)
                    if messages.empty():
                        self.flush()
                if not 0 <= time.time() - started_s < START_GRACE_S:
                    self.check_clock(time.time(), started_s)
            for update in self.feed.finish(time.time()):
                self.judge(update)
            self.flush()
        finally:
            stopped.set()

    def judge(self, update: FeedUpdate) -> None:
        """Judge the steps, and write those that are new or have changed."""
        steps = [step for step in update.steps if step.time_s > (self._settled_s or -math.inf)]
        settled = [step for step in steps if step.time_s <= (update.settled_s or -math.inf)]
        still_open = tuple(steps[len(settled) :])
        if not settled and still_open == self._open:
            return
        unmatched = list(self._raised)
        self._silent_steps = 0
        for step, verdict in self._verdicts(self._monitor, settled, unmatched):
            self._settled_s = step.time_s
            self._write(step, verdict, is_settled=True)
        newest = deepcopy(self._monitor) if still_open else self._monitor
        for step, verdict in self._verdicts(newest, still_open, unmatched):
            self._write(step, verdict, is_settled=False)
        self._open = still_open
        self._say_remarks(newest)

    def check_clock(self, now_s: float, started_s: float) -> None:
        """If the steps that are overdue make an alert, write them up to it. Each silence is judged once."""
        last_s = self._open[-1].time_s if self._open else self._settled_s or started_s // STEP_S * STEP_S
        overdue = min(int((self.feed.clock_s(now_s) - OVERDUE_S - last_s) // STEP_S), STEPS_PER_DAY)
        if overdue <= self._silent_steps or any(each.time_s > last_s for each in self._raised):
            return
        self._silent_steps = overdue
        times_s = [last_s + STEP_S * (1 + each) for each in range(overdue)]
        steps = [*self._open, *(LiveStep(time_s=time_s, row_time_s=time_s) for time_s in times_s)]
        silent = []
        for step, verdict in self._verdicts(deepcopy(self._monitor), steps, list(self._raised)):
            if step.time_s <= last_s:
                continue
            silent.append((step, verdict))
            if verdict.alert:
                for each in silent:
                    self._write(*each, is_settled=False)
                if self._settled_s is None and not self._open:
                    # These times are this machine's, and the feed's may be any others.
                    self._written, self._raised, self._asked_s = {}, [], ()
                self._silent_steps = STEPS_PER_DAY
                self.flush()
                return

    def flush(self) -> None:
        """Write the waiting lines, and save the state if it has changed."""
        lines, progress = self._lines, (self.feed.position, self._settled_s, self._open)
        self._lines = ""
        if self._file and (lines or progress != self._saved_progress):
            try:
                self._file.commit(self._current_state(), lines, self._out)
            except StorageError as error:
                if self._can_save:
                    self._say(f"{error} Watching goes on, but a restart would repeat what follows.")
                self._can_save = False
            else:
                self._saved_progress, self._can_save = progress, True
                return
        self._out.write(lines)
        self._out.flush()

    def _verdicts(
        self, monitor: Monitor, steps: Sequence[LiveStep], unmatched: list[RaisedAlert]
    ) -> Iterator[tuple[LiveStep, Verdict]]:
        """Yield each step that gets a line, with its verdict and any prompt of the steps that get none.

        `monitor` has judged the settled steps. A prompt among `unmatched` was written before.
        """
        last_s, missed = self._settled_s, None
        for step in steps:
            if last_s is not None and (skipped := monitor.skip(round((step.time_s - last_s) / STEP_S) - 1)):
                skipped = _unless_raised(skipped, last_s + STEP_S, step.time_s, unmatched)
                missed = with_missed_prompt(skipped, missed)
            moment = datetime.fromtimestamp(step.time_s, UTC).replace(tzinfo=UTC if self.feed.zoned else None)
            readings: dict[str, Any] = step.readings
            verdict = _unless_raised(
                monitor.step(time=moment, **readings), step.time_s, step.time_s, unmatched
            )
            verdict, last_s = with_missed_prompt(verdict, missed), step.time_s
            missed = verdict if step.row_time_s is None else None
            if step.row_time_s is not None:
                yield step, verdict

    def _write(self, step: LiveStep, verdict: Verdict, is_settled: bool) -> None:
        """Add the step's line to those waiting, unless an earlier line said as much."""
        # Steps that are judged anew can ask at other times, so what is written needs the limit too.
        if sum(step.time_s - each < DAY_S for each in self._asked_s) >= MAX_REQUESTS:
            verdict = replace(verdict, check=False)
        if verdict.check:
            self._asked_s = (*self._asked_s, step.time_s)[-MAX_REQUESTS:]
        written, finding = self._written.get(step.time_s), f"{verdict.status} {verdict.signal}"
        if written != finding or verdict.alert or verdict.check:
            row = {"time": to_text(np.array([step.row_time_s]), self.feed.zoned)[0], **_as_row(verdict)}
            line = json.dumps(row | ({"revised": 1} if written else {}))
            self._lines += f"{line}\n"
            self._written[step.time_s] = finding
            if verdict.alert:
                self._last_alert = f"{row['time']}: {verdict.signal}: {row['reason']}"
            if not is_settled and (verdict.alert or verdict.check):
                self._raised.append(RaisedAlert(time_s=step.time_s, signal=_subject(verdict)))
        if is_settled:
            self._written = {time_s: said for time_s, said in self._written.items() if time_s > step.time_s}
            self._raised = [each for each in self._raised if each.time_s + _SAME_ALERT_S > step.time_s]
        if len(self._lines) >= _WRITE_AT_BYTES:
            self.flush()

    def _current_state(self) -> WatchState:
        return WatchState(
            site_sha256=self._site_sha256,
            monitor=self._monitor.to_bytes().decode(),
            settled_s=self._settled_s,
            open_steps=tuple(step for step in self._open if step.time_s > (self._settled_s or 0)),
            written=self._written,
            raised=tuple(self._raised),
            asked_s=self._asked_s,
            last_alert=self._last_alert,
            lines=self.feed.position,
        )

    def _say_remarks(self, monitor: Monitor) -> None:
        """Say each of the monitor's remarks once, however its figures change."""
        for remark in monitor.remarks:
            if (opening := re.split(r"\d", remark)[0]) not in self._remarks:
                self._remarks.add(opening)
                self._say(remark)


def _subject(verdict: Verdict) -> str | None:
    """Return what a verdict's prompt is about. A request that comes with an alert is part of it."""
    return verdict.signal if verdict.alert else _REQUEST


def _unless_raised(verdict: Verdict, first_s: float, last_s: float, unmatched: list[RaisedAlert]) -> Verdict:
    """Return the verdict of a step between two times, without its prompt if `unmatched` gives that up."""
    for raised in unmatched if verdict.alert or verdict.check else ():
        if (
            raised.signal == _subject(verdict)
            and first_s - _SAME_ALERT_S <= raised.time_s <= last_s + _SAME_ALERT_S
        ):
            unmatched.remove(raised)
            return replace(verdict, alert=False, check=False)
    return verdict


def _as_row(verdict: Verdict) -> dict[str, object]:
    """Return a verdict as `detect` writes it."""
    row = {name: getattr(verdict, name) for name in COLUMNS}
    for name, value in row.items():
        if isinstance(value, bool | np.bool_):
            row[name] = int(value)
        elif isinstance(value, float | np.floating):
            row[name] = float(np.round(float(value), DECIMALS[name]))
    return row

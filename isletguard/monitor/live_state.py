"""Defines what a watcher keeps between restarts, and writes it in step with the watcher's output."""

import os
import select
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self, TextIO

from pydantic import ConfigDict

from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.locks import BusyError, locked
from isletguard.core.values import Document, Value

_MAX_BYTES = 2**27


class LiveStep(Value):
    """The known signals of one step, by a trace's names."""

    time_s: float
    readings: dict[str, float] = {}  # noqa: RUF012
    row_time_s: float | None = None  # the time that its line shows; without one, it gets no line


class TraceLine(Value):
    """One line of input, whose glucose can be `LOW` or `HIGH`."""

    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="strings")

    time_s: float
    cells: dict[str, float]


class LinePosition(Value):
    """How far the lines of standard input have been read."""

    origin_s: float  # the time of the first line, where the grid starts
    zoned: bool
    arrived_s: float  # when the last line came, by this machine's clock
    recent: tuple[TraceLine, ...]  # the last line, and those whose amounts may count in a step to come


class RaisedAlert(Value):
    """An alert, or a request for a finger-stick, that was written."""

    time_s: float
    signal: str | None


class WatchState(Document):
    """A monitor as it was after the last settled step, and what has been read and written since."""

    format: str = "isletguard-watch/1"
    site_sha256: str | None  # of the site's address, and None for standard input
    monitor: str  # as `Monitor.to_bytes` gives it
    settled_s: float | None = None
    open_steps: tuple[LiveStep, ...] = ()
    # The status and signal of each line after `settled_s`, by its step.
    written: dict[float, str] = {}  # noqa: RUF012
    raised: tuple[RaisedAlert, ...] = ()  # on steps that were not settled
    asked_s: tuple[float, ...] = ()  # the steps of the latest requests that were written
    last_alert: str | None = None
    lines: LinePosition | None = None


class StateFile:
    """The state file of one watcher."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = read_bytes(path, _MAX_BYTES, error=InputError) if path.exists() else None

    @classmethod
    @contextmanager
    def opened(cls, path: Path) -> Iterator[Self]:
        """Hold the file for the block, refusing one that another watcher holds."""
        path = path.resolve()
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"`state=` must name a file in a folder that exists, which {path} does not")
        with ExitStack() as held:
            try:
                held.enter_context(locked(path.with_name(f"{path.name}.lock"), timeout_s=0))
            except BusyError:
                raise InputError(f"another watcher is using {path}; give each its own `state=`") from None
            yield cls(path)

    def read(self) -> WatchState | None:
        """Return the saved state, if there is one."""
        return None if self._content is None else WatchState.parse(self._content, self.path, error=InputError)

    def commit(self, state: WatchState, lines: str, out: TextIO) -> None:
        """Save the state and write the lines that it counts as written, as nearly at once as can be.

        Only a rename and a write lie between the two. All that is slow comes first, also the wait for room
        in a pipe, which then takes 4,096 bytes whole. If the write fails, the old state is put back.
        """
        content, staged = state.model_dump_json().encode(), self.path.with_name(f"{self.path.name}.next")
        write_atomic(staged, content)
        with ExitStack() as held:
            if lines and os.name == "posix":
                select.select([], [out], [])
                if self._content is not None:
                    # While it is open, the rename does not wait for the old file's blocks to be freed.
                    held.enter_context(self.path.open("rb"))
            staged.replace(self.path)
            try:
                out.write(lines)
                out.flush()
            except OSError:
                if self._content is not None:
                    write_atomic(self.path, self._content)
                raise
        self._content = content

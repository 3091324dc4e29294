"""Shows a job's progress on standard error, and times its stages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from isletguard.display.terminal import is_quiet, say

HEARTBEAT_S = 15.0


class StageTimer:
    """Shows the progress of each stage of a job, and adds up the seconds by stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str, steps: int = 1) -> Iterator[Callable[[], None]]:
        """Show progress as `working` does, then record the stage's time and print it."""
        started = time.perf_counter()
        with working(name, steps) as advance:
            yield advance
        elapsed = time.perf_counter() - started
        self.seconds[name] = round(self.seconds.get(name, 0) + elapsed, 2)
        say(f"{name:<12} {elapsed:5.1f} s")


@contextmanager
def working(name: str, steps: int = 1) -> Iterator[Callable[[], None]]:
    """Show progress while the block runs, and yield a function to call after each step.

    A terminal gets a bar, and any other stream a line every HEARTBEAT_S. Quick work leaves no trace.
    """
    if is_quiet():
        yield lambda: None
        return
    console, ended = Console(stderr=True, highlight=False, markup=False), Event()
    columns = TextColumn("{task.description:<12}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(name, total=steps)

    def report_heartbeat() -> None:
        while not (console.is_terminal or ended.wait(HEARTBEAT_S)):
            (state,) = bar.tasks
            done = f", {state.completed:,} of {steps:,} done" if steps > 1 else ""
            say(f"{name} at work for {state.elapsed:.0f} s{done}")

    Thread(target=report_heartbeat, daemon=True).start()
    try:
        with bar:
            yield lambda: bar.advance(task)
    finally:
        ended.set()

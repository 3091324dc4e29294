"""Shows a job's stages on standard error, and times them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


class Stages:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._console = Console(stderr=True, highlight=False, markup=False)

    @contextmanager
    def __call__(self, name: str, steps: int = 1) -> Iterator[Callable[[], None]]:
        """A bar on a terminal, and a plain line elsewhere. Call what it yields after each step."""
        started = time.perf_counter()
        columns = TextColumn("{task.description:<12}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(
            *columns, console=self._console, transient=True, disable=not self._console.is_terminal
        ) as bar:
            task = bar.add_task(name, total=steps)
            yield lambda: bar.advance(task)
        elapsed = time.perf_counter() - started
        self.seconds[name] = round(self.seconds.get(name, 0) + elapsed, 2)
        self._console.print(f"{name:<12} {elapsed:5.1f} s")

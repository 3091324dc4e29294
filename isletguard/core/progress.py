"""How a long job tells of its progress, without knowing who listens, and how it shares work among threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

# Opens a named stage of so many steps, and gives the function to call after each.
Stage = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
WORKERS = min(os.cpu_count() or 1, 4)
Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], advance: Callable[[], None], workers: int = WORKERS
) -> list[Result]:
    """In the items' order. Each needs random streams of its own, or the threads' order would show."""
    results = []
    with ThreadPoolExecutor(workers) as pool:
        for result in pool.map(work, items):
            results.append(result)
            advance()
    return results

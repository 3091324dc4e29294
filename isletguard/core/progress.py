"""Lets a long job report its progress without knowing who listens, and share its work among threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

# Opens a named stage with a number of steps, and yields the function to call after each step.
Stage = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
WORKERS = min(os.cpu_count() or 1, 4)
Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], advance: Callable[[], None], workers: int = WORKERS
) -> list[Result]:
    """Return `work` of each item, in the items' order, calling `advance` after each.

    Each item needs random streams of its own, or the results would depend on the threads' order.
    """
    results = []
    with ThreadPoolExecutor(workers) as pool:
        for result in pool.map(work, items):
            results.append(result)
            advance()
    return results

"""Does one piece of work for many items at once."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fl.stages import WORKERS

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

"""Lets the runs of a sweep reuse results that depend on nothing but a function's arguments."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")


@dataclass(frozen=True)
class _LatestCall:
    arguments: object
    count: int
    items: IO[bytes]  # pickled, so that they take no memory, and no run can change another's


_latest: ContextVar[dict[object, _LatestCall] | None] = ContextVar("latest", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Remember each shared function's latest result during the block, on this thread."""
    calls: dict[object, _LatestCall] = {}
    token = _latest.set(calls)
    try:
        yield
    finally:
        _latest.reset(token)
        for each in calls.values():
            each.items.close()


def shared(
    produce: Callable[Arguments, Iterator[Item]], *arguments: Arguments.args, **keywords: Arguments.kwargs
) -> Iterator[Item]:
    """Yield what `produce` yields, or under `sharing` copies of what it last yielded for equal arguments.

    The arguments are the whole key, so `produce` must read nothing else that can change.
    """
    if (calls := _latest.get()) is None:
        yield from produce(*arguments, **keywords)
        return
    if produce not in calls or calls[produce].arguments != (arguments, keywords):
        if produce in calls:
            calls.pop(produce).items.close()
        with ExitStack() as unless_complete:
            file, count = unless_complete.enter_context(TemporaryFile()), 0
            for item in produce(*arguments, **keywords):
                pickle.dump(item, file)
                count += 1
                yield item
            unless_complete.pop_all()
        calls[produce] = _LatestCall((arguments, keywords), count, file)
        return
    calls[produce].items.seek(0)
    for _ in range(calls[produce].count):
        yield pickle.load(calls[produce].items)

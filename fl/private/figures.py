"""Turns a device's scores into integers that can be shared and added, and their sum back into scores.

Any `Value` of numbers that are not negative will do, however they are nested in fields, lists and mappings.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import NonNegativeInt

from isletguard.core.values import Value
from isletguard.fl.messages import Sweep
from isletguard.fl.private.keys import digest
from isletguard.fl.private.privacy import MAX_VOTE
from isletguard.fl.private.rounds import MAX_FIGURE, Topic

Figures = TypeVar("Figures", bound=Value)
_PARTS_PER_UNIT = 2**10


class VotedSweep(Value):
    """A device's validation counts, and the index in THRESHOLDS that it would choose by them alone."""

    sweep: Sweep
    vote: NonNegativeInt


class ThresholdVote(Value):
    """All that differential privacy lets a member say of the threshold. A sum with noise may be negative."""

    vote: int


def layout_of(figures: Figures) -> Figures:
    """Return the same fields and keys, with every number zero."""
    return _mapped(figures, lambda number: 0 * number)


def to_integers(figures: Value) -> list[int]:
    """List the numbers in order, with those that may have a fraction in fixed point."""
    integers = []

    def note(number: float) -> float:
        fixed = number if isinstance(number, int) else round(number * _PARTS_PER_UNIT)
        integers.append(min(fixed, MAX_FIGURE))
        return number

    _walk(figures.model_dump(), note)
    return integers


def from_integers(layout: Figures, integers: Iterable[int]) -> Figures:
    """Fill a layout with what `to_integers` lists, or with a sum of such lists."""
    rest = iter(integers)
    return _mapped(layout, lambda zero: next(rest) if isinstance(zero, int) else next(rest) / _PARTS_PER_UNIT)


def about(topic: Topic, layout: Value) -> Topic:
    """Return the topic of reports with this layout."""
    maxima = [MAX_FIGURE] * len(to_integers(layout))
    if isinstance(layout, VotedSweep | ThresholdVote):
        maxima[-1] = MAX_VOTE
    return Topic.model_validate(dict(topic) | {"maxima": maxima, "layout_sha256": digest(layout)})


def _mapped(figures: Figures, change: Callable[[float], float]) -> Figures:
    return type(figures).model_validate(_walk(figures.model_dump(), change))


def _walk(tree: Any, change: Callable[[float], float]) -> Any:
    if isinstance(tree, dict):
        return {key: _walk(each, change) for key, each in tree.items()}
    if isinstance(tree, list | tuple):
        return [_walk(each, change) for each in tree]
    return change(tree)

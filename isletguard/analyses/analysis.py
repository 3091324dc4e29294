"""Describes an analysis to the commands and to a run's report, so that neither needs to know its parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from isletguard.core.values import Value
from isletguard.display.page import Part
from isletguard.display.table import Table
from isletguard.run.summary import Summary, are_too_few

Result = TypeVar("Result", bound=Value)
Stored = TypeVar("Stored", bound=Value)


@dataclass(frozen=True)
class Analysis(Generic[Result, Stored]):
    """Says how the results of one analysis are stored and shown. Each folder's `view.py` defines its own.

    `Result` is whatever the analysis can return. `Stored` is the kind that is kept in a folder, which may be
    narrower: drift in a user's predictions, for one, belongs to no run.
    """

    name: str  # of its JSON file, without the suffix
    title: str  # of its section in a run's report
    command: str  # what follows `isletguard` to produce that file
    result_type: type[Stored]
    tables: Callable[[Result], list[Table]]  # for the terminal
    parts: Callable[[Stored], Sequence[Part]]  # for its section in a run's report
    page: Callable[[Result], str]  # the HTML of a page of its own
    # What of a run's result anyone may see, or None. By default that is all, as for simulated people.
    for_anyone: Callable[[Stored, Summary], Stored | None] = lambda result, _: result


def unless_few_members(result: Stored, summary: Summary) -> Stored | None:
    """Return a result that is about the run's own people, unless they are real and too few."""
    return None if are_too_few(summary.people) else result

"""Defines what every export is read into: readings and doses at their own times, not yet on a grid."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

import numpy as np

from isletguard.core.signals import Flags, Floats, Integers
from isletguard.records.options import GlucoseUnit

# The value of a reading for which the sensor said Low or High. A trace has it as `out_of_range`.
LOW, HIGH = -np.inf, np.inf


@dataclass(frozen=True)
class Entries:
    """Values that each last from a start to an end, in seconds since 1970.

    A NaN value was given but cannot be used.
    """

    start_s: Floats
    end_s: Floats
    value: Floats
    known_s: Floats  # when the value was first on record

    @classmethod
    def at(cls, time_s: Floats, value: Floats | float = 0.0) -> Self:
        """Return entries of no duration."""
        return cls.over(time_s, time_s, value)

    @classmethod
    def over(cls, start_s: Floats, end_s: Floats, value: Floats | float = 0.0) -> Self:
        """Return entries that last from a start to an end, and are known from their start."""
        return cls(start_s, end_s, np.broadcast_to(value, start_s.shape), start_s)

    @classmethod
    def none(cls) -> Self:
        """Return no entries."""
        return cls.at(np.empty(0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate entries, without sorting them."""
        filled = [part for part in parts if len(part)] or [cls.none()]
        if len(filled) == 1:
            return filled[0]
        return cls._gathered(lambda name: np.concatenate([getattr(part, name) for part in filled]), filled)

    def __len__(self) -> int:
        return len(self.start_s)

    def __getitem__(self, index: Flags | Integers) -> Self:
        if index.dtype == bool and index.all():
            return self
        return self._gathered(lambda name: getattr(self, name)[index], [self])

    @classmethod
    def _gathered(cls, column: Callable[[str], Floats], sources: Sequence[Self]) -> Self:
        """Build entries column by column.

        Most entries end and are known when they start, and then share one array.
        """
        start_s = column("start_s")
        end_s, known_s = (
            start_s if all(getattr(each, name) is each.start_s for each in sources) else column(name)
            for name in ("end_s", "known_s")
        )
        return cls(start_s, end_s, column("value"), known_s)

    def in_order(self) -> Self:
        """Return the entries by time and then by value, so that the order of a file's rows has no effect."""
        if (np.diff(self.start_s) > 0).all():
            return self
        order = np.argsort(self.start_s, kind="stable")
        ties = np.diff(self.start_s[order]) == 0
        tied = np.append(ties, False) | np.append(False, ties)
        rows = order[tied]
        order[tied] = rows[np.lexsort((self.end_s[rows], self.value[rows], self.start_s[rows]))]
        return self[order]

    def retimed(self, change: Callable[[Floats], Floats]) -> Self:
        """Return the entries with `change` applied to their start times.

        Each entry keeps its length, so that a change of clock alters no dose.
        """
        start_s = change(self.start_s)
        shift_s = start_s - self.start_s
        return type(self)(start_s, self.end_s + shift_s, self.value, self.known_s + shift_s)


@dataclass(frozen=True)
class UnknownAmounts:
    """Stretches in which an export cannot say how much was given in each step, and why.

    The export's basal is dropped there, and the lack of a bolus or a meal no longer means zero. Another
    format can still supply the amounts.
    """

    column: Literal["basal_u", "bolus_u", "carbs_g"]
    reason: str  # a fixed phrase, which follows "basal is unknown in 288 steps: " in the import report
    spans: Entries | None = None  # None for the whole record


@dataclass(frozen=True)
class Recording:
    """The readings, insulin and meals of one format. Times are in UTC if `zoned`, and local otherwise."""

    zoned: bool
    unit: GlucoseUnit | None = None  # of glucose in the file
    glucose_mg_dl: Entries = field(default_factory=Entries.none)  # a value can be LOW or HIGH
    scans_mg_dl: Entries = field(default_factory=Entries.none)  # for steps that have no other reading
    meter_mg_dl: Entries = field(default_factory=Entries.none)  # finger-sticks and calibrations
    basal_u_per_h: Entries = field(default_factory=Entries.none)
    # Rates that can hold on into another file. Their format merges them into basal once all files are read.
    scheduled_u_per_h: Entries = field(default_factory=Entries.none)
    bolus_u: Entries = field(default_factory=Entries.none)
    carbs_g: Entries = field(default_factory=Entries.none)
    long_acting_u: Entries = field(default_factory=Entries.none)
    # Signs that insulin was being logged, beside the doses themselves.
    activity: Entries = field(default_factory=Entries.none)
    exact_activity: bool = False  # insulin is on record during `activity`, and at no other time
    continuous: bool = False  # a table with a row for every step, and every signal on that row
    basal_late_min: int = 0
    unknown: tuple[UnknownAmounts, ...] = ()
    format: str = ""  # the name in `formats.FORMATS`, which a reader need not set

    def entries(self) -> Iterator[tuple[str, Entries]]:
        """Yield the name and value of each field that holds entries."""
        for each in fields(self):
            if isinstance(value := getattr(self, each.name), Entries):
                yield each.name, value

    def map(self, change: Callable[[Entries], Entries]) -> Self:
        """Return the recording with `change` applied to each field that holds entries."""
        changed: dict[str, Any] = {name: change(entries) for name, entries in self.entries()}
        return replace(self, **changed)

    def retimed(self, change: Callable[[Floats], Floats]) -> Self:
        """Return the recording with `change` applied to its times."""
        unknown = tuple(
            replace(each, spans=Entries.over(change(each.spans.start_s), change(each.spans.end_s)))
            if each.spans
            else each
            for each in self.unknown
        )
        return replace(self.map(lambda entries: entries.retimed(change)), unknown=unknown)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate recordings of one format."""
        joined: dict[str, Any] = {
            name: Entries.joined([getattr(part, name) for part in parts]) for name, _ in parts[0].entries()
        }
        unit = next((part.unit for part in parts if part.unit), None)
        unknown = tuple(each for part in parts for each in part.unknown)
        return replace(parts[0], unit=unit, unknown=unknown, **joined)

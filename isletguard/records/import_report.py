"""Reports what an import read and what it left out.

A report holds counts and fixed phrases. Of a file's text it repeats only the words that `unread` allows.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike


class SkipReason(StrEnum):
    """Why a row or a value was left out, in the report's words."""

    REPEATED = "repeated"
    OTHER_KIND = "not a sensor reading, a dose or a meal"
    NO_TIME = "no readable time"
    STRAY_TIME = "dated more than a year from the rest"
    NO_VALUE = "no value"
    NOT_A_NUMBER = "not a number"
    METER = "a finger-stick that is impossible, or in another unit than its column"
    BEYOND_RANGE = "a finger-stick beyond the meter's range"
    NO_UNIT = "a finger-stick that may be in either unit"
    ERROR_CODE = "a sensor's error code"
    GLUCOSE = "impossible glucose"
    BASAL = "impossible basal"
    BOLUS = "impossible bolus"
    CARBS = "impossible carbohydrate"
    DURATION = "impossible duration"
    OTHER_VALUE = "impossible value in another column"
    NO_AMOUNT = "a dose or meal with no amount in units or grams"
    INSULIN_KIND = "insulin of an unknown kind"
    DELETED = "marked as deleted"
    CONFLICT = "different values at one time"
    SAME_STEP = "another reading stands for its five minutes"
    ZONE_COPY = "repeated after a change of time zone"
    COVERED = "basal that another file also covers"
    NO_SCHEDULE = "a percentage of a basal schedule that no file gives"


@dataclass
class ImportCounts:
    """The counts of what was left out, and notes for the user, gathered while files are read."""

    left_out: Counter[SkipReason] = field(default_factory=Counter)
    notes: set[str] = field(default_factory=set)
    # Columns, row kinds and files with glucose, insulin or food: fixed phrases, or names from `unread`.
    not_read: set[str] = field(default_factory=set)

    def skip(self, reason: SkipReason, rows: ArrayLike) -> None:
        """Count rows as left out. `rows` is their number, or a mask of them."""
        if number := int(np.sum(rows)):
            self.left_out[reason] += number


@dataclass(frozen=True)
class SourceFiles:
    """How many files of one format were read, and their glucose units."""

    format: str
    files: int
    glucose_units: tuple[str, ...]


@dataclass(frozen=True)
class Total:
    """The sum of one column of insulin or carbohydrate."""

    column: str
    amount: float | None  # None if it is unknown throughout
    known_steps: int


@dataclass(frozen=True)
class Gaps:
    """The number and length of stretches of more than a quarter of an hour between readings."""

    count: int
    total_min: int
    longest_min: int


@dataclass(frozen=True)
class ImportReport:
    """The summary of one person's import. As a string, it is what `isletguard import` prints."""

    sources: tuple[SourceFiles, ...]
    first: str
    last: str
    steps: int
    readings: int
    gaps: Gaps
    totals: tuple[Total, ...]
    left_out: dict[str, int]  # by reason
    notes: tuple[str, ...]
    low: int = 0  # steps in which the sensor said Low; they are neither readings nor gaps
    high: int = 0
    finger_sticks: int = 0
    not_read: tuple[str, ...] = ()

    def remarks(self) -> list[str]:
        """Return a line for each thing that was left out or is worth noting."""
        left_out = (f"left out {count:,}: {reason}" for reason, count in self.left_out.items())
        return [*left_out, *(f"not read: {what}" for what in self.not_read), *self.notes]

    def __str__(self) -> str:
        gaps = self.gaps
        gap_text = f"{gaps.count:,}, {gaps.total_min:,} min in all, the longest {gaps.longest_min:,} min"
        rows = [
            *(("Format", _source_text(source)) for source in self.sources),
            ("Span", f"{self.first} to {self.last}, {self.steps:,} five-minute steps"),
            ("Readings", f"{self.readings:,}"),
            *([("Out of range", f"{self.low:,} low, {self.high:,} high")] if self.low or self.high else []),
            *([("Meter", f"{self.finger_sticks:,}")] if self.finger_sticks else []),
            ("Gaps", gap_text if gaps.count else "none"),
            *(self._total_row(total) for total in self.totals),
            *(("Left out", f"{count:,}: {reason}") for reason, count in self.left_out.items()),
            *([] if self.left_out or self.not_read else [("Left out", "nothing")]),
            *(("Not read", name) for name in self.not_read),
            *(("Note", note) for note in self.notes),
        ]
        return "\n".join(f"{label:<12} {text}" for label, text in rows)

    def _total_row(self, total: Total) -> tuple[str, str]:
        name, _, unit = total.column.rpartition("_")
        label = name.replace("_", "-").capitalize()
        if total.amount is None:
            return label, "unknown"
        unknown = self.steps - total.known_steps
        amount = f"{total.amount:,.2f} U" if unit == "u" else f"{total.amount:,.1f} g"
        steps = "steps" if unknown > 1 else "step"
        return label, amount + (f", unknown in {unknown:,} {steps}" if unknown else "")


def _source_text(source: SourceFiles) -> str:
    units = f", glucose in {' and '.join(source.glucose_units)}" if source.glucose_units else ""
    files = "files" if source.files > 1 else "file"
    return f"{source.format}, {source.files} {files}{units}"

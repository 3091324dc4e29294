"""Keeps scores as sums, which devices can add up without sharing a reading.

They are eq. 17 to 21 of Rahmadika et al. Malicious is the positive class.
"""

import math
from collections.abc import Mapping
from typing import Self, TypeVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from isletguard.core.signals import Flags, Floats
from isletguard.core.values import Value


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


class Mean(Value):
    """Keeps a mean as its total and its count, so that means can be added."""

    total: NonNegativeFloat = 0.0
    count: NonNegativeInt = 0

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Return the mean of the values that are not NaN."""
        known = values[~np.isnan(values)]
        return cls(total=float(known.sum(dtype=np.float64)), count=known.size)

    def __add__(self, other: Self) -> Self:
        return type(self)(total=self.total + other.total, count=self.count + other.count)

    @property
    def value(self) -> float:
        return _share(self.total, self.count)

    @property
    def root(self) -> float:
        return math.sqrt(self.value)


class Confusion(Value):
    """Counts a binary classifier's true positives, false negatives, false positives and true negatives."""

    caught: NonNegativeInt = 0
    missed: NonNegativeInt = 0
    false_alarms: NonNegativeInt = 0
    passed: NonNegativeInt = 0

    @classmethod
    def of(cls, malicious: Flags, flagged: Flags) -> Self:
        """Count the outcomes of flags against the true labels."""
        passed, false_alarms, missed, caught = np.bincount(2 * malicious + flagged, minlength=4).tolist()
        return cls(caught=caught, missed=missed, false_alarms=false_alarms, passed=passed)

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: count + getattr(other, name) for name, count in self})

    @property
    def accuracy(self) -> float:
        return _share(self.caught + self.passed, sum(count for _, count in self))

    @property
    def precision(self) -> float:
        return _share(self.caught, self.caught + self.false_alarms)

    @property
    def recall(self) -> float:
        return _share(self.caught, self.caught + self.missed)

    @property
    def benign_recall(self) -> float:
        return _share(self.passed, self.passed + self.false_alarms)

    @property
    def f1(self) -> float:
        return _share(2 * self.caught, 2 * self.caught + self.missed + self.false_alarms)


Sum = TypeVar("Sum", Mean, Confusion)


def _merged(one: Mapping[str, Sum], other: Mapping[str, Sum]) -> dict[str, Sum]:
    return {**one, **{name: one[name] + value if name in one else value for name, value in other.items()}}


class Scores(Value):
    """Holds a test's sums, each under the name of a model or a baseline.

    `by_attack` is keyed by the kind of attack instead, and is of the exported detector.
    """

    squared_errors: dict[str, Mean] = Field(default_factory=dict)
    squared_errors_30_min: dict[str, Mean] = Field(default_factory=dict)
    episodes_caught: dict[str, Mean] = Field(default_factory=dict)
    false_alerts: dict[str, Mean] = Field(default_factory=dict)  # for each step watched
    confusions: dict[str, Confusion] = Field(default_factory=dict)
    by_attack: dict[str, Confusion] = Field(default_factory=dict)

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: _merged(sums, getattr(other, name)) for name, sums in self})

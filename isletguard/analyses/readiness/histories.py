"""Holds histories of misclassifications, and gives their likelihood under the logarithmic Poisson model.

The rate is λ₀ / (1 + φt), with φ = λ₀θ (Al-Hamadi et al., eq. 7). The unit count is the count to expect if λ₀
is 1. The best λ₀ for any φ is the observed count over the unit count, so each likelihood here is of φ alone.
That of counts is the one whose slope is eq. 8.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from isletguard.core.signals import Floats
from isletguard.fl.metrics import Confusion

_INTERVALS = 10
_MAX_INTERVALS = 100


def _unit_count(start: Floats | float, end: Floats | float, phi: float) -> Floats:
    """Return the count to expect between two times if λ₀ is 1."""
    return np.log1p(phi * np.subtract(end, start) / (1 + phi * start)) / phi


@dataclass(frozen=True)
class FailureCounts:
    """Holds misclassifications as counts by interval.

    A rate is a count over its exposure: the time passed, or the events tested.
    """

    edges: Floats
    counts: Floats
    exposures: Floats

    @classmethod
    def of_tests(cls, times: Sequence[float], tests: Sequence[Confusion]) -> "FailureCounts":
        """Build a history from a test after each stretch of training, which stands for that stretch."""
        wrong = np.array([test.missed + test.false_alarms for test in tests], float)
        return cls(np.array([0.0, *times]), wrong, wrong + [test.caught + test.passed for test in tests])

    def __len__(self) -> int:
        return len(self.counts)

    def part(self, first: int, stop: int) -> "FailureCounts":
        """Return the intervals from `first` up to `stop`."""
        return FailureCounts(
            self.edges[first : stop + 1], self.counts[first:stop], self.exposures[first:stop]
        )

    @property
    def end(self) -> float:
        return float(self.edges[-1])

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def rates(self) -> Floats:
        return self.counts / self.exposures

    def unit_counts(self, phi: float) -> Floats:
        """Return the count to expect in each interval if λ₀ is 1."""
        return _unit_count(self.edges[:-1], self.edges[1:], phi) * self.exposures / np.diff(self.edges)

    def unit_count(self, phi: float) -> float:
        """Return the total count to expect if λ₀ is 1."""
        return float(self.unit_counts(phi).sum())

    def log_likelihood(self, phi: float) -> float:
        unit_counts = self.unit_counts(phi)
        return float(xlogy(self.counts, unit_counts / unit_counts.sum()).sum())

    def by_interval(self) -> "FailureCounts":
        """Return the counts, joined into ten intervals if there are too many for steady rates."""
        if len(self) <= _MAX_INTERVALS:
            return self
        firsts = np.arange(_INTERVALS) * len(self) // _INTERVALS
        sums = (np.add.reduceat(each, firsts) for each in (self.counts, self.exposures))
        return FailureCounts(np.append(self.edges[firsts], self.end), *sums)

    def halves(self) -> tuple["FailureCounts", "FailureCounts"]:
        return self.part(0, len(self) // 2), self.part(len(self) // 2, len(self))


@dataclass(frozen=True)
class FailureTimes:
    """Holds the time of each misclassification, in order, as observed from 0 to the end."""

    times: Floats
    end: float

    def __len__(self) -> int:
        return len(self.times)

    @property
    def total(self) -> int:
        return len(self)

    def unit_count(self, phi: float) -> float:
        """Return the total count to expect if λ₀ is 1."""
        return float(_unit_count(0, self.end, phi))

    def log_likelihood(self, phi: float) -> float:
        return float(-np.log1p(phi * self.times).sum() - self.total * np.log(self.unit_count(phi) / self.end))

    def by_interval(self) -> FailureCounts:
        """Count the misclassifications in ten equal intervals."""
        edges = np.linspace(0, self.end, _INTERVALS + 1)
        so_far = np.searchsorted(self.times, edges[1:], side="right")
        return FailureCounts(edges, np.diff(so_far, prepend=0).astype(float), np.diff(edges))

    def halves(self) -> tuple["FailureTimes", FailureCounts]:
        """Return the first half of the time as times, and the second as counts."""
        later = self.by_interval().halves()[1]
        return FailureTimes(self.times[: self.total - later.total], float(later.edges[0])), later


FailureHistory = FailureTimes | FailureCounts

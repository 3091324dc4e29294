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
class SharedEvents:
    """Describes how counts vary together when every interval is tested on the same events.

    `by_group` has the counts of independent groups of events, such as days, as (group, interval). Without it
    the worst is assumed: a better model errs only where a worse one did, on `burst` events at a time.
    """

    by_group: Floats | None = None
    burst: float = 1.0

    def covariance(self, counts: Floats, weights: Floats) -> Floats:
        """Return the covariance of weighted sums of the counts over fresh events. Each row is one sum's."""
        if self.by_group is not None:
            return len(self.by_group) * np.atleast_2d(np.cov(weights @ self.by_group.T))
        worst_first = np.argsort(-counts)
        last_wrong = -np.diff(counts[worst_first], append=0)
        sums = np.cumsum(weights[:, worst_first], axis=1)
        return self.burst * (sums * last_wrong) @ sums.T


@dataclass(frozen=True)
class FailureCounts:
    """Holds misclassifications as counts by interval.

    A rate is a count over its exposure: the time passed, or the events tested.
    """

    edges: Floats
    counts: Floats
    exposures: Floats
    shared: SharedEvents | None = None  # None if each interval has events of its own

    @classmethod
    def of_tests(
        cls, times: Sequence[float], tests: Sequence[Confusion], shared: SharedEvents
    ) -> "FailureCounts":
        """Build a history from a test on the same events after each stretch of training."""
        wrong = np.array([test.missed + test.false_alarms for test in tests], float)
        tested = wrong + [test.caught + test.passed for test in tests]
        return cls(np.array([0.0, *times]), wrong, tested, shared)

    def shared_dispersion(self, *weights: Floats) -> Floats:
        """Return the covariance that shared events give weighted sums of the counts, over Poisson's."""
        rows = np.array(weights, float)
        poisson = np.sqrt(rows**2 @ self.counts)
        if not (self.shared and poisson.all()):
            return np.zeros((len(rows), len(rows)))
        return self.shared.covariance(self.counts, rows) / np.outer(poisson, poisson)

    def __len__(self) -> int:
        return len(self.counts)

    def part(self, first: int, stop: int) -> "FailureCounts":
        """Return the intervals from `first` up to `stop`, as a history of these very events."""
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
        counts, exposures = (np.add.reduceat(each, firsts) for each in (self.counts, self.exposures))
        return FailureCounts(np.append(self.edges[firsts], self.end), counts, exposures)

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

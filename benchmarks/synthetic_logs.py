"""Draws logs from the logarithmic Poisson model, on which its fit can be checked."""

import numpy as np
from scipy import stats

from isletguard.analyses.readiness.histories import FailureCounts, FailureTimes
from isletguard.core.signals import Floats


def draw_times(
    lambda0: float, theta: float, end: float, rng: np.random.Generator, burst: int = 1
) -> FailureTimes:
    """Draw the times of misclassifications from 0 to `end`.

    A θ of 0 gives a constant rate. Misclassifications come `burst` at a time, at the same mean rate.
    """
    expected = np.log1p(lambda0 * theta * end) / theta if theta else lambda0 * end
    so_far = np.sort(rng.uniform(0, expected, rng.poisson(expected / burst)))
    times = np.expm1(theta * so_far) / (lambda0 * theta) if theta else so_far / lambda0
    return FailureTimes(np.repeat(times, burst), end)


def draw_tests(
    rates: Floats, days: int, bursts_per_day: int, burst: int, persistence: float, rng: np.random.Generator
) -> Floats:
    """Draw misclassifications by (day, cycle), where every cycle is tested on the same events.

    Events come in bursts that are judged alike. `persistence` is the correlation of a burst's difficulty
    between one cycle and the next: at 1, a better model errs only where a worse one did.
    """
    difficulty, counts = rng.standard_normal((days, bursts_per_day)), []
    for rate in rates:
        counts.append(burst * (difficulty > stats.norm.isf(rate)).sum(axis=1))
        difficulty = persistence * difficulty + np.sqrt(1 - persistence**2) * rng.standard_normal(
            difficulty.shape
        )
    return np.column_stack(counts).astype(float)


def counted(log: FailureTimes, intervals: int) -> FailureCounts:
    """Count a log's misclassifications in equal intervals."""
    counts, edges = np.histogram(log.times, intervals, (0, log.end))
    return FailureCounts(edges, counts.astype(float), np.diff(edges))

"""Estimates shares, rates and medians with 95% confidence intervals.

One person's episodes resemble each other, so people are resampled. Where that gives too narrow an interval,
as with few people or a share of 100%, the interval for independent counts takes its place.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from isletguard.core.seeds import stream
from isletguard.core.signals import Floats, Integers

TAILS = (0.025, 0.975)
_RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """Holds a figure and the ends of its 95% interval."""

    value: float
    low: float
    high: float


def mean_share(hits: Floats, trials: Floats) -> Estimate | None:
    """Estimate the mean over kinds of each kind's share, from counts by (person, kind)."""
    hits, trials = hits[:, trials.any(axis=0)], trials[:, trials.any(axis=0)]
    if not trials.size:
        return None
    value = float(np.mean(hits.sum(axis=0) / trials.sum(axis=0)))
    # A rare kind weighs as much as a common one, so together they say less than their sum of episodes.
    total = round(trials.shape[1] ** 2 / np.sum(1 / trials.sum(axis=0)))
    weights = _resampled(len(hits))
    shares = np.ma.divide(weights @ hits, weights @ trials).mean(axis=1).compressed()
    wilson = stats.binomtest(round(value * total), total).proportion_ci(method="wilson")
    return _wider(value, shares, len(hits), *wilson)


def rate(events: Floats, exposure: Floats) -> Estimate | None:
    """Estimate the events per unit of exposure, from each person's events and exposure."""
    if not exposure.any():
        return None
    count, weights = events.sum(), _resampled(len(events))
    low, high = np.nan_to_num(stats.gamma.ppf(TAILS, [count, count + 1])) / exposure.sum()
    rates = np.ma.divide(weights @ events, weights @ exposure).compressed()
    return _wider(count / exposure.sum(), rates, len(events), low, high)


def median(values: Floats, people: Integers) -> Estimate | None:
    """Estimate the median of the values. `people` gives the index of each value's person."""
    if not values.size:
        return None
    order, people = np.argsort(values), np.unique(people, return_inverse=True)[1]
    below = np.cumsum(_resampled(int(people.max()) + 1)[:, people[order]], axis=1)
    medians = values[order][np.argmax(below >= below[:, -1:] / 2, axis=1)]
    ranks = np.clip(stats.binom.ppf(TAILS, len(values), 0.5).astype(int) - (1, 0), 0, len(values) - 1)
    return _wider(float(np.median(values)), medians, int(people.max()) + 1, *values[order][ranks])


def _resampled(people: int) -> Integers:
    """Return how often each person is drawn in each bootstrap resample."""
    return stream(0, "bootstrap").multinomial(people, np.full(people, 1 / people), _RESAMPLES)


def _wider(value: float, resamples: Floats, people: int, low: float, high: float) -> Estimate:
    """Return the estimate whose interval covers both the bootstrap's and the given one."""
    tail = TAILS[0]
    if people > 1:
        # Hesterberg's expanded percentile interval, since the plain one is too narrow for few people.
        tail = stats.norm.cdf(np.sqrt(people / (people - 1)) * stats.t.ppf(tail, people - 1))
    lower, upper = np.quantile(resamples, (tail, 1 - tail))
    return Estimate(float(value), float(min(lower, low, value)), float(max(upper, high, value)))

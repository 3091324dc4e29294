"""Fits the logarithmic Poisson model by maximum likelihood (Al-Hamadi et al., eq. 7 to 11; Musa and Okumoto).

The likelihood splits into one of φ = λ₀θ and one of the total count. Plausible values of φ come from the root
of its likelihood ratio, and of the total from a gamma distribution; every interval is read off their pairs.
Where all intervals were tested on the same events, both are widened by a sandwich estimate of their variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from isletguard.analyses.intervals import TAILS
from isletguard.analyses.readiness.histories import FailureCounts, FailureHistory
from isletguard.core.signals import Floats

LEVEL_OFF_SHARE = 0.1  # of the first rate; the curve's slope is then a hundredth of its first
# The search is over the fall, ln(λ₀ / λ at the end). These stand for none, and for one without limit.
_LEAST_FALL, _MAX_FALL = 1e-9, 20.0
_SMALL_FALL = 1e-3
_QUANTILES = (np.arange(200) + 0.5) / 200
_NORMAL_SCORES = stats.norm.ppf(_QUANTILES)


@dataclass(frozen=True)
class GrowthCurves:
    """Holds one curve of the rate λ₀ / (1 + φt), or many in arrays that broadcast."""

    lambda0: Floats
    phi: Floats

    @property
    def theta(self) -> Floats:
        return self.phi / self.lambda0

    def rate(self, time: float) -> Floats:
        return self.lambda0 / (1 + self.phi * time)

    def time_of(self, rate: float) -> Floats:
        """Return the time at which the curve falls to this rate."""
        return np.maximum(self.lambda0 / rate - 1, 0) / self.phi

    @property
    def level_off_time(self) -> Floats:
        return (1 / LEVEL_OFF_SHARE - 1) / self.phi

    def count(self, span: FailureCounts) -> Floats:
        """Return the misclassifications to expect in the span's intervals."""
        return self.lambda0 * np.vectorize(span.unit_count)(self.phi)


@dataclass(frozen=True)
class Fit:
    """Holds the best curve and the plausible ones. If the history shows no improvement, they are flat."""

    best: GrowthCurves
    plausible: GrowthCurves
    p_value: float
    dispersion: float  # the counts' variance about the curve, divided by Poisson's; at least 1
    lambda0_is_bounded: bool

    @property
    def improving(self) -> bool:
        return self.p_value < TAILS[0]


def fit(history: FailureHistory) -> Fit:
    """Fit the model to a history, and test it against a constant rate."""

    def phi(falls: Floats | float) -> Floats:
        return np.expm1(falls) / history.end

    def cost(fall: float) -> float:
        return -history.log_likelihood(float(phi(fall)))

    # The likelihood can have two peaks, so a coarse search goes first.
    coarse = np.linspace(_LEAST_FALL, _MAX_FALL, 41)
    nearest = int(np.argmin([cost(fall) for fall in coarse]))
    around = coarse[max(nearest - 1, 0)], coarse[min(nearest + 1, len(coarse) - 1)]
    peak = optimize.minimize_scalar(cost, bounds=around, method="bounded", options={"xatol": 1e-9})
    dispersion = _dispersion(history.by_interval(), float(phi(peak.x)))
    shared = _shared_dispersion(history, float(phi(peak.x)))
    of_fall = dispersion + shared[0, 0]

    steps = np.geomspace(1e-5, _MAX_FALL, 40)
    falls = np.unique(np.clip(peak.x + np.concatenate([-steps, steps]), _LEAST_FALL, _MAX_FALL))
    ratios = 2 * np.maximum(np.array([cost(fall) for fall in falls]) - peak.fun, 0) / of_fall
    roots = np.sign(falls - peak.x) * np.sqrt(ratios)
    p_value = float(stats.norm.cdf(roots[0]))
    if p_value < TAILS[0]:
        best = phi(peak.x)
        plausible = phi(np.interp(_NORMAL_SCORES, np.maximum.accumulate(roots), falls))
    else:
        best = plausible = phi(_LEAST_FALL)
        dispersion = _dispersion(history.by_interval(), float(best))
    of_total = dispersion + shared[1, 1]
    totals = stats.gamma.ppf(_QUANTILES, history.total / of_total + 0.5, scale=of_total)
    correlation = shared[0, 1] / np.sqrt(of_fall * of_total) if p_value < TAILS[0] else 0.0
    scores = np.sqrt(1 - correlation**2) * _NORMAL_SCORES[:, None]
    totals = np.interp(
        scores + correlation * _NORMAL_SCORES if correlation else scores, _NORMAL_SCORES, totals
    )
    unit_count = np.vectorize(history.unit_count)
    return Fit(
        GrowthCurves(history.total / unit_count(best), best),
        GrowthCurves(totals / unit_count(plausible), plausible),
        p_value,
        dispersion,
        lambda0_is_bounded=p_value >= TAILS[0] or roots[-1] > stats.norm.ppf(TAILS[1]),
    )


def floor_p_value(counted: FailureCounts) -> float:
    """Return the p-value of the model against one whose rate falls only to a constant above zero."""
    flat = counted.exposures / counted.exposures.sum()

    def shares(fall: float, floor_share: float) -> Floats:
        unit_counts = counted.unit_counts(np.expm1(fall) / counted.end)
        return floor_share * flat + (1 - floor_share) * unit_counts / unit_counts.sum()

    def best_fall(floor_share: float) -> optimize.OptimizeResult:
        return optimize.minimize_scalar(
            lambda fall: -counted.counts @ np.log(shares(fall, floor_share)), bounds=(_LEAST_FALL, _MAX_FALL)
        )

    floored = optimize.minimize_scalar(lambda share: best_fall(share).fun, bounds=(0, 1))
    dispersion = _pearson(counted, shares(best_fall(floored.x).x, floored.x), parameters=3)
    return float(stats.norm.sf(np.sqrt(2 * max(best_fall(0).fun - floored.fun, 0) / dispersion)))


def _shared_dispersion(history: FailureHistory, phi: float) -> Floats:
    """Return the matrix that shared events add to the dispersions of the fitted fall and the total count."""
    if not isinstance(history, FailureCounts):
        return np.zeros((2, 2))
    # The likelihood's slope is a sum of the counts, each weighted by how its share changes with φ.
    nearby = phi * 1.01 + _SMALL_FALL / history.end
    here, there = (np.log(history.unit_counts(each) / history.unit_count(each)) for each in (phi, nearby))
    return history.shared_dispersion(there - here, np.ones(len(history)))


def _dispersion(counted: FailureCounts, phi: float) -> float:
    return _pearson(counted, counted.unit_counts(phi) / counted.unit_count(phi), parameters=2)


def _pearson(counted: FailureCounts, shares: Floats, parameters: int) -> float:
    """Estimate the counts' dispersion by Pearson's statistic, as at least 1.

    Misclassifications that come in bursts say less than their number suggests.
    """
    if len(counted) <= parameters or not counted.total:
        return 1.0
    expected = counted.total * shares
    return max(float(np.sum((counted.counts - expected) ** 2 / expected)) / (len(counted) - parameters), 1.0)

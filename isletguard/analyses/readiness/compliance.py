"""Estimates the chances of passing a bad device and of flagging a good one (Al-Hamadi et al., eq. 5, 6).

Intervals come from resampling whole windows, which keeps runs of like judgements together.
"""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy import stats

from isletguard.analyses.intervals import TAILS
from isletguard.analyses.readiness.betas import Betas, estimate
from isletguard.analyses.readiness.results import (
    Beta,
    BetaEstimator,
    ComplianceAssessment,
    MeanThreshold,
    OpenInterval,
    Risks,
    RocPoint,
)
from isletguard.core.errors import InputError
from isletguard.core.signals import Flags, Floats

FEWEST_WINDOWS = 10
_RESAMPLES = 1000
_ROC_P_FP = np.linspace(0, 1, 26) ** 3  # closer together where false positives are rare


@dataclass(frozen=True)
class Criterion:
    """Says when a device is flagged: when its compliance over a window is at most the threshold."""

    threshold: float = 0.75
    window: int = 36
    estimator: BetaEstimator = "beta"

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise InputError(f"`threshold=` must lie between 0 and 1, not {self.threshold:g}")


class DeviceCompliance:
    """Models a device's history of compliance by each estimator, as observed and in each resample."""

    def __init__(self, compliant: Flags, criterion: Criterion, rng: np.random.Generator) -> None:
        """Cut the events into windows and fit them.

        Events run along the last axis, and no window spans two rows.
        """
        size = criterion.window
        whole = compliant[..., : compliant.shape[-1] // size * size].reshape(-1, size)
        counts = np.bincount(whole.sum(axis=1), minlength=size + 1)
        self.criterion, self.mean = criterion, float(compliant.mean())
        resamples = rng.multinomial(len(whole), counts / len(whole), _RESAMPLES)
        self.windows = np.vstack([counts, resamples]).astype(float)
        self.betas: dict[BetaEstimator, Betas] = {
            each: estimate(each, self.windows, criterion.threshold) for each in get_args(BetaEstimator)
        }


def assess(good: DeviceCompliance, bad: DeviceCompliance) -> ComplianceAssessment:
    """Estimate the false-negative and false-positive probabilities and the ROC curve of two devices."""
    chosen, threshold = good.criterion.estimator, good.criterion.threshold
    observed = _observed(good.windows, bad.windows, threshold)
    risks = {each: _risks(good.betas[each], bad.betas[each], observed) for each in good.betas}
    return ComplianceAssessment(
        **dict(risks[chosen]),
        estimator=chosen,
        threshold=threshold,
        window=good.criterion.window,
        estimators=risks,
        observed=observed,
        mean_threshold=MeanThreshold(
            good=good.mean, bad=bad.mean, p_fn=float(bad.mean > threshold), p_fp=float(good.mean <= threshold)
        ),
        good=_parameters(good.betas[chosen]),
        bad=_parameters(bad.betas[chosen]),
        roc=_roc(good.betas[chosen].below, bad.betas[chosen].below),
    )


def _parameters(fit: Betas) -> Beta:
    return Beta(alpha=fit.alpha[0], beta=fit.beta[0] if np.isfinite(fit.beta[0]) else None)


def _auc(good_below: Floats, bad_below: Floats) -> Floats:
    good, bad = (np.pad(each, ((0, 0), (1, 0))) for each in (good_below, bad_below))
    return np.trapezoid(bad, good).clip(0, 1)


def _interval(values: Floats) -> tuple[float, float]:
    """Return the 95% interval of the resamples, widened to hold the observed value in row 0."""
    low, high = np.quantile(values[1:], TAILS)
    return min(low, values[0]), max(high, values[0])


def _risks(good: Betas, bad: Betas, observed: Risks) -> Risks:
    figures = {"p_fn": 1 - bad.at_threshold, "p_fp": good.at_threshold, "auc": _auc(good.below, bad.below)}
    intervals: dict[str, OpenInterval] = {}
    for name, values in figures.items():
        low, high = _interval(values)
        # Resampling cannot draw a misjudged window where none was seen, so counting sets the limit.
        unseen = observed.intervals[name][1] if getattr(observed, name) == 0 else None
        intervals[name] = low, max(high, unseen or 0)
    return Risks(**{name: values[0] for name, values in figures.items()}, intervals=intervals)


def _roc(good_below: Floats, bad_below: Floats) -> list[RocPoint]:
    detections = np.array(
        [
            np.interp(_ROC_P_FP, np.append(0, good), np.append(0, bad))
            for good, bad in zip(good_below, bad_below, strict=True)
        ]
    )
    return [
        RocPoint(p_fp=p_fp, detection=values[0], low=low, high=high)
        for p_fp, values in zip(_ROC_P_FP, detections.T, strict=True)
        for low, high in [_interval(values)]
    ]


def _observed(good: Floats, bad: Floats, threshold: float) -> Risks:
    """Count the misjudged windows, with no model.

    Wilson's intervals keep some width even where no window was misjudged.
    """
    size = good.shape[1] - 1
    flagged = np.arange(size + 1) / size <= threshold
    tests = {
        name: stats.binomtest(int(windows[wrong].sum()), int(windows.sum()))
        for name, windows, wrong in (("p_fn", bad[0], ~flagged), ("p_fp", good[0], flagged))
    }
    auc = _auc(*(each.cumsum(axis=1) / each[0].sum() for each in (good, bad)))
    intervals: dict[str, OpenInterval] = {
        name: test.proportion_ci(method="wilson") for name, test in tests.items()
    }
    return Risks(
        **{name: test.statistic for name, test in tests.items()},
        auc=auc[0],
        intervals=intervals | {"auc": _interval(auc)},
    )

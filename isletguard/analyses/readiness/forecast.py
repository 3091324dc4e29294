"""Turns a history into a forecast and a verdict, beside the baselines of Al-Hamadi et al., section 7.2."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from isletguard.analyses.intervals import TAILS
from isletguard.analyses.readiness.growth import Fit, fit, floor_p_value
from isletguard.analyses.readiness.histories import FailureCounts, FailureHistory
from isletguard.analyses.readiness.results import (
    Backtest,
    CurvePoint,
    Decision,
    Observed,
    OpenInterval,
    Prediction,
    ReadinessForecast,
    ReleaseVerdict,
    VerdictReason,
)
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats

BUDGET_IN_HISTORIES = 10
_GOAL_LIMITS = (1e-30, 1e30)
_STALLED_P = 0.005
_FEWEST_FOR_A_FLOOR = 8
_FEWEST_TO_BACKTEST = 2
_CURVE_POINTS = 60
_VERDICTS: dict[VerdictReason, ReleaseVerdict] = {
    "target_met": "ready",
    "target_within_budget": "go on",
    "target_unconfirmed": "go on",
    "still_learning": "go on",
    "target_beyond_budget": "halt",
    "levelled_off": "halt",
    "stalled": "halt",
    "no_improvement": "halt",
}


@dataclass(frozen=True)
class ReliabilityGoal:
    """Holds the rate of misclassification to meet, and the time allowed for it."""

    target: float | None = None
    budget: float | None = None  # the time by which the target must be met
    least_gain: float = 0.0  # early stopping's δ

    def __post_init__(self) -> None:
        for name, amount in (("target", self.target), ("budget", self.budget)):
            if amount is not None and not _GOAL_LIMITS[0] <= amount <= _GOAL_LIMITS[1]:
                raise InputError(f"`{name}=` must be a number above 0, not {amount:g}")


def forecast(history: FailureHistory, goal: ReliabilityGoal) -> ReadinessForecast:
    """Fit the growth model to the history, and decide whether to release, go on training or halt."""
    fitted, counted, target = fit(history), history.by_interval(), goal.target
    best, plausible = fitted.best, fitted.plausible
    budget = goal.budget or BUDGET_IN_HISTORIES * history.end
    backtest, stalled = _backtest(history)
    learning = fitted.improving and not stalled
    intervals = {"lambda0": _interval(plausible.lambda0), "rate": _interval(plausible.rate(history.end))}
    if not fitted.lambda0_is_bounded:
        intervals["lambda0"] = intervals["lambda0"][0], None
    if fitted.improving:
        intervals["theta"] = _interval(plausible.theta)
    target_time = level_off_time = None
    if learning:
        level_off_time, intervals["level_off_time"] = (
            float(best.level_off_time),
            _interval(plausible.level_off_time),
        )
        if target:
            target_time, intervals["target_time"] = (
                float(best.time_of(target)),
                _interval(plausible.time_of(target)),
            )

    reason: VerdictReason
    if target and _meets(target, fitted, history):
        reason = "target_met"
    elif target and not learning and _may_meet(target, fitted, counted):
        reason = "target_unconfirmed"
    elif not learning:
        reason = "stalled" if fitted.improving else "no_improvement"
    elif target_time is None:
        reason = "levelled_off" if best.level_off_time <= history.end else "still_learning"
    elif target_time <= history.end:
        reason = "target_unconfirmed"
    else:
        reason = "target_within_budget" if target_time <= budget else "target_beyond_budget"

    horizon = min(max(2 * history.end, 1.2 * (target_time or 0)), budget) if learning else 0
    return ReadinessForecast(
        lambda0=float(best.lambda0),
        theta=float(best.theta) if fitted.improving else 0.0,
        verdict=_VERDICTS[reason],
        reason=reason,
        improving=fitted.improving,
        p_value=fitted.p_value,
        misclassifications=history.total,
        end=history.end,
        rate=float(best.rate(history.end)),
        target=target,
        target_time=target_time,
        level_off_time=level_off_time,
        budget=budget,
        intervals=intervals,
        dispersion=fitted.dispersion,
        baselines={
            "mean_threshold": _mean_threshold(counted, target),
            "early_stopping": _early_stopping(counted, goal.least_gain),
        },
        backtest=backtest,
        observed=[
            Observed(start=start, end=end, count=int(count), rate=rate)
            for start, end, count, rate in zip(
                counted.edges, counted.edges[1:], counted.counts, counted.rates, strict=False
            )
        ],
        curve=_curve(fitted, counted.edges[1] / 4, max(horizon, history.end)),
    )


def _interval(values: Floats) -> OpenInterval:
    low, high = np.quantile(values, TAILS).tolist()
    return low, high


def _last_rate_interval(counted: FailureCounts, dispersion: float) -> Floats:
    count, scale = counted.counts[-1] / dispersion, dispersion / counted.exposures[-1]
    return np.nan_to_num(stats.gamma.ppf(TAILS, [count, count + 1], scale=scale))


def _meets(target: float, fitted: Fit, history: FailureHistory) -> bool:
    """Tell whether the rate is shown to be under the target.

    The model alone never declares a detector ready: the last interval must bear it out.
    """
    counted, dispersion = history.by_interval(), fitted.dispersion
    if isinstance(history, FailureCounts):
        dispersion += history.shared_dispersion(history.edges[1:] > counted.edges[-2]).item()
    modelled = np.quantile(fitted.plausible.rate(counted.end), TAILS[1])
    measured = _last_rate_interval(counted, dispersion)[1]
    return bool(counted.rates[-1] <= target and min(modelled, measured) <= target)


def _may_meet(target: float, fitted: Fit, counted: FailureCounts) -> bool:
    """Tell whether the data leave it possible that the rate is under the target.

    The last interval is taken without the dispersion, which a late rise inflates and must not be excused by.
    """
    modelled = np.quantile(fitted.plausible.rate(counted.end), TAILS[0])
    return bool(max(modelled, _last_rate_interval(counted, 1)[0]) <= target)


def _backtest(history: FailureHistory) -> tuple[Backtest | None, bool]:
    """Forecast the second half from the first, and tell whether learning has stalled.

    It has stalled if the second half is flat, though the model says that it should fall.
    """
    first, second = history.halves()
    if len(first) < _FEWEST_TO_BACKTEST:
        return None, False
    fitted, earlier, exposure = fit(first), first.by_interval(), second.exposures.sum()
    means = fitted.plausible.count(second) / fitted.dispersion
    counts = fitted.dispersion * stream(0, "backtest").poisson(np.minimum(means, 1e18))
    low, high, utmost = np.quantile(counts, (*TAILS, 1 - _STALLED_P))

    def predicted(count: float) -> Prediction:
        return Prediction(count=count, error=count / second.total - 1 if second.total else None)

    backtest = Backtest(
        **dict(predicted(float(fitted.best.count(second)))),
        split=first.end,
        improving=fitted.improving,
        observed=second.total,
        interval=(low, high),
        baselines={
            "mean_rate": predicted(exposure * earlier.total / earlier.exposures.sum()),
            "last_rate": predicted(exposure * earlier.rates[-1]),
        },
    )
    whole = history.by_interval()
    has_floor = len(whole) >= _FEWEST_FOR_A_FLOOR and floor_p_value(whole) < _STALLED_P
    return backtest, (has_floor or second.total > utmost) and not fit(second).improving


def _mean_threshold(counted: FailureCounts, target: float | None) -> Decision:
    rate = counted.total / counted.exposures.sum()
    return Decision(verdict="ready" if target and rate <= target else "go on", time=counted.end, rate=rate)


def _early_stopping(counted: FailureCounts, least_gain: float) -> Decision:
    """Decide as early stopping would, with a patience of one interval."""
    rates = counted.rates
    stops = 1 + np.flatnonzero(rates[1:] >= np.minimum.accumulate(rates)[:-1] - least_gain)
    at = stops[0] if stops.size else len(rates) - 1
    return Decision(verdict="halt" if stops.size else "go on", time=counted.edges[at + 1], rate=rates[at])


def _curve(fitted: Fit, start: float, end: float) -> list[CurvePoint]:
    times = np.geomspace(start, end, _CURVE_POINTS)
    bounds = (np.quantile(fitted.plausible.rate(time), TAILS) for time in times)
    return [
        CurvePoint(time=time, rate=float(fitted.best.rate(time)), low=low, high=high)
        for time, (low, high) in zip(times, bounds, strict=True)
    ]

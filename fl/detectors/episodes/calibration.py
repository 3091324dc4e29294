"""Calibration on the device: how this person's glucose answers to insulin and food, and how surely.

For each horizon a ridge regression corrects the first tier's forecast, knowing the insulin and food
that came after it was made. It is shrunk towards no correction, so any length of history will do.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from isletguard.core.signals import Flags, Floats, Signals
from isletguard.fl.detectors.episodes import filters, forecast
from isletguard.fl.detectors.episodes.forecast import GlucoseState, GlucoseTracker
from isletguard.fl.detectors.episodes.patient_stats import PatientStats, spread, to_level
from isletguard.fl.examples import Predictor
from isletguard.fl.windows import earlier

HORIZONS = (1, 3, 6, 12, 24, 36, 48)
AHEAD = (1, 6)
# For each horizon, the first tier's nearest.
SOURCES = tuple(min(index, len(forecast.HORIZONS) - 1) for index in range(len(HORIZONS)))
_USUAL_ERRORS = (0.15, 0.32, 0.52, 0.8, 1.15, 1.3, 1.4)
_REGRESSORS = [filters.regressors(horizon) for horizon in HORIZONS]
_PRESENT = filters.regressors(0)
_FORESIGHT_SHRINKAGE = 150.0


@dataclass(frozen=True)
class Correction:
    """Of the first tier's forecast change, with one entry for each horizon."""

    filters: Floats
    trust: Floats  # the weight of that forecast
    offsets: Floats
    scales: Floats  # the usual size of what is left unexplained

    @classmethod
    def stacked(cls, fits: Sequence["Correction"]) -> Self:
        return cls(*(np.array(part, np.float32) for part in zip(*map(astuple, fits), strict=True)))

    def correct(self, change: Floats, filtered: Floats) -> Floats:
        return self.trust * change + filtered + self.offsets


@dataclass(frozen=True)
class Calibration:
    stats: PatientStats
    hindsight: Correction  # of forecasts made earlier, knowing the insulin and food since
    foresight: Correction  # of the forecasts that the monitor shows, from the past alone

    @classmethod
    def fit(cls, history: Signals, estimator: Predictor) -> Self:
        """From an attack-free history, which may be empty."""
        history = history if history.steps else Signals.unknown(1)
        stats = PatientStats.of(history)
        course = GlucoseTracker(stats).follow(history[None])
        changes, past = forecast_changes(course, estimator)[0], course.past[0]
        level, age = course.level[0], course.age[0]

        def fit(horizon: int, basis: Floats, lag: int) -> Correction:
            """The regressors are taken `lag` steps before the reading that they are to explain."""
            index = HORIZONS.index(horizon)
            expected = earlier(changes[:, SOURCES[index]], horizon)
            terms = np.column_stack(
                [earlier(filters.apply(basis, past).T, lag).T, expected, np.ones_like(level)]
            )
            rows = comparable(horizon, age, earlier(age, horizon), course.unbroken[0])
            terms, errors = terms[rows], (level - earlier(level, horizon) - expected)[rows]
            # Overlapping horizons repeat each other, so longer ones are shrunk more.
            penalty = horizon * (_FORESIGHT_SHRINKAGE if lag else 1.0) * np.eye(terms.shape[1])
            weights = np.linalg.solve(terms.T @ terms + penalty, terms.T @ errors)
            scale = np.array(spread(errors - terms @ weights, _USUAL_ERRORS[index]))
            return Correction(np.tensordot(weights[:-2], basis, 1), 1 + weights[-2], weights[-1], scale)

        hindsight = [fit(horizon, basis, 0) for horizon, basis in zip(HORIZONS, _REGRESSORS, strict=True)]
        foresight = [fit(horizon, _PRESENT, horizon) for horizon in AHEAD]
        return cls(stats, Correction.stacked(hindsight), Correction.stacked(foresight))


def forecast_changes(course: GlucoseState, estimator: Predictor) -> Floats:
    return to_level(course.forecasts_mg_dl(estimator)) - course.level[..., None]


def comparable(horizon: Floats | int, age: Floats, age_then: Floats, unbroken: Floats) -> Flags:
    """Whether there is a reading now, and a forecast for it that began from a fresh one."""
    return (age == 0) & (age_then <= horizon // 3) & (unbroken > horizon + forecast.WINDOW)

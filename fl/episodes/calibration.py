"""Calibration on the device: how this person's glucose answers to insulin and food, and how surely.

For each horizon a ridge regression corrects the first tier's forecast, knowing the insulin and food
that came after it was made. It is shrunk towards no correction, so any length of history will do.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fl.episodes import filters, forecast
from fl.episodes.forecast import Course, Follower
from fl.episodes.habits import Habits, spread, to_level
from fl.examples import Predictor
from fl.signals import Flags, Floats, Signals
from fl.windows import earlier

HORIZONS = (1, 3, 6, 12, 24, 36, 48)
# For each horizon, the first tier's nearest.
SOURCES = tuple(min(place, len(forecast.HORIZONS) - 1) for place in range(len(HORIZONS)))
_USUAL_ERRORS = (0.15, 0.32, 0.52, 0.8, 1.15, 1.3, 1.4)
_REGRESSORS = [filters.regressors(horizon) for horizon in HORIZONS]
_SHRINKAGE = 1.0


@dataclass(frozen=True)
class Calibration:
    habits: Habits
    corrections: Floats  # a filter for each horizon
    trust: Floats  # the weight of the first tier's forecast
    offsets: Floats
    scales: Floats  # the usual size of what is left unexplained

    @classmethod
    def fit(cls, history: Signals, estimator: Predictor) -> Self:
        """From an attack-free history, which may be empty."""
        history = history if history.steps else Signals.unknown(1)
        habits = Habits.of(history)
        course = Follower(habits).follow(history[None])
        changes = forecast_changes(course, course.forecasts_mg_dl(estimator))[0]
        level, age = course.level[0], course.age[0]
        fits = []
        for horizon, source, basis, usual in zip(HORIZONS, SOURCES, _REGRESSORS, _USUAL_ERRORS, strict=True):
            expected = earlier(changes[:, source], horizon)
            terms = np.column_stack([filters.apply(basis, course.past[0]), expected, np.ones_like(level)])
            rows = comparable(horizon, age, earlier(age, horizon), course.unbroken[0])
            terms, errors = terms[rows], (level - earlier(level, horizon) - expected)[rows]
            # Overlapping horizons repeat each other, so longer ones are shrunk more.
            penalty = _SHRINKAGE * horizon * np.eye(terms.shape[1])
            weights = np.linalg.solve(terms.T @ terms + penalty, terms.T @ errors)
            scale = spread(errors - terms @ weights, usual)
            fits.append((np.tensordot(weights[:-2], basis, 1), 1 + weights[-2], weights[-1], scale))
        return cls(habits, *(np.array(part, np.float32) for part in zip(*fits, strict=True)))


def forecast_changes(course: Course, forecasts_mg_dl: Floats) -> Floats:
    return to_level(forecasts_mg_dl) - course.level[..., None]


def comparable(horizon: Floats | int, age: Floats, age_then: Floats, unbroken: Floats) -> Flags:
    """Whether there is a reading now, and a forecast for it that began from a fresh one."""
    return (age == 0) & (age_then <= horizon // 3) & (unbroken > horizon + forecast.WINDOW)

"""Learns on the device how a person's glucose responds to insulin and food, and how predictably.

For each horizon a ridge regression corrects the first tier's forecast, knowing the insulin and food that
came after it was made. It is shrunk towards no correction, so any length of history will do.
"""

from collections.abc import Iterator, Sequence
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
AHEAD = (1, 6)  # the horizons of the forecasts that the monitor shows
# For each horizon, the index of the first tier's nearest one.
SOURCES = tuple(min(index, len(forecast.HORIZONS) - 1) for index in range(len(HORIZONS)))
_USUAL_ERRORS = (0.15, 0.32, 0.52, 0.8, 1.15, 1.3, 1.4)
_REGRESSORS = [filters.regressors(horizon) for horizon in HORIZONS]
_PRESENT = filters.regressors(0)
_FORESIGHT_SHRINKAGE = 150.0


@dataclass(frozen=True)
class Correction:
    """Corrects the change that the first tier forecasts. Each field has one entry for each horizon."""

    filters: Floats
    trust: Floats  # the weight of that forecast
    offsets: Floats
    scales: Floats  # the usual size of what is left unexplained

    @classmethod
    def stacked(cls, fits: Sequence["Correction"]) -> Self:
        """Combine the corrections of single horizons."""
        return cls(*(np.array(part, np.float32) for part in zip(*map(astuple, fits), strict=True)))

    def correct(self, change: Floats, filtered: Floats) -> Floats:
        """Return the corrected change, given the first tier's and the output of `filters`."""
        return self.trust * change + filtered + self.offsets


@dataclass(frozen=True)
class Calibration:
    """Holds all that is fitted to one person: their statistics, and the corrections of forecasts."""

    stats: PatientStats
    hindsight: Correction  # of forecasts made earlier, knowing the insulin and food since
    foresight: Correction  # of the forecasts that the monitor shows, from the past alone

    @classmethod
    def fit(cls, history: Signals, estimator: Predictor) -> Self:
        """Fit to an attack-free history, which may be empty."""
        return cls.fit_without(history, estimator, [slice(0)])[0]

    @classmethod
    def fit_without(cls, history: Signals, estimator: Predictor, parts: Sequence[slice]) -> list[Self]:
        """Fit once for each part of the history, with corrections that have not seen that part."""
        history = history if history.steps else Signals.unknown(1)
        stats = PatientStats.of(history)
        state = GlucoseTracker(stats).follow(stats.calibrated(history)[None])
        changes, past = forecast_changes(state, estimator)[0], state.past[0]
        level, age = state.level[0], state.age[0]

        def fit(horizon: int, basis: Floats, lag: int) -> Iterator[Correction]:
            """Fit one horizon, with regressors from `lag` steps before the reading that they explain."""
            index = HORIZONS.index(horizon)
            expected = earlier(changes[:, SOURCES[index]], horizon)
            all_terms = np.column_stack(
                [earlier(filters.apply(basis, past).T, lag).T, expected, np.ones_like(level)]
            )
            all_errors = level - earlier(level, horizon) - expected
            # Overlapping horizons repeat each other, so longer ones are shrunk more.
            penalty = horizon * (_FORESIGHT_SHRINKAGE if lag else 1.0) * np.eye(all_terms.shape[1])
            for part in parts:
                rows = comparable(horizon, age, earlier(age, horizon), state.unbroken[0])
                rows[part] = False
                terms, errors = all_terms[rows], all_errors[rows]
                weights = np.linalg.solve(terms.T @ terms + penalty, terms.T @ errors)
                scale = np.array(spread(errors - terms @ weights, _USUAL_ERRORS[index]))
                yield Correction(np.tensordot(weights[:-2], basis, 1), 1 + weights[-2], weights[-1], scale)

        hindsight = [fit(horizon, basis, 0) for horizon, basis in zip(HORIZONS, _REGRESSORS, strict=True)]
        foresight = [fit(horizon, _PRESENT, horizon) for horizon in AHEAD]
        return [
            cls(
                stats,
                Correction.stacked([*map(next, hindsight)]),
                Correction.stacked([*map(next, foresight)]),
            )
            for _ in parts
        ]


def forecast_changes(state: GlucoseState, estimator: Predictor) -> Floats:
    """Return the change of level that the first tier forecasts, by horizon."""
    return to_level(state.forecasts_mg_dl(estimator)) - state.level[..., None]


def comparable(horizon: Floats | int, age: Floats, age_then: Floats, unbroken: Floats) -> Flags:
    """Flag the steps that have a reading, and a forecast for it that began from a fresh one."""
    return (age == 0) & (age_then <= horizon // 3) & (unbroken > horizon + forecast.WINDOW)

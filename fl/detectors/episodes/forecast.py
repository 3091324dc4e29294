"""Prepares the first tier, which forecasts glucose from recent readings and the insulin and food on board."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from isletguard.core.signals import STEPS_PER_HOUR, Floats, Integers, Signals
from isletguard.fl.detectors.episodes import filters
from isletguard.fl.detectors.episodes.patient_stats import PatientStats, to_level, to_mg_dl
from isletguard.fl.detectors.episodes.sliding_window import SlidingWindow
from isletguard.fl.examples import Examples, Predictor, predict_each
from isletguard.fl.network import squash
from isletguard.fl.windows import later

HORIZONS = (1, 3, 6, 12)
WINDOW = 5
FEATURES = 6 + filters.DRIVERS
# After a gap this long, what went before says too little, and the detector warms up again.
LONG_GAP_STEPS = 3 * STEPS_PER_HOUR
_UNITS_MG_DL = np.array([5, 12, 20, 30], np.float32)
_LOW_MG_DL = 68
_DRIVERS = np.stack(filters.drivers())


@dataclass(frozen=True)
class GlucoseState:
    """Holds a person's glucose, insulin and food over some steps. Each array starts (row, time)."""

    past: Floats  # (..., channel, step), for the filters
    level: Floats  # of the latest reading
    age: Floats  # steps since that reading
    unbroken: Floats  # steps since the last long gap
    drivers: Floats  # (..., driver)
    windows: Floats  # the estimator's input

    def forecasts_mg_dl(self, estimator: Predictor) -> Floats:
        """Forecast glucose as (..., horizon), from the latest reading however old it is."""
        change_mg_dl = _UNITS_MG_DL * predict_each(estimator, self.windows)
        return np.maximum(to_mg_dl(self.level)[..., None] + change_mg_dl, 20)


class GlucoseTracker:
    """Turns signals into a `GlucoseState`, keeping the past that the next steps will need."""

    def __init__(self, stats: PatientStats) -> None:
        self._stats = stats
        self._latest = SlidingWindow(1, (stats.level, LONG_GAP_STEPS, 0))
        self._past = SlidingWindow(filters.STEPS - 1, (stats.level, 0, 0, 0))
        self._inputs = SlidingWindow(WINDOW - 1, np.zeros(FEATURES))

    def branch(self, starts: Integers) -> Self:
        """Return a tracker with a row for each start, as this one was at that point of its last stretch."""
        branch = copy(self)
        branch._latest, branch._past, branch._inputs = (
            window.branch(starts) for window in (self._latest, self._past, self._inputs)
        )
        return branch

    def follow(self, signals: Signals) -> GlucoseState:
        """Take in the next steps, as (row, time), and return the state at each."""
        stats, glucose = self._stats, signals.glucose_mg_dl
        level, age, unbroken = self._carry_forward(to_level(glucose))
        level_before, age_before, _ = np.moveaxis(
            self._latest.extend(np.stack([level, age, unbroken], axis=-1))[..., 0], -1, 0
        )
        insulin = known(signals.basal_u / stats.basal_u - 1) + known(signals.bolus_u / stats.basal_u)
        carbs = known(signals.carbs_g / stats.carbs_g)
        channels = np.stack([level, insulin, carbs, 3 * (glucose < _LOW_MG_DL)], axis=-1)
        past = np.ascontiguousarray(self._past.extend(channels))
        drivers = filters.apply(_DRIVERS, past)
        change_mg_dl = np.where(age_before < 3, (glucose - to_mg_dl(level_before)) / (age_before + 1), np.nan)
        columns = [change_mg_dl / 8, level, carbs / 40, insulin / 20, np.minimum(age, 2)]
        columns.append(np.full_like(level, np.log(stats.change_mg_dl / 6)))
        inputs = squash(np.concatenate([np.stack(columns, axis=-1), drivers / 2], axis=-1))
        return GlucoseState(past, level, age, unbroken, drivers, self._inputs.extend(inputs).swapaxes(-1, -2))

    def _carry_forward(self, readings: Floats) -> tuple[Floats, Floats, Floats]:
        """Return at each step the latest reading, its age, and the steps since the last long gap."""
        level, age, unbroken = np.moveaxis(self._latest.last, -1, 0)
        steps = np.arange(readings.shape[1])
        read_at = np.maximum.accumulate(np.where(np.isnan(readings), -1 - age, steps), axis=1)
        latest = np.take_along_axis(readings, np.maximum(read_at, 0).astype(int), axis=1)
        ages = np.minimum(steps - read_at, LONG_GAP_STEPS)
        broken_at = np.maximum.accumulate(np.where(ages == LONG_GAP_STEPS, steps, -1 - unbroken), axis=1)
        return np.where(read_at < 0, level, latest), ages, np.minimum(steps - broken_at, filters.STEPS)


def known(values: Floats) -> Floats:
    """Replace NaN with zero, for values whose usual size is zero."""
    return np.where(np.isnan(values), 0.0, values)


def estimator_examples(stats: PatientStats, signals: Signals) -> Examples:
    """Pair each step's window with the change of glucose over each horizon."""
    signals = stats.calibrated(signals)
    glucose = signals.glucose_mg_dl
    changes_mg_dl = np.stack([later(glucose, horizon) - glucose for horizon in HORIZONS], axis=-1)
    return Examples(GlucoseTracker(stats).follow(signals[None]).windows[0], changes_mg_dl / _UNITS_MG_DL)

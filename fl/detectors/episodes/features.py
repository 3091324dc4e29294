"""The second tier's inputs: errors of forecasts made 5 minutes to 4 hours ago, and of pump and messages."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from isletguard.core.signals import STEPS_PER_HOUR, Flags, Floats, Integers, Signals
from isletguard.fl.detectors.episodes import filters, forecast
from isletguard.fl.detectors.episodes.calibration import (
    AHEAD,
    HORIZONS,
    SOURCES,
    Calibration,
    comparable,
    forecast_changes,
)
from isletguard.fl.detectors.episodes.forecast import GlucoseState, GlucoseTracker, known
from isletguard.fl.detectors.episodes.patient_stats import dose_error_u, reservoir_error_u, to_mg_dl
from isletguard.fl.detectors.episodes.replay import ReplayDetector
from isletguard.fl.detectors.episodes.sliding_window import SlidingWindow
from isletguard.fl.examples import Predictor
from isletguard.fl.network import squash

WARM_UP_STEPS = 2 * STEPS_PER_HOUR
# The classifier reads the features as they were this many steps ago.
LAGS = (42, 30, 20, 12, 6, 0)
_SPAN = max(HORIZONS)

# The layout of a step's features: a glucose error for each horizon, these four, then flags and context.
DROPOUTS, DOSE, RESERVOIR, TIMING = range(len(HORIZONS), len(HORIZONS) + 4)
ERRORS = TIMING + 1
# Each device error has a flag that says whether it could be checked.
CHECKED = {DOSE: ERRORS, RESERVOIR: ERRORS + 1, TIMING: ERRORS + 2}
FEATURES = 67
# Next come seven more in units of the person's usual error, and then the rest.
CONTEXT = slice(ERRORS + len(CHECKED) + 7, None)
IN_USUAL_ERRORS = np.r_[: len(HORIZONS), ERRORS + len(CHECKED) : CONTEXT.start]
_ERROR_UNIT = 1.5
_JUMP_MG_DL = 30  # cubed, so that ordinary changes vanish beside a forger's

_HORIZONS = np.array(HORIZONS)
_THEN = _SPAN - _HORIZONS
_MEAN_STEPS = np.array([6, 12, 24, 48])
_MEANS = ((np.arange(_SPAN)[::-1, None] < _MEAN_STEPS) / _MEAN_STEPS).astype(np.float32)
_LEVEL_FILTERS = np.stack([filters.level(0) - filters.level(ago) for ago in (*HORIZONS, 2)])
_FILTERED = np.s_[: len(HORIZONS), len(HORIZONS) : -len(_LEVEL_FILTERS), -len(_LEVEL_FILTERS) :]
_AHEAD_SOURCES = [forecast.HORIZONS.index(horizon) for horizon in AHEAD]


@dataclass(frozen=True)
class Observation:
    """Each array starts (row, time)."""

    forecasts_mg_dl: Floats  # (..., for 5 and 30 minutes on); NaN without a reading
    errors: Floats  # (..., error), in units of their usual size; zero where unknown
    ready: Flags  # warmed up
    features: Floats  # (..., feature, step), a view of the last hours

    def windows(self) -> Floats:
        return self.features[..., -1 - np.array(LAGS)].swapaxes(-1, -2)

    def largest_error(self) -> Floats:
        """What a plain threshold would look at."""
        return np.where(self.ready, np.abs(self.errors).max(axis=-1), np.nan)


class FeatureExtractor:
    """Follows one person. Any cutting of their signals into stretches gives the same observations."""

    def __init__(self, calibration: Calibration, estimator: Predictor, past: Signals | None = None) -> None:
        """`past` came before all that will be observed, and is known again if it is replayed."""
        self._replay = ReplayDetector()
        if past is not None and past.steps:
            self._replay.update(np.append(past.glucose_mg_dl, np.nan)[None])
        self._calibration = calibration
        self._estimator = estimator
        self._filters = np.concatenate(
            [calibration.hindsight.filters, calibration.foresight.filters, _LEVEL_FILTERS]
        )
        self._tracker = GlucoseTracker(calibration.stats)
        level = calibration.stats.level
        self._earlier = SlidingWindow(
            _SPAN, (*np.zeros(len(forecast.HORIZONS)), forecast.LONG_GAP_STEPS, np.nan)
        )
        self._averaged = SlidingWindow(_SPAN - 1, (0, 1, 1, 0, 0, level, level**2, 0, 0, 0, 0))
        self._features = SlidingWindow(max(LAGS), np.zeros(FEATURES))

    def branch(self, starts: Integers) -> Self:
        """A watcher with a row for each start, as this one was before that step of its last stretch."""
        branch = copy(self)
        branch._tracker, branch._replay = self._tracker.branch(starts), self._replay.branch(starts)
        branch._earlier, branch._averaged, branch._features = (
            memory.branch(starts) for memory in (self._earlier, self._averaged, self._features)
        )
        return branch

    def observe(self, signals: Signals) -> Observation:
        stats, course = self._calibration.stats, self._tracker.follow(signals)
        changes = forecast_changes(course, self._estimator)
        earlier = self._earlier.extend(
            np.concatenate([changes, _columns(course.age, signals.reservoir_u)], axis=-1)
        )
        filtered = filters.apply(self._filters, course.past)
        past, ahead, moved = (filtered[..., part] for part in _FILTERED)
        ahead = self._calibration.foresight.correct(changes[..., _AHEAD_SOURCES], ahead)
        surprise, expected = self._glucose_errors(course, earlier, past, moved[..., :-1])
        device_errors = self._device_errors(signals, earlier[..., -1, -2])

        one_step, half_hour, two_hours = surprise[..., 0], surprise[..., 2], surprise[..., 4]
        terms = _columns(
            one_step,
            one_step**2,
            half_hour**2,
            half_hour * expected[..., 2],  # negative when glucose ignores insulin and food
            two_hours * expected[..., 4],
            course.level,
            course.level**2,
            course.age == 1,
            known(signals.basal_u / stats.basal_u - 1),
            (course.age == 0) & (np.abs(moved[..., 0]) < 1e-3),
            one_step * self._calibration.hindsight.scales[0] * to_mg_dl(course.level - moved[..., 0] / 2) / 4,
        )
        recent = self._averaged.extend(terms)
        # Each is (row, time, the four lengths of mean).
        drift, rough, rough_30, follows_30, follows_120, level, level_squared, dropouts, basal, flat, _ = (
            np.moveaxis(recent @ _MEANS, -2, 0)
        )
        errors = np.concatenate([surprise, 36 * dropouts[..., 2:3], known(device_errors)], axis=-1)
        jumps = recent[..., -1, :] / _JUMP_MG_DL
        swing = np.sqrt(np.maximum(level_squared - level**2, 0)) / stats.level_spread
        features = [
            errors / _ERROR_UNIT,
            ~np.isnan(device_errors),
            drift * np.sqrt(_MEAN_STEPS) / _ERROR_UNIT,
            expected[..., (2, 3, 4)] / _ERROR_UNIT,
            3 * swing[..., 1:] - 1,
            level[..., (1, 3)] - stats.level,
            basal[..., (1, 3)],
            4 * flat[..., (1, 2)] ** 3,
            course.drivers / 2,
            *_texture(recent[..., -1, :]),
            moved[..., (-1, 3)] * (3, 1) / stats.level_spread,
            _columns(
                rough[..., 1] - 1,
                rough[..., 3] - 1,
                rough_30[..., 2] - 1,
                follows_30[..., 2],
                follows_120[..., 2],
                recent[..., 0, :].max(axis=-1) / 3 - 0.7,
                recent[..., 0, :].min(axis=-1) / 3 + 0.7,
                jumps[..., -1] ** 3,
                jumps.max(axis=-1) ** 3,
                jumps.min(axis=-1) ** 3,
                5 * self._replay.update(signals.glucose_mg_dl),
                course.level,
                (course.level - stats.level) / stats.level_spread,
                np.minimum(course.age, WARM_UP_STEPS) / 6,
                np.isnan(signals.basal_u),
                np.isnan(signals.carbs_g),
                np.full_like(one_step, 1 - stats.experience),
                np.full_like(one_step, np.log(stats.change_mg_dl / 6)),
                np.minimum(course.unbroken / (2 * _SPAN), 1) - 1,
            ),
        ]
        return Observation(
            np.where(
                course.age[..., None] == 0,
                np.clip(to_mg_dl(course.level[..., None] + ahead), 20, 600),
                np.nan,
            ),
            errors,
            course.unbroken > WARM_UP_STEPS,
            self._features.extend(squash(np.concatenate(features, axis=-1))),
        )

    def _glucose_errors(
        self, course: GlucoseState, earlier: Floats, filtered: Floats, moved: Floats
    ) -> tuple[Floats, Floats]:
        """By horizon: the error and the change expected, both in usual errors."""
        hindsight = self._calibration.hindsight
        expected = hindsight.correct(earlier[..., SOURCES, _THEN], filtered)
        usable = comparable(
            _HORIZONS, course.age[..., None], earlier[..., -2, _THEN], course.unbroken[..., None]
        )
        scale = usable / hindsight.scales
        return (moved - expected) * scale, expected * scale

    def _device_errors(self, signals: Signals, reservoir_before_u: Floats) -> Floats:
        stats = self._calibration.stats
        ratios = np.maximum(_columns(*signals.delays_ms), 1e-3) / stats.delays_ms
        return _columns(
            dose_error_u(signals) / stats.dose_tolerance_u,
            reservoir_error_u(signals, reservoir_before_u) / stats.reservoir_tolerance_u,
            np.fmax.reduce(np.abs(np.log(ratios)), axis=-1) / 0.5,
        )


def _texture(errors_mg_dl: Floats) -> list[Floats]:
    """The grain of the last hours' one-step errors, in which a forger's noise differs from a sensor's.

    Their typical size, that of their changes, and how each follows from the one before.
    """
    size = np.log1p(np.abs(errors_mg_dl)) @ _MEANS[:, 1:]
    change = np.log1p(np.abs(np.diff(errors_mg_dl))) @ _MEANS[1:, 1:]
    products = (errors_mg_dl[..., 1:] * errors_mg_dl[..., :-1]) @ _MEANS[1:, 2:]
    return [4 * size - 5.5, 4 * change - 6, 4 * products / (errors_mg_dl**2 @ _MEANS[:, 2:] + 1)]


def _columns(*series: Floats | Flags) -> Floats:
    return np.stack(series, axis=-1)


def bare(windows: Floats) -> Floats:
    """The windows as they would be with command, reservoir and timing unknown."""
    windows = windows.copy()
    windows[..., [*CHECKED, *CHECKED.values()]] = 0
    return windows

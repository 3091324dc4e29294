"""Computes the default classifier's inputs: the errors of forecasts, pump and messages, and their context.

FEATURE_GROUPS names the features in their order. The constants that shift and scale a feature only bring
its everyday values near the range from −1 to 1. Any change to them changes the trained models.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from isletguard.core.signals import STEP_MIN, STEPS_PER_HOUR, Flags, Floats, Integers, Signals
from isletguard.fl.detectors.episodes import checks, filters, forecast, replay
from isletguard.fl.detectors.episodes.calibration import (
    AHEAD,
    HORIZONS,
    SOURCES,
    Calibration,
    comparable,
    forecast_changes,
)
from isletguard.fl.detectors.episodes.forecast import GlucoseState, GlucoseTracker, known
from isletguard.fl.detectors.episodes.patient_stats import (
    PatientStats,
    dose_error_u,
    reservoir_error_u,
    to_mg_dl,
)
from isletguard.fl.detectors.episodes.sliding_window import SlidingWindow
from isletguard.fl.examples import Predictor
from isletguard.fl.network import squash

WARM_UP_STEPS = 2 * STEPS_PER_HOUR
# The classifier reads the features as they were this many steps ago.
LAGS = (42, 30, 20, 12, 6, 0)
_SPAN = max(HORIZONS)

# The lengths of the running means, and the horizons of the calibrated forecasts.
_MEANS_MIN = (30, 60, 120, 240)
_HORIZONS_MIN = tuple(STEP_MIN * horizon for horizon in HORIZONS)
# The horizons over which the change of glucose is known. The last serves only as a feature.
_MOVES_MIN = (*_HORIZONS_MIN, 10)
_DEVICE_SIGNALS = ("dose", "reservoir", "timing")


def _minutes(*lengths_min: int) -> tuple[str, ...]:
    return tuple(f"{length}_min" for length in lengths_min)


# Each group with its members, in the order in which the classifier reads them. A member in minutes is a
# forecast's horizon, or the length of the past that a statistic covers. A level is a logarithm of glucose.
FEATURE_GROUPS: dict[str, tuple[str, ...]] = {
    # Each reading less its calibrated forecast, in usual errors.
    "glucose_error": _minutes(*_HORIZONS_MIN),
    # How often readings began to go missing.
    "dropouts": _minutes(120),
    # Dose against command, reservoir against dose, and message delays against the usual; zero if unknown.
    "device_error": _DEVICE_SIGNALS,
    # Whether each of those could be checked.
    "device_checked": _DEVICE_SIGNALS,
    # The mean one-step error, which a slow drift moves.
    "mean_error": _minutes(*_MEANS_MIN),
    # The change that the forecast expected, in usual errors.
    "expected_change": _minutes(30, 60, 120),
    # The standard deviation of the level, over the person's usual one.
    "level_spread": _minutes(60, 120, 240),
    # The mean level and the mean basal rate, against the person's usual ones.
    "mean_level": _minutes(60, 240),
    "mean_basal": _minutes(60, 240),
    # The share of readings that equal the one before.
    "flat_share": _minutes(60, 120),
    # Insulin and food as they act now, by when their action peaks.
    "acting": filters.DRIVER_NAMES,
    # The texture of the one-step errors, in which a forger's noise differs from a sensor's: their size,
    # the size of their changes, and their correlation with the error before.
    "noise_size": _minutes(60, 120, 240),
    "noise_change": _minutes(60, 120, 240),
    "noise_autocorrelation": _minutes(120, 240),
    # The change of the level, over its usual spread.
    "level_change": _minutes(10, 60),
    # The mean square of the errors at a horizon.
    "squared_error": ("5_min_over_60_min", "5_min_over_240_min", "30_min_over_120_min"),
    # The error times the expected change, over two hours: negative when glucose ignores insulin and food.
    "response": _minutes(30, 120),
    # The extreme one-step errors of four hours, in usual errors, and cubed in mg/dL to single out jumps.
    "extreme_error": ("highest", "lowest"),
    "jump": ("latest", "highest", "lowest"),
    # How unlikely by chance an exact repeat of earlier readings is; zero without one.
    "replay": ("surprise",),
    # The latest reading, on the common scale and on the person's own, and the time since it.
    "reading": ("level", "standard_score", "age"),
    "unknown": ("basal", "carbs"),
    # How much calibration history is lacking, and the person's usual change in a step.
    "calibration": ("shortfall", "usual_change"),
    # How much of the eight hours of memory has yet to fill since the start or the last long gap.
    "memory": ("shortfall",),
}
FEATURE_NAMES = tuple(f"{group}.{member}" for group, members in FEATURE_GROUPS.items() for member in members)
FEATURES = len(FEATURE_NAMES)


def indices_of(*groups: str) -> list[int]:
    """Return the indices in FEATURE_NAMES of these groups' features."""
    return [FEATURE_NAMES.index(f"{group}.{member}") for group in groups for member in FEATURE_GROUPS[group]]


# The errors come first, so these index `Observation.errors` as well as the features.
(DROPOUTS,) = indices_of("dropouts")
DOSE, RESERVOIR, TIMING = indices_of("device_error")
# For each device error, the flag that says whether it could be checked.
CHECKED = dict(zip(indices_of("device_error"), indices_of("device_checked"), strict=True))
# Training varies these two sets of features, to make an example a little like another person's.
IN_USUAL_ERRORS = indices_of("glucose_error", "mean_error", "expected_change")
CONTEXT = slice(indices_of("level_spread")[0], None)

_ERROR_UNIT = 1.5  # in usual errors
_JUMP_MG_DL = 30  # cubed, so that ordinary changes vanish beside a forger's
_DROPOUT_WEIGHT = 36  # one dropout in two hours counts as 1.5 usual errors
_SHORT_CHANGE_WEIGHT = 3  # of the change over 10 minutes, beside that over an hour
_FLAT_LEVEL = 1e-3  # a smaller change of level is none
_USUAL_LOG_DELAY = 0.5  # the usual size of the logarithm of a delay over the usual delay
_FORECAST_RANGE_MG_DL = (20, 600)

_HORIZONS = np.array(HORIZONS)
_THEN = _SPAN - _HORIZONS  # in a window of earlier steps, the index at which each horizon began
_MEAN_STEPS = np.array(_MEANS_MIN) // STEP_MIN
_MEANS = ((np.arange(_SPAN)[::-1, None] < _MEAN_STEPS) / _MEAN_STEPS).astype(np.float32)
_MOVE_FILTERS = np.stack([filters.level(0) - filters.level(ago // STEP_MIN) for ago in _MOVES_MIN])
# An extractor applies the hindsight, foresight and move filters together. These cut the result apart.
_FILTERED = np.s_[: len(HORIZONS), len(HORIZONS) : -len(_MOVE_FILTERS), -len(_MOVE_FILTERS) :]
_AHEAD_SOURCES = [forecast.HORIZONS.index(horizon) for horizon in AHEAD]
# The channels that are kept of earlier steps: the first tier's forecasts, and then these.
_AGE, _RESERVOIR_U = len(forecast.HORIZONS), len(forecast.HORIZONS) + 1


@dataclass(frozen=True)
class Observation:
    """Holds what a feature extractor computes from a stretch of steps. Each array starts (row, time)."""

    forecasts_mg_dl: Floats  # (..., for 5 and 30 minutes on); NaN without a reading
    errors: Floats  # (..., error), in units of their usual size; zero where unknown
    checks: Floats  # (..., check), the values that `checks.CHECK_LIMITS` bound
    ready: Flags  # warmed up
    features: Floats  # (..., feature, step), a view of the last hours

    def windows(self) -> Floats:
        """Return the classifier's input at each step, as (row, time, lag, feature)."""
        return self.features[..., -1 - np.array(LAGS)].swapaxes(-1, -2)

    def largest_error(self) -> Floats:
        """Return the size of the largest error at each step, which a plain threshold would look at."""
        return np.where(self.ready, np.abs(self.errors).max(axis=-1), np.nan)


class FeatureExtractor:
    """Computes one person's features as their signals arrive.

    Any cutting of the signals into stretches gives the same observations.
    """

    def __init__(self, calibration: Calibration, estimator: Predictor, past: Signals | None = None) -> None:
        """Start after `past`, which serves only to recognise a replay of it."""
        self._replay = replay.ReplayDetector()
        if past is not None and past.steps:
            self._replay.update(np.append(past.glucose_mg_dl, np.nan)[None])
        self._calibration = calibration
        self._estimator = estimator
        self._filters = np.concatenate(
            [calibration.hindsight.filters, calibration.foresight.filters, _MOVE_FILTERS]
        )
        self._tracker = GlucoseTracker(calibration.stats)
        self._earlier = SlidingWindow(
            _SPAN, (*np.zeros(len(forecast.HORIZONS)), forecast.LONG_GAP_STEPS, np.nan)
        )
        usual = _usual_terms(calibration.stats)
        self._terms, self._averaged = list(usual), SlidingWindow(_SPAN - 1, list(usual.values()))
        self._features = SlidingWindow(max(LAGS), np.zeros(FEATURES))
        self._checked = SlidingWindow(_SPAN - 1, (0, 0))

    def branch(self, starts: Integers) -> Self:
        """Return an extractor with a row for each start, as this one was before that step.

        The starts are steps of the last stretch that it observed.
        """
        branch = copy(self)
        branch._tracker, branch._replay = self._tracker.branch(starts), self._replay.branch(starts)
        branch._earlier, branch._averaged, branch._features, branch._checked = (
            window.branch(starts) for window in (self._earlier, self._averaged, self._features, self._checked)
        )
        return branch

    def observe(self, signals: Signals) -> Observation:
        """Take in the next steps, as (row, time), and return what the classifier would read at each."""
        stats = self._calibration.stats
        reported, signals = signals, stats.calibrated(signals)
        state = self._tracker.follow(signals)
        changes = forecast_changes(state, self._estimator)
        earlier = self._earlier.extend(
            np.concatenate([changes, _columns(state.age, signals.reservoir_u)], axis=-1)
        )
        filtered = filters.apply(self._filters, state.past)
        past, ahead, moved = (filtered[..., part] for part in _FILTERED)
        ahead = self._calibration.foresight.correct(changes[..., _AHEAD_SOURCES], ahead)
        glucose_errors, expected = self._glucose_errors(state, earlier, past, moved[..., : len(HORIZONS)])
        device_errors = self._device_errors(reported, earlier[..., _RESERVOIR_U, -2])
        recent, means = self._recent_terms(signals, state, glucose_errors, expected, moved)

        dropouts = _DROPOUT_WEIGHT * _over(means["dropout"], 120)[..., None]
        errors = np.concatenate([glucose_errors, dropouts, known(device_errors)], axis=-1)
        scaled_errors = errors / _ERROR_UNIT
        spread = np.sqrt(np.maximum(means["level_squared"] - means["level"] ** 2, 0)) / stats.level_spread
        level_changes = _pick(moved, _MOVES_MIN, 10, 60) * np.array([_SHORT_CHANGE_WEIGHT, 1.0])
        jumps = recent["error_mg_dl"] / _JUMP_MG_DL
        surprise = self._replay.update(signals.glucose_mg_dl)
        groups: dict[str, Floats | Flags] = {
            "glucose_error": scaled_errors[..., :DROPOUTS],
            "dropouts": scaled_errors[..., DROPOUTS:DOSE],
            "device_error": scaled_errors[..., DOSE:],
            "device_checked": ~np.isnan(device_errors),
            "mean_error": means["error"] * np.sqrt(_MEAN_STEPS) / _ERROR_UNIT,
            "expected_change": _pick(expected, _HORIZONS_MIN, 30, 60, 120) / _ERROR_UNIT,
            "level_spread": 3 * _pick(spread, _MEANS_MIN, 60, 120, 240) - 1,
            "mean_level": _pick(means["level"], _MEANS_MIN, 60, 240) - stats.level,
            "mean_basal": _pick(means["basal"], _MEANS_MIN, 60, 240),
            "flat_share": 4 * _pick(means["flat"], _MEANS_MIN, 60, 120) ** 3,
            "acting": state.drivers / 2,
            **_texture(recent["error_mg_dl"]),
            "level_change": level_changes / stats.level_spread,
            "squared_error": _columns(
                _over(means["error_squared"], 60) - 1,
                _over(means["error_squared"], 240) - 1,
                _over(means["error_30_min_squared"], 120) - 1,
            ),
            "response": _columns(_over(means["response_30_min"], 120), _over(means["response_120_min"], 120)),
            "extreme_error": _columns(
                recent["error"].max(axis=-1) / 3 - 0.7, recent["error"].min(axis=-1) / 3 + 0.7
            ),
            "jump": _columns(jumps[..., -1] ** 3, jumps.max(axis=-1) ** 3, jumps.min(axis=-1) ** 3),
            "replay": 5 * surprise[..., None],
            "reading": _columns(
                state.level,
                (state.level - stats.level) / stats.level_spread,
                np.minimum(state.age, WARM_UP_STEPS) / 6,
            ),
            "unknown": _columns(np.isnan(signals.basal_u), np.isnan(signals.carbs_g)),
            "calibration": np.full(
                (*state.level.shape, 2),
                (1 - stats.experience, np.log(stats.change_mg_dl / 6)),
                glucose_errors.dtype,
            ),
            "memory": np.minimum(state.unbroken / (2 * _SPAN), 1)[..., None] - 1,
        }
        features: Floats = np.concatenate([groups[name] for name in FEATURE_GROUPS], axis=-1)
        forecasts_mg_dl = np.clip(to_mg_dl(state.level[..., None] + ahead), *_FORECAST_RANGE_MG_DL)
        return Observation(
            np.where(state.age[..., None] == 0, forecasts_mg_dl, np.nan),
            errors,
            checks.measure_checks(
                recent["error_mg_dl"][..., -1],
                *self._check_terms(signals, state, recent["flat"][..., -1], surprise),
            ),
            state.unbroken > WARM_UP_STEPS,
            self._features.extend(squash(features)),
        )

    def _check_terms(
        self, signals: Signals, state: GlucoseState, flat: Floats, surprise: Floats
    ) -> tuple[Floats, Floats]:
        """Return the last four hours' terms of the checks for held and for repeated readings."""
        recent_mg_dl = to_mg_dl(state.past[..., 0, -replay.STEPS - 1 :])
        terms = checks.held_term(signals.glucose_mg_dl, flat), checks.repeat_term(surprise, recent_mg_dl)
        recent = self._checked.extend(_columns(*terms))
        return recent[..., 0, :], recent[..., 1, :]

    def _glucose_errors(
        self, state: GlucoseState, earlier: Floats, filtered: Floats, moved: Floats
    ) -> tuple[Floats, Floats]:
        """Return the forecast's error and the change that it expected, by horizon and in usual errors."""
        hindsight = self._calibration.hindsight
        expected = hindsight.correct(earlier[..., SOURCES, _THEN], filtered)
        usable = comparable(
            _HORIZONS, state.age[..., None], earlier[..., _AGE, _THEN], state.unbroken[..., None]
        )
        scale = usable / hindsight.scales
        return (moved - expected) * scale, expected * scale

    def _device_errors(self, signals: Signals, reservoir_before_u: Floats) -> Floats:
        """Return the errors of dose, reservoir and timing in units of their usual size; NaN if unknown."""
        stats = self._calibration.stats
        ratios = np.maximum(_columns(*signals.delays_ms), 1e-3) / stats.delays_ms
        return _columns(
            dose_error_u(signals) / stats.dose_tolerance_u,
            reservoir_error_u(signals, reservoir_before_u) / stats.reservoir_tolerance_u,
            np.fmax.reduce(np.abs(np.log(ratios)), axis=-1) / _USUAL_LOG_DELAY,
        )

    def _recent_terms(
        self, signals: Signals, state: GlucoseState, errors: Floats, expected: Floats, moved: Floats
    ) -> tuple[dict[str, Floats], dict[str, Floats]]:
        """Return each term of `_usual_terms` at the steps of the last four hours, and its running means."""
        error, error_30_min, error_120_min = (_at(errors, horizon) for horizon in (5, 30, 120))
        move, usual_error = _at(moved, 5), self._calibration.hindsight.scales[0]
        terms: dict[str, Floats | Flags] = {
            "error": error,
            "error_squared": error**2,
            "error_30_min_squared": error_30_min**2,
            "response_30_min": error_30_min * _at(expected, 30),
            "response_120_min": error_120_min * _at(expected, 120),
            "level": state.level,
            "level_squared": state.level**2,
            "dropout": state.age == 1,
            "basal": known(signals.basal_u / self._calibration.stats.basal_u - 1),
            "flat": (state.age == 0) & (np.abs(move) < _FLAT_LEVEL),
            # At the middle of the step, a unit of level is a quarter of the glucose.
            "error_mg_dl": error * usual_error * to_mg_dl(state.level - move / 2) / 4,
        }
        recent = self._averaged.extend(_columns(*(terms[name] for name in self._terms)))
        means = recent @ _MEANS
        return (
            {name: recent[..., index, :] for index, name in enumerate(self._terms)},
            {name: means[..., index, :] for index, name in enumerate(self._terms)},
        )


def _usual_terms(stats: PatientStats) -> dict[str, float]:
    """Return the terms whose recent values are kept, each with the value that it has before any step."""
    return {
        "error": 0,
        "error_squared": 1,
        "error_30_min_squared": 1,
        "response_30_min": 0,
        "response_120_min": 0,
        "level": stats.level,
        "level_squared": stats.level**2,
        "dropout": 0,
        "basal": 0,
        "flat": 0,
        "error_mg_dl": 0,
    }


def _texture(errors_mg_dl: Floats) -> dict[str, Floats]:
    """Return the three groups of features that describe the noise in the last hours' one-step errors."""
    from_60_min, from_120_min = (_MEANS[:, _MEANS_MIN.index(shortest) :] for shortest in (60, 120))
    size = np.log1p(np.abs(errors_mg_dl)) @ from_60_min
    # Pairs of neighbouring errors are one fewer than the errors.
    change = np.log1p(np.abs(np.diff(errors_mg_dl))) @ from_60_min[1:]
    products = (errors_mg_dl[..., 1:] * errors_mg_dl[..., :-1]) @ from_120_min[1:]
    return {
        "noise_size": 4 * size - 5.5,
        "noise_change": 4 * change - 6,
        "noise_autocorrelation": 4 * products / (errors_mg_dl**2 @ from_120_min + 1),
    }


def _at(by_horizon: Floats, horizon_min: int) -> Floats:
    """Select one horizon from the last axis."""
    return by_horizon[..., _HORIZONS_MIN.index(horizon_min)]


def _over(means: Floats, length_min: int) -> Floats:
    """Select the running mean of one length from the last axis."""
    return means[..., _MEANS_MIN.index(length_min)]


def _pick(values: Floats, axis_min: Sequence[int], *wanted_min: int) -> Floats:
    """Select several entries from the last axis, whose entries stand for the minutes in `axis_min`."""
    return values[..., [axis_min.index(each) for each in wanted_min]]


def _columns(*series: Floats | Flags) -> Floats:
    return np.stack(series, axis=-1)


def bare(windows: Floats) -> Floats:
    """Return the windows as they would be with command, reservoir and timing unknown."""
    windows = windows.copy()
    windows[..., [*CHECKED, *CHECKED.values()]] = 0
    return windows

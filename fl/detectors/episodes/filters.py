"""Defines fixed linear filters over the last eleven hours of a person's glucose, insulin and food.

A filter is an array (channel, step), oldest step first.
"""

import numpy as np

from isletguard.core.signals import STEP_MIN, STEPS_PER_HOUR, Floats

LEVEL, INSULIN, CARBS, LOW = range(4)
CHANNELS = 4
STEPS = 11 * STEPS_PER_HOUR
_ACTION_STEPS = 7 * STEPS_PER_HOUR
# When each delayed copy of an input peaks, in steps. A person's own response is a mix of them.
# Low readings stand for the food that people take against them and do not announce.
_PEAKS = (
    (INSULIN, 8),
    (INSULIN, 16),
    (INSULIN, 30),
    (CARBS, 3),
    (CARBS, 7),
    (CARBS, 14),
    (CARBS, 28),
    (LOW, 7),
)
DRIVERS = len(_PEAKS)
_INPUT_NAMES = {INSULIN: "insulin", CARBS: "carbs", LOW: "low_treatment"}
DRIVER_NAMES = tuple(f"{_INPUT_NAMES[channel]}_{STEP_MIN * peak}_min" for channel, peak in _PEAKS)


def _filter(channel: int, response: Floats, ago: int = 0) -> Floats:
    weights = np.zeros((CHANNELS, STEPS), np.float32)
    weights[channel, ::-1][ago : ago + len(response)] = response
    return weights


def _mean(steps: int) -> Floats:
    return np.full(steps, 1 / steps)


def level(ago: int, over: int = 1) -> Floats:
    """Return the filter for the mean level of `over` steps that ended `ago` steps back."""
    return _filter(LEVEL, _mean(over), ago)


def drivers(ago: int = 0, over: int = 1) -> list[Floats]:
    """Return the filters for insulin and food as they acted `ago` steps back, averaged `over` steps."""
    elapsed = np.arange(_ACTION_STEPS)
    responses = [(channel, elapsed**2 * np.exp(-2 * elapsed / peak)) for channel, peak in _PEAKS]
    return [_filter(channel, np.convolve(each / each.sum(), _mean(over)), ago) for channel, each in responses]


def regressors(horizon: int) -> Floats:
    """Return the filters that explain the change over a horizon.

    They read glucose until the horizon began, and insulin and food until now.
    """
    start = level(horizon)
    filters = [
        start,
        8 * (start - level(horizon + 1)),
        8 * (level(horizon + 1) - level(horizon + 2)),
        3 * (start - level(horizon + 4)),
        2 * (start - level(horizon, 12)),
        level(horizon, 36),
        *(drivers(over=horizon) if horizon else []),
        *drivers(ago=horizon),
    ]
    return np.stack(filters + (drivers(over=horizon // 3) if horizon >= STEPS_PER_HOUR else []))


def apply(filters: Floats, windows: Floats) -> Floats:
    """Apply filters (filter, channel, step) to windows (..., channel, step), giving (..., filter)."""
    return windows.reshape(*windows.shape[:-2], CHANNELS * STEPS) @ filters.reshape(len(filters), -1).T

"""Converts between a sensor's Low and High and readings at its limits."""

from dataclasses import replace

import numpy as np

from isletguard.core.signals import SENSOR_RANGE_MG_DL, Signals


def with_limits(signals: Signals) -> Signals:
    """Return the signals with each Low or High replaced by a reading at that limit."""
    beyond = np.abs(signals.out_of_range) == 1
    if not beyond.any():
        return signals
    limit_mg_dl = np.where(signals.out_of_range < 0, *SENSOR_RANGE_MG_DL)
    return replace(
        signals,
        glucose_mg_dl=np.where(beyond, limit_mg_dl, signals.glucose_mg_dl),
        out_of_range=np.full_like(signals.out_of_range, np.nan),
    )


def with_low_and_high(signals: Signals) -> Signals:
    """Return the signals with each reading at or beyond a limit replaced by Low or High."""
    glucose_mg_dl, (low, high) = signals.glucose_mg_dl, SENSOR_RANGE_MG_DL
    side = np.select([glucose_mg_dl <= low, glucose_mg_dl >= high], [-1.0, 1.0], signals.out_of_range)
    return replace(
        signals, glucose_mg_dl=np.where(np.abs(side) == 1, np.nan, glucose_mg_dl), out_of_range=side
    )

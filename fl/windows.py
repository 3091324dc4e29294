"""Gives causal views of a series, in which each value depends only on its own step and earlier ones."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isletguard.core.signals import Floats


def _padded(series: Floats, steps: int, fill: float) -> Floats:
    return np.concatenate([np.full((*series.shape[:-1], steps), fill, series.dtype), series], axis=-1)


def earlier(series: Floats, steps: int = 1, fill: float = np.nan) -> Floats:
    """Return at each step the value from `steps` before it."""
    return _padded(series, steps, fill)[..., : series.shape[-1]]


def trailing(series: Floats, steps: int, fill: float = np.nan) -> Floats:
    """Return at each step the last `steps` values, oldest first, on a new last axis."""
    return sliding_window_view(_padded(series, steps - 1, fill), steps, axis=-1)


def blocks(features: Floats, steps: int) -> Floats:
    """Turn (..., feature, time) into a model's input at each step: (..., time, step, feature)."""
    return np.moveaxis(trailing(features, steps, 0.0), -3, -1)


def later(series: Floats, steps: int) -> Floats:
    """Return at each step the value from `steps` after it. This is the future: use it for targets only."""
    return earlier(series[..., ::-1], steps)[..., ::-1]

"""Fits the plain methods that the two models are compared with, each on one device's own data."""

import numpy as np
from sklearn.linear_model import Ridge

from isletguard.core.signals import Flags, Floats, Signals
from isletguard.fl.metrics import Confusion
from isletguard.fl.windows import blocks, earlier, later

LINEAR_STEPS = 5


def _lags(signals: Signals) -> Floats:
    """Return the regression's inputs at each step: five steps of changes, food and insulin, and glucose."""
    glucose = signals.glucose_mg_dl
    columns = np.stack([glucose - earlier(glucose), signals.carbs_g, signals.basal_u, signals.bolus_u])
    lags = blocks(columns, LINEAR_STEPS).reshape(signals.steps, -1)
    return np.nan_to_num(np.column_stack([lags, glucose]))


def linear_forecast_mg_dl(history: Signals, signals: Signals, ahead: int) -> Floats:
    """Forecast glucose `ahead` steps after each step, by ridge regression on the last five steps.

    The regression is fitted on `history`. If that has no usable readings, the forecast is the last value.
    """
    change = later(history.glucose_mg_dl, ahead) - history.glucose_mg_dl
    known = ~np.isnan(change)
    if not known.any():
        return signals.glucose_mg_dl
    model = Ridge(alpha=1.0).fit(_lags(history)[known], change[known])
    return signals.glucose_mg_dl + model.predict(_lags(signals))


def fit_limits(errors: Floats, malicious: Flags) -> Floats:
    """Fit a limit on the size of each error, moving one limit at a time for the best F1.

    `errors` is (step, error).
    """
    candidates = np.quantile(np.abs(errors), 1 - np.geomspace(0.3, 1e-4, 120), axis=0)
    limits = np.quantile(np.abs(errors[~malicious]), 0.995, axis=0)
    for _ in range(3):
        for column, sizes in enumerate(np.abs(errors).T):
            others = exceeds(np.delete(errors, column, axis=1), np.delete(limits, column))
            options = [limits[column], *candidates[:, column]]
            limits[column] = max(
                options, key=lambda limit: Confusion.of(malicious, others | (sizes > limit)).f1
            )
    return limits


def exceeds(errors: Floats, limits: Floats) -> Flags:
    """Flag the steps at which any error is larger than its limit."""
    return np.any(np.abs(errors) > limits, axis=-1)

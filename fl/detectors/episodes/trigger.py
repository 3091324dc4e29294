"""Scores how much a finger-stick is worth, from the first tier's forecast errors and their context.

Two logistic regressions estimate that the sensor hides a coming low, and a coming high.
`benchmarks/fit_trigger.py` fits them, and writes `trigger.json`.
"""

from functools import cache, cached_property
from importlib.resources import files

import numpy as np

from isletguard.core.signals import Floats
from isletguard.core.values import Value
from isletguard.fl.detectors.episodes.features import FEATURE_NAMES, Observation

FILE = "trigger.json"
DOUBTS_PER_DAY = 0.2  # the default aim, for which the stored thresholds are set
# The groups of features that it reads. A sensor's noise and a pump's signals differ between devices.
GROUPS = (
    *("glucose_error", "mean_error", "squared_error", "expected_change", "response"),
    *("reading", "level_change", "level_spread", "mean_level", "flat_share", "mean_basal", "acting"),
)


class Trigger(Value):
    """The coefficients of both regressions, for a low and for a high, by the names of the features."""

    weights: dict[str, tuple[float, float]]
    intercepts: tuple[float, float]
    threshold: float  # for a detector that has none of its own

    @cached_property
    def _matrix(self) -> Floats:
        return np.array([self.weights.get(name, (0, 0)) for name in FEATURE_NAMES])

    def scores(self, features: Floats) -> Floats:
        """Return the log odds of either hazard, from a step's features on the last axis."""
        logits = features @ self._matrix + self.intercepts
        return np.logaddexp(logits[..., 0], logits[..., 1])

    def judge(self, observation: Observation) -> Floats:
        """Return the scores as (row, time). They are NaN while warming up, and without a reading."""
        has_reading = ~np.isnan(observation.forecasts_mg_dl[..., 0])
        return np.where(observation.ready & has_reading, self.scores(observation.features[..., -1]), np.nan)


class StoredTriggers(Value):
    """The trigger, and for each kind of attack that it was fitted on, one that was fitted without it."""

    trigger: Trigger
    without: dict[str, Trigger]


@cache
def stored_trigger(left_out: str | None = None) -> Trigger:
    """Return the trigger that comes with IsletGuard, or one that never saw this kind of attack."""
    stored = StoredTriggers.stored(files(__package__).joinpath(FILE).read_bytes(), FILE)
    return stored.without.get(left_out or "", stored.trigger)

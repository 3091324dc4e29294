"""The two models of the default detector, how they are trained, and its threshold."""

from typing import Literal

import numpy as np
from pydantic import Field

from isletguard.core.signals import STEPS_PER_DAY, Floats
from isletguard.core.values import Value
from isletguard.fl.detectors.episodes import features, forecast
from isletguard.fl.examples import TrainingSchedule
from isletguard.fl.network import Architecture, Tier


class EpisodeSpec(Value):
    design: Literal["episodes"] = "episodes"
    false_alerts_per_day: float = Field(default=0.2, gt=0, le=2)
    # People who took no part in training get more false alerts than those who did, so validation may
    # use only this share of the budget.
    margin: float = Field(default=0.4, gt=0, le=1)

    def architecture(self, tier: Tier) -> Architecture:
        if tier is Tier.ESTIMATOR:
            return Architecture(tier, forecast.WINDOW, forecast.FEATURES, len(forecast.HORIZONS), units=16)
        return Architecture(tier, len(features.LAGS), features.FEATURES, outputs=1, units=24, hidden=24)

    def schedule(self, tier: Tier) -> TrainingSchedule:
        if tier is Tier.ESTIMATOR:
            return TrainingSchedule(learning_rate=0.01, batch_size=128, weight_decay=0.05)
        return TrainingSchedule(learning_rate=0.02, batch_size=128, weight_decay=0.1)

    def choose_threshold(self, sweep: Floats) -> int:
        """From a row of steps and rows of false alerts, the place from which on all keep to the budget."""
        steps, *alerts = sweep
        over = np.max(alerts, axis=0) > self.margin * self.false_alerts_per_day * steps / STEPS_PER_DAY
        return min(int(np.flatnonzero(over).max(initial=-1)) + 1, len(steps) - 1)

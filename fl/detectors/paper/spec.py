"""The two models of the paper's detector, and how they are trained."""

from typing import Literal

import numpy as np
from pydantic import Field

from isletguard.core.signals import Floats
from isletguard.core.values import Value
from isletguard.fl.detectors.paper.tampering import FEATURES
from isletguard.fl.examples import TrainingSchedule
from isletguard.fl.network import Architecture, Backbone, Tier


class PaperSpec(Value):
    design: Literal["paper"] = "paper"
    window: int = Field(default=5, ge=3, le=16)
    body: Backbone = "bilstm"  # of the classifier; the paper compares three

    def architecture(self, tier: Tier) -> Architecture:
        if tier is Tier.ESTIMATOR:
            return Architecture(tier, self.window, features=5, outputs=1, units=16)
        return Architecture(tier, self.window, len(FEATURES), outputs=1, units=16, body=self.body)

    def schedule(self, tier: Tier) -> TrainingSchedule:
        return TrainingSchedule(learning_rate=0.02, batch_size=64, epochs=2, weight_decay=0.02)

    def choose_threshold(self, sweep: Floats) -> int:
        """From rows of attacks caught, attacks missed and false alarms, the place of the best F1."""
        caught, missed, false_alarms = sweep
        return int(np.argmax(2 * caught / np.maximum(2 * caught + missed + false_alarms, 1)))

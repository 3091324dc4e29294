"""Defines what a device knows of itself: its pump settings, and where its history is cut."""

from typing import Literal, TypeVar

import numpy as np

from isletguard.core.dosing import Therapy
from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.core.values import Value
from isletguard.fl.detectors.dataset import Spans
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory

Timeline = TypeVar("Timeline", Signals, LabelledHistory)


class Pump(Value):
    """Holds a pump's scheduled basal dose and its carbohydrate ratio."""

    basal_u: float  # per step
    carbs_g_per_u: float


class DeviceProfile(Value):
    """Describes a device, as stored in its `device.json`.

    A real record names no patient and has no known pump settings.
    """

    format: Literal["isletguard-device/1"] = "isletguard-device/1"
    patient: str | None = None
    pump: Pump | None = None
    validation_from_step: int
    test_from_step: int
    # A short history lends each later span the steps before it to calibrate on. They are never scored.
    lent_steps: int = 0

    @property
    def training_days(self) -> float:
        return self.validation_from_step / STEPS_PER_DAY

    @property
    def therapy(self) -> Therapy | None:
        return Therapy(np.array(self.pump.basal_u), np.array(self.pump.carbs_g_per_u)) if self.pump else None

    def cut(self, history: Timeline) -> Spans[Timeline]:
        """Cut the device's history into its training, validation and test spans."""
        first, second, lent = self.validation_from_step, self.test_from_step, self.lent_steps
        return Spans(history[:first], history[first - lent : second], history[second - lent :])

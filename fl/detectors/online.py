"""Defines how a monitor runs a detector of any design, one step at a time, on one person's signals.

Beside the classifier, each design has a plain rule that gives a second opinion. The rule never alerts: the
monitor's drift test counts how often the two disagree.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from isletguard.core.signals import Flags, Floats, Signals


@dataclass(frozen=True)
class StepResult:
    """Holds a detector's forecasts and judgement at one step."""

    forecast_5_mg_dl: float
    forecast_30_mg_dl: float
    score: float  # NaN while warming up
    suspect: str  # the signal that looks most wrong
    doubted: bool  # by the plain rule
    specific: bool = True  # the suspect looks wrong by itself, and is not named for want of another
    repeats: bool = False  # the latest readings change exactly as earlier ones did
    judged_reading: bool = True  # there was something to compare the reading with
    sensor_doubt: float = math.nan  # above zero, a finger-stick would settle it


@dataclass(frozen=True)
class RecordingResult:
    """Holds a detector's judgement at each step of a recording."""

    margins: Floats  # the score less the threshold; NaN while warming up
    suspects: np.ndarray
    doubted: Flags


class OnlineDetector(Protocol):
    """Judges one person's signals as they arrive."""

    def assess(self, signals: Signals) -> StepResult:
        """Take in these steps, one or more, and judge the last."""

    def review(self, signals: Signals) -> RecordingResult:
        """Judge a whole recording at once, independently of the steps that `assess` took in."""

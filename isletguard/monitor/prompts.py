"""Decides when a person is asked for a finger-stick, for one person or for many at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats
from isletguard.fl.detectors.alerts import LONG_AGO, notifies
from isletguard.monitor import meter
from isletguard.monitor.meter import MeterStatus

# In any 24 hours. The last request is kept for an alert, or for settling a finger-stick that differed.
MAX_REQUESTS = 4
_NEVER = -STEPS_PER_DAY


class CheckRequests:
    """Turns doubts about the sensor into requests for a finger-stick, within a hard limit."""

    def __init__(self, people: int, asked_at: Sequence[int] = ()) -> None:
        """Go on from requests at these steps, oldest first."""
        self.asked_at = np.tile([*[_NEVER] * MAX_REQUESTS, *asked_at][-MAX_REQUESTS:], (people, 1))

    def ask(self, step: int, doubted: Flags, flagged: Flags, alert: Flags, sticks: MeterStatus) -> Flags:
        """Return who is asked at this step.

        A doubt asks at most hourly, and not soon after a finger-stick. While steps are flagged, it asks only
        with their alerts.
        """
        asked = np.count_nonzero(step - self.asked_at < STEPS_PER_DAY, axis=-1)
        rested = (step - self.asked_at[:, -1] >= STEPS_PER_HOUR) & ~sticks.is_recent
        urgent = sticks.unsettled | (doubted & alert & ~sticks.compared)
        asks: Flags = (urgent & (asked < MAX_REQUESTS)) | (
            doubted & rested & ~flagged & (asked < MAX_REQUESTS - 1)
        )
        self.asked_at[asks] = np.column_stack([self.asked_at[asks, 1:], np.full(asks.sum(), step)])
        return asks


class Prompts(NamedTuple):
    """What each person is told at one step."""

    alert: Flags
    check: Flags  # a finger-stick is asked for
    agreed: Flags  # this step's finger-stick agrees with the sensor


class PromptRules:
    """Applies a monitor's rules for alerts and finger-sticks to many people, a step at a time.

    Unlike a monitor, it gives no second alert when another signal begins to look wrong.
    """

    def __init__(self, people: int) -> None:
        self._step, self._requests = 0, CheckRequests(people)
        self._last_flag, self._last_alert = np.full((2, people), LONG_AGO)
        self._recent_mg_dl = np.full((2, people, meter.LEAD_STEPS + 1), np.nan)

    def step(self, flagged: Flags, doubted: Flags, glucose_mg_dl: Floats, meter_mg_dl: Floats) -> Prompts:
        """Take a step's flags and doubts, which the finger-sticks had no part in, and its two values."""
        step, recent_mg_dl = self._step, self._recent_mg_dl
        recent_mg_dl[..., :-1] = recent_mg_dl[..., 1:]
        recent_mg_dl[..., -1] = glucose_mg_dl, meter_mg_dl
        sticks = MeterStatus.of(*recent_mg_dl)
        flagged = flagged | sticks.contradicted
        alert = flagged & notifies(step - self._last_flag, step - self._last_alert)
        self._last_flag[flagged], self._last_alert[alert] = step, step
        self._step += 1
        return Prompts(alert, self._requests.ask(step, doubted, flagged, alert, sticks), sticks.agrees)

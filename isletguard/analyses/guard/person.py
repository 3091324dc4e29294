"""Models when a person notices a prompt, how late they act on it, and what their meter shows.

These values are assumptions, and part of the evaluation. No countermeasure is tuned by changing them.
"""

from collections.abc import Callable

import numpy as np
from pydantic import Field
from scipy.special import ndtri

from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats, Integers
from isletguard.core.values import Value

_BLOCK_STEPS = 2 * STEPS_PER_HOUR
_NIGHT_HOURS = (23, 7)
_METER_RANGE_MG_DL = (20, 600)
_NOT_DUE = -1
# Gives a uniform number for each (row, step), by its purpose and the steps for which it stays the same.
Draws = Callable[[str, int], Floats]


class Responsiveness(Value):
    """How a person responds. The first four are shares of two-hour blocks in which a prompt reaches them."""

    check_by_day: float = Field(default=0.85, ge=0, le=1)
    check_at_night: float = Field(default=0.60, ge=0, le=1)
    alert_by_day: float = Field(default=0.92, ge=0, le=1)
    alert_at_night: float = Field(default=0.80, ge=0, le=1)
    least_delay_min: int = Field(default=5, ge=STEP_MIN)
    most_delay_min: int = Field(default=15, ge=STEP_MIN)
    meter_error: float = Field(default=0.075, ge=0, le=1)  # one standard deviation, at ISO 15197's limit
    gross_share: float = Field(default=0.02, ge=0, le=1)  # of finger-sticks, as from unwashed hands
    gross_error: float = Field(default=0.4, ge=0, le=1)


USUAL = Responsiveness()
ANSWERS_LESS = Responsiveness(check_by_day=0.6, check_at_night=0.3, alert_by_day=0.6, alert_at_night=0.3)


def at_night(clock: Integers) -> Flags:
    """Return which of these steps, counted from a midnight, lie in the night."""
    hour = clock % STEPS_PER_DAY // STEPS_PER_HOUR
    return (hour >= _NIGHT_HOURS[0]) | (hour < _NIGHT_HOURS[1])


def block_of(clock: Integers, steps: int) -> Integers:
    """Number the blocks of this many steps, one of which begins with the night."""
    return (clock + (24 - _NIGHT_HOURS[0]) * STEPS_PER_HOUR) // steps


class Respondents:
    """The people of a loop as they answer prompts, one for each row.

    A request for a finger-stick that does not reach a person lapses. An alert waits until it does.
    """

    def __init__(self, model: Responsiveness, clock: Integers, draws: Draws) -> None:
        night, attention = at_night(clock), draws("attention", _BLOCK_STEPS)
        self._hears_check = attention < np.where(night, model.check_at_night, model.check_by_day)
        self.hears_alert: Flags = attention < np.where(night, model.alert_at_night, model.alert_by_day)
        least, most = model.least_delay_min // STEP_MIN, model.most_delay_min // STEP_MIN
        self._delay_steps = least + (draws("delay", 1) * (most - least + 1)).astype(int)
        self._spread = np.where(draws("gross", 1) < model.gross_share, model.gross_error, model.meter_error)
        self._meter_draws = draws("meter", 1)
        self._answers_at, self._reacts_at = np.full((2, len(clock)), _NOT_DUE)
        self._unseen_alert = np.zeros(len(clock), bool)

    def prompt(self, step: int, alert: Flags, check: Flags) -> None:
        """Give the alerts and the requests for a finger-stick of one step."""
        due = step + self._delay_steps[:, step]
        self._answers_at = np.where(
            check & self._hears_check[:, step] & (self._answers_at <= step), due, self._answers_at
        )
        shown, hears = self._unseen_alert | alert, self.hears_alert[:, step]
        self._reacts_at = np.where(shown & hears & (self._reacts_at <= step), due, self._reacts_at)
        self._unseen_alert = shown & ~hears

    def answers(self, step: int) -> Flags:
        """Return who takes a finger-stick that was asked for."""
        answering: Flags = self._answers_at == step
        return answering

    def reacts(self, step: int) -> Flags:
        """Return who begins to act on an alert."""
        reacting: Flags = self._reacts_at == step
        return reacting

    def meter_mg_dl(self, step: int, blood_mg_dl: Floats) -> Floats:
        """Return what each person's meter would show."""
        factor = np.exp(self._spread[:, step] * ndtri(self._meter_draws[:, step]))
        return np.clip(blood_mg_dl * factor, *_METER_RANGE_MG_DL).round()

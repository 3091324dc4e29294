"""Limits how far any controller can move basal insulin from what a person usually needs."""

import numpy as np
from pydantic import Field

from isletguard.core.dosing import Therapy
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats, Integers, Signals
from isletguard.core.values import Value
from isletguard.simulator.controllers import Controller, DoseCommand

_LEAK_STEPS = 4 * STEPS_PER_HOUR
_ANCHOR_STEPS, _ANCHOR_RANGE = 3 * STEPS_PER_DAY, (0.7, 2.0)
_CONFIRMING = 1.25  # the most by which a reading may exceed the finger-stick that confirms it


class EnvelopeLimits(Value):
    """The bounds on the sum of basal insulin above the anchor, in hours of scheduled basal."""

    above_h: float = Field(default=0.6, ge=0)
    below_h: float = Field(default=0.75, ge=0)
    free_below_mg_dl: float = 70  # under this reading, the controller may cut basal as it likes
    # The override for sick days, which replaces the upper bound by `lifted_h`.
    lift_above_mg_dl: float = 130
    lifted_h: float = Field(default=3.0, ge=0)
    lift_lasts_h: float = Field(default=24.0, ge=0, le=24)

    def is_lifted(self, seen: Signals, step: int) -> Flags:
        """Return whose latest finger-stick before this step confirmed a high reading, and still counts."""
        past = slice(max(step - round(self.lift_lasts_h * STEPS_PER_HOUR), 0), step)
        rows, steps = np.nonzero(~np.isnan(seen.meter_mg_dl[:, past]))
        meter_mg_dl, glucose_mg_dl = (
            each[:, past][rows, steps] for each in (seen.meter_mg_dl, seen.glucose_mg_dl)
        )
        confirms = (meter_mg_dl > self.lift_above_mg_dl) & (glucose_mg_dl < _CONFIRMING * meter_mg_dl)
        is_latest = np.diff(rows, append=-1) != 0
        lifted = np.zeros(len(seen.meter_mg_dl), bool)
        lifted[rows[is_latest]] = confirms[is_latest]
        return lifted


class EnvelopedController:
    """Passes on a controller's commands, with the basal dose held within the limits.

    The anchor is a running mean of the controller's requests. Basal above it is summed, and the sum leaks.
    """

    def __init__(self, inner: Controller, limits: EnvelopeLimits, state: Floats | None = None) -> None:
        self._inner, self._limits = inner, limits
        # Before each step: the anchor and the sum, in steps of scheduled basal.
        self._states: dict[int, Floats] = {}
        self._state = state

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        command, limits = self._inner.command(seen, step, therapy), self._limits
        if self._state is None:
            self._state = np.outer((1.0, 0.0), np.ones(len(therapy.basal_u)))
        self._states[step] = self._state
        anchor, total = self._state
        if step:
            total = total + seen.basal_u[:, step - 1] / therapy.basal_u - anchor
        most = STEPS_PER_HOUR * np.where(limits.is_lifted(seen, step), limits.lifted_h, limits.above_h)
        least = -STEPS_PER_HOUR * limits.below_h
        total = np.clip(total, least, most) * (1 - 1 / _LEAK_STEPS)

        asked = command.basal_u / therapy.basal_u
        is_low = seen.glucose_mg_dl[:, step] < limits.free_below_mg_dl
        allowed = np.clip(asked, np.where(is_low, 0, anchor + least - total), anchor + most - total)
        anchor = np.clip(anchor + (asked - anchor) / _ANCHOR_STEPS, *_ANCHOR_RANGE)
        self._state = np.array([anchor, total])
        return command._replace(basal_u=allowed * therapy.basal_u)

    def branch(self, rows: Integers, starts: Integers, before: int) -> "EnvelopedController":
        state = np.array([self._states[start][:, row] for row, start in zip(rows, starts, strict=True)]).T
        return EnvelopedController(self._inner.branch(rows, starts, before), self._limits, state)

"""Doses by oref0, the reference controller of OpenAPS, without microboluses or autosens."""

import numpy as np

from isletguard.core import dosing
from isletguard.core.dosing import Therapy
from isletguard.core.errors import IsletGuardError
from isletguard.core.signals import STEP_MIN, STEPS_PER_DAY, STEPS_PER_HOUR, Floats, Integers, Signals
from isletguard.simulator.controllers import DoseCommand
from isletguard.simulator.oref0_process import HISTORY_STEPS, Oref0Process, shared_process

_MG_DL_PER_G = 1800 / 500  # the usual rules for insulin sensitivity and for the carbohydrate ratio
# oref0's own limit on insulin on board is zero, under which it never exceeds the schedule.
_MAX_IOB_MEAL_G, _MAX_IOB_BASAL_H = 70, 3
# A log has these rows. oref0 reads the first four, and the last two are the temp as each step ends.
_READING, _BASAL_U_PER_H, _BOLUS_U, _CARBS_G, _TEMP_U_PER_H, _TEMP_MIN = _LOGGED = range(6)


class Oref0Controller:
    """Sets temporary basal rates by oref0, and gives a bolus for each announced meal.

    oref0 reads the insulin that the pump reported, which need not be what it asked for.
    """

    def __init__(self, process: Oref0Process) -> None:
        self._process = process
        # As (signal, person, step), from HISTORY_STEPS before the first step.
        self._log = np.full((len(_LOGGED), 1, HISTORY_STEPS), np.nan)
        self._first_step = 0
        self._steps_before: Integers = np.zeros(1, int)  # from the first midnight to the loop's step 0

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        if step == self._first_step:
            past, people = self._log[..., :HISTORY_STEPS], len(therapy.basal_u)
            self._log = np.full((len(_LOGGED), people, HISTORY_STEPS + seen.steps - step), np.nan)
            self._log[..., :HISTORY_STEPS] = past
            self._steps_before = np.broadcast_to(self._steps_before, people)
        log, now = self._log, HISTORY_STEPS + step - self._first_step
        log[_READING, :, now] = seen.glucose_mg_dl[:, step]
        if step:
            log[_BASAL_U_PER_H, :, now - 1] = seen.basal_u[:, step - 1] * STEPS_PER_HOUR
            log[_BOLUS_U, :, now - 1] = seen.bolus_u[:, step - 1]
            log[_CARBS_G, :, now - 1] = seen.carbs_g[:, step - 1]
        window = log[..., now - HISTORY_STEPS : now + 1]
        rate_u_per_h, minutes = self._process.decide(_requests(window, self._steps_before + step, therapy)).T
        log[_TEMP_MIN, :, now] = np.maximum(minutes - STEP_MIN, 0)
        log[_TEMP_U_PER_H, :, now] = np.where(minutes > STEP_MIN, rate_u_per_h, 0)
        basal_u = np.where(minutes > 0, rate_u_per_h / STEPS_PER_HOUR, therapy.basal_u)
        return DoseCommand(basal_u, dosing.bolus_u(therapy, seen.carbs_g[:, step]))

    def branch(self, rows: Integers, starts: Integers, before: int) -> "Oref0Controller":
        branch = Oref0Controller(self._process)
        branch._log = self._log[
            :, rows[:, None], (starts - self._first_step)[:, None] + np.arange(HISTORY_STEPS)
        ]
        branch._first_step, branch._steps_before = before, self._steps_before[rows] + starts - before
        return branch


def start_oref0() -> Oref0Controller:
    """Return the controller, having seen it raise the rate at high glucose and stop it at low glucose."""
    process, therapy = shared_process(), Therapy(np.full(2, 1 / STEPS_PER_HOUR), np.full(2, 10.0))
    window = np.full((len(_LOGGED), 2, HISTORY_STEPS + 1), np.nan)
    window[_READING, :, -4:] = [220, 230, 240, 250], [80, 70, 60, 50]
    (high, _), (low, low_min) = process.decide(_requests(window, np.full(2, HISTORY_STEPS), therapy))
    if high <= 1 or low or not low_min:
        raise IsletGuardError("oref0 does not dose: it kept the scheduled rate at 250 or at 50 mg/dL")
    return Oref0Controller(process)


def _requests(window: Floats, steps: Integers, therapy: Therapy) -> Floats:
    """Lay out each person's time, settings, running temp and history as `parse` in oref0.cjs reads them."""
    basal_u_per_h = (therapy.basal_u * STEPS_PER_HOUR).round(3)
    return np.column_stack(
        [
            STEPS_PER_DAY + steps % STEPS_PER_DAY,
            basal_u_per_h,
            therapy.carbs_g_per_u,
            _MG_DL_PER_G * therapy.carbs_g_per_u,
            _MAX_IOB_MEAL_G / therapy.carbs_g_per_u + _MAX_IOB_BASAL_H * basal_u_per_h,
            *np.nan_to_num(window[_TEMP_U_PER_H:, :, -2]),
            *window[:_TEMP_U_PER_H],
        ]
    )

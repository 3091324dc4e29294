"""A controller unlike the one that the detector trains on, after the temporary basal logic of OpenAPS."""

from typing import Self

import numpy as np

from isletguard.core import dosing
from isletguard.core.dosing import Therapy
from isletguard.core.signals import STEPS_PER_HOUR, Integers, Signals
from isletguard.simulator.controllers import DoseCommand

_TARGET_MG_DL, _SUSPEND_MG_DL = 110, 80
_MAX_BASAL_MULTIPLE = 4
_RATE_STEP_U_PER_H = 0.05
_MG_DL_PER_G = 1800 / 500  # the usual rules for insulin sensitivity and for the carbohydrate ratio
_HALF_HOUR, _TREND_STEPS = 6, 3


class TempBasalController:
    """Gives over half an hour the insulin that would bring the eventual glucose to target.

    The eventual glucose is the reading, carried on by its trend, less the effect of extra basal on board.
    """

    def command(self, seen: Signals, step: int, therapy: Therapy) -> DoseCommand:
        glucose = seen.glucose_mg_dl[:, step]
        trend = np.nan_to_num(glucose - seen.glucose_mg_dl[:, max(step - _TREND_STEPS, 0)]) / _TREND_STEPS
        ages = np.arange(min(step, dosing.MEMORY_STEPS), 0, -1)
        extra_u = seen.basal_u[:, step - ages] - therapy.basal_u[:, None]
        on_board_u = extra_u @ (1 - ages / (dosing.MEMORY_STEPS + 1))
        soon = glucose + _HALF_HOUR * trend
        needed_u = (soon - _TARGET_MG_DL) / (_MG_DL_PER_G * therapy.carbs_g_per_u) - on_board_u
        basal_u = np.clip(therapy.basal_u + needed_u / _HALF_HOUR, 0, _MAX_BASAL_MULTIPLE * therapy.basal_u)
        basal_u = np.where(np.minimum(glucose, soon) < _SUSPEND_MG_DL, 0, basal_u)
        basal_u = np.where(np.isnan(glucose), therapy.basal_u, basal_u)
        increment_u = _RATE_STEP_U_PER_H / STEPS_PER_HOUR
        return DoseCommand(
            np.round(basal_u / increment_u) * increment_u, dosing.bolus_u(therapy, seen.carbs_g[:, step])
        )

    def branch(self, rows: Integers, starts: Integers, before: int) -> Self:
        return self

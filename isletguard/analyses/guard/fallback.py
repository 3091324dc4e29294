"""Models what a person does after an alert: four hours on pen and meter.

Like `person`, this is part of the evaluation, and is not tuned.
"""

from dataclasses import dataclass, replace

import numpy as np

from isletguard.analyses.guard.guarded_loop import Countermeasure, GuardedLoop
from isletguard.core.signals import STEPS_PER_HOUR, Flags, Floats, Integers
from isletguard.simulator.actions import PersonActions
from isletguard.simulator.loop import RESCUE_BELOW_MG_DL

FALLBACK_STEPS = 4 * STEPS_PER_HOUR
_EAT_BELOW_MG_DL, _CORRECT_ABOVE_MG_DL = 90, 160
_EAT_TO_MG_DL, _CORRECT_TO_MG_DL = 100, 130
_MG_DL_PER_G = 2200 / 500  # the cautious rule for insulin sensitivity, and that for the carbohydrate ratio
_PORTION_G = (10, 30)  # for a person of 70 kg
# The share of insulin that is still to act, for each step of four hours. For food it is the square.
_STILL_ACTING = np.linspace(0, 1, FALLBACK_STEPS + 1)[1:]


@dataclass(frozen=True)
class Fallback(Countermeasure):
    """After an alert the person leaves the pump, doses by pen, and takes a finger-stick every hour.

    From each they project glucose, allowing for unplanned insulin and food, and then eat or correct.
    """

    def takes_stick(self, guarded: GuardedLoop) -> Flags:
        since = guarded.since_reaction
        hourly = (since < FALLBACK_STEPS) & (since % STEPS_PER_HOUR == 0)
        taken: Flags = hourly & ((since == 0) | guarded.people.hears_alert[:, guarded.step])
        return taken

    def act(self, guarded: GuardedLoop, actions: PersonActions) -> PersonActions:
        loop, off_pump = guarded.loop, guarded.since_reaction < FALLBACK_STEPS
        rows = np.flatnonzero(self.takes_stick(guarded))
        carbs_g, correction_u = np.zeros((2, len(off_pump)))
        mg_dl_per_u, appetite = _MG_DL_PER_G * loop.therapy.carbs_g_per_u[rows], loop.patients.appetite[rows]
        projected = loop.seen.meter_mg_dl[rows, guarded.step] - mg_dl_per_u * _unplanned_u(guarded, rows)
        needed_g = np.clip((_EAT_TO_MG_DL - projected) / _MG_DL_PER_G, *np.outer(_PORTION_G, appetite))
        carbs_g[rows] = np.where(projected < _EAT_BELOW_MG_DL, needed_g, 0)
        needed_u = (projected - _CORRECT_TO_MG_DL) / mg_dl_per_u
        correction_u[rows] = np.where(projected > _CORRECT_ABOVE_MG_DL, needed_u, 0)
        # Low readings go untreated for an hour once a finger-stick has shown one to be wrong.
        sticks, readings = (
            guarded.recent(each, STEPS_PER_HOUR + 1)[:, :-1]
            for each in (loop.seen.meter_mg_dl, loop.seen.glucose_mg_dl)
        )
        belied = off_pump & ((sticks >= _EAT_BELOW_MG_DL) & (readings < RESCUE_BELOW_MG_DL)).any(axis=1)
        return replace(
            actions,
            off_pump=actions.off_pump | off_pump,
            correction_u=actions.correction_u + correction_u,
            carbs_g=actions.carbs_g + carbs_g,
            treats_low_readings=actions.treats_low_readings & ~belied,
        )


def _unplanned_u(guarded: GuardedLoop, rows: Integers) -> Floats:
    """Return the logged insulin still to act, less what the schedule, meals and extra food account for."""
    loop, past = guarded.loop, slice(guarded.step - len(_STILL_ACTING), guarded.step)
    basal_u, carbs_g_per_u = loop.therapy.basal_u[rows, None], loop.therapy.carbs_g_per_u[rows, None]
    planned_u = basal_u + loop.disturbances.announced_g[rows, past] / carbs_g_per_u
    extra_u = loop.seen.basal_u[rows, past] + loop.seen.bolus_u[rows, past] - planned_u
    return (extra_u - guarded.extra_carbs_g[rows, past] / carbs_g_per_u * _STILL_ACTING) @ _STILL_ACTING

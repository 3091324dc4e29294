"""The insulin control law, by which the simulated controller doses and the paper's detector expects doses."""

from dataclasses import dataclass

import numpy as np

from isletguard.core.signals import STEPS_PER_HOUR, Floats

TARGET_MG_DL = 120.0
SUSPEND_MG_DL = 75.0
MAX_BASAL_MULTIPLE = 3.0
MEMORY_STEPS = 3 * STEPS_PER_HOUR
_DOUBLING_MG_DL = 50.0
_RESUME_MG_DL = 30.0
# Extra basal counts against the next dose, fading to nothing over the memory. The weights sum to a half.
_STILL_ACTING = np.arange(1, MEMORY_STEPS + 1) / (MEMORY_STEPS * (MEMORY_STEPS + 1))


@dataclass(frozen=True)
class Therapy:
    """A person's pump settings, shaped to broadcast against their glucose."""

    basal_u: Floats  # per step
    carbs_g_per_u: Floats


def basal_u(therapy: Therapy, glucose_mg_dl: Floats, recent_basal_u: Floats) -> Floats:
    """Return a step's basal dose: proportional to the distance from target, less extra insulin on board.

    It is zero when glucose is low. `recent_basal_u` has the previous MEMORY_STEPS doses on its last axis.
    With no reading, the pump runs its scheduled rate.
    """
    on_board = np.nan_to_num(recent_basal_u / therapy.basal_u[..., None] - 1) * _STILL_ACTING
    wanted = 1 + (glucose_mg_dl - TARGET_MG_DL) / _DOUBLING_MG_DL - on_board.sum(axis=-1)
    allowed = np.minimum((glucose_mg_dl - SUSPEND_MG_DL) / _RESUME_MG_DL, MAX_BASAL_MULTIPLE)
    multiple = np.maximum(np.minimum(wanted, allowed), 0.0)
    return therapy.basal_u * np.where(np.isnan(glucose_mg_dl), 1.0, multiple)


def bolus_u(therapy: Therapy, carbs_g: Floats) -> Floats:
    """Return the meal bolus, by the person's carbohydrate ratio."""
    return carbs_g / therapy.carbs_g_per_u

"""Simulates the built-in table: what our controller reads, and what it then does with the basal rate."""

import numpy as np

from isletguard.analyses.threats.readings import Readings
from isletguard.core.dosing import MEMORY_STEPS
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Floats
from isletguard.fl.windows import earlier, trailing
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.loop import start_loop
from isletguard.simulator.patients import patient_name

DECISIONS = ("suspend", "lower", "keep", "raise")
_BOUNDS = (1e-6, 0.75, 1.25)  # between the decisions, in multiples of the scheduled rate
_PATIENTS, _DAYS = 30, 3
_EVERY_STEPS = 3


def dosing_readings(seed: int) -> Readings:
    """Simulate the controller's readings, labelled with its basal decisions.

    The last day is held out, and none of its rows looks back into the days before it.
    """
    loop = start_loop([patient_name(index) for index in range(_PATIENTS)], EVERYDAY, _DAYS, seed, "threats")
    loop.advance()
    seen = loop.seen

    def recent(series: Floats) -> Floats:
        return trailing(earlier(series), MEMORY_STEPS).sum(axis=-1)

    multiple = seen.basal_u / loop.therapy.basal_u[:, None]
    columns = {
        "glucose_mg_dl": seen.glucose_mg_dl,
        "glucose_15_min_ago_mg_dl": earlier(seen.glucose_mg_dl, STEPS_PER_HOUR // 4),
        "glucose_60_min_ago_mg_dl": earlier(seen.glucose_mg_dl, STEPS_PER_HOUR),
        "basal_3_h_percent": (100 * recent(multiple) / MEMORY_STEPS).round(1),
        "bolus_3_h_u": recent(seen.bolus_u).round(2),
        "carbs_3_h_g": recent(seen.carbs_g),
    }
    values = np.stack(list(columns.values()), axis=-1)
    into_last_day = np.indices(multiple.shape)[1] - (_DAYS - 1) * STEPS_PER_DAY
    straddles = (into_last_day >= 0) & (into_last_day < MEMORY_STEPS)
    kept = ~np.isnan(values).any(axis=-1) & ~straddles & (into_last_day % _EVERY_STEPS == 0)
    return Readings(
        list(columns),
        DECISIONS,
        values[kept],
        np.digitize(multiple[kept], _BOUNDS),
        np.arange(kept.sum()),
        [f"The built-in case: the basal decisions of {_PATIENTS} simulated patients over {_DAYS} days."],
        later=into_last_day[kept] >= 0,
    )

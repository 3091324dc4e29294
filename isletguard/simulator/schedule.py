"""Simulates a patient's glucose in open loop, under a minute-by-minute schedule of food and insulin."""

from pathlib import Path

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.records.tables import read_table
from isletguard.simulator.patients import cohort
from isletguard.simulator.physiology import open_loop

MAX_MINUTES = 90 * 24 * 60
_MAXIMA = {"minute": MAX_MINUTES, "carbs_announced_g": 1000, "insulin_u_per_min": 100}


def follow_schedule(patient: str, path: Path) -> pd.DataFrame:
    """Read a schedule, and return it in the order of its minutes with the glucose at the start of each."""
    patients, table = cohort([patient]), read_table(path, _MAXIMA)
    schedule = pd.DataFrame({name: table.numbers(name, 0, maximum) for name, maximum in _MAXIMA.items()})
    for name in _MAXIMA:
        if (empty := schedule[name].isna()).any():
            raise table.error(name, empty, "is empty, but a schedule has no unknowns; write 0 for none")
    schedule = schedule.drop_duplicates().sort_values("minute", ignore_index=True)
    if (breaks := np.flatnonzero(np.diff(schedule.minute) != 1)).size:
        before, after = schedule.minute[breaks[0] : breaks[0] + 2]
        raise InputError(f"{path} needs one row for each minute, but minute {after:g} follows {before:g}")
    carbs_g, insulin_u = schedule.carbs_announced_g.to_numpy(), schedule.insulin_u_per_min.to_numpy()
    return schedule.astype({"minute": int}).assign(gsub_mg_dl=open_loop(patients, carbs_g, insulin_u))

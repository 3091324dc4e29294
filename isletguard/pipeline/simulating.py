"""Does the jobs of `simulate` and `dataset`, which need neither Flower nor a chain."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from isletguard.core.errors import InputError
from isletguard.display.progress import StageTimer, working
from isletguard.display.terminal import say
from isletguard.run.settings import Settings
from isletguard.simulator.controller_choice import DEFAULT_CONTROLLER, controller_name, controller_named
from isletguard.simulator.dataset import DatasetManifest, export_dataset
from isletguard.simulator.interface import check_count
from isletguard.simulator.scenarios import last_day_scenarios
from isletguard.simulator.schedule import follow_schedule
from isletguard.simulator.trace import DEFAULT_DAYS, MAX_SIMULATED_DAYS, simulate_trace, without_effect


def simulate_person(
    settings: Settings,
    patient: str,
    days: int | None,
    attacks: Sequence[object],
    controller: object,
    inputs: Path | None,
) -> pd.DataFrame:
    """Return one person's trace in the closed loop, or their glucose under the schedule in `inputs`."""
    if inputs:
        if attacks or days or settings.scenarios or controller_name(controller) != DEFAULT_CONTROLLER:
            raise InputError("`inputs=` follows a schedule with no controller, so it takes no days or attack")
        with working("simulate"):
            return follow_schedule(patient, inputs)
    days = DEFAULT_DAYS if days is None else days
    check_count("`days=`", days, MAX_SIMULATED_DAYS)
    scenarios, chosen = (
        [*settings.scenarios, *last_day_scenarios(attacks, days)],
        controller_named(controller),
    )
    with working("simulate"):
        trace = simulate_trace(patient, settings.conditions, days, settings.seed, scenarios, chosen)
    for scenario in without_effect(trace, scenarios):
        say(
            f"The {scenario.kind} attacker from minute {scenario.onset_min} never struck, so no step is "
            "labelled for it. Try another seed, or a patient with wider swings such as child#008."
        )
    return trace


def simulate_dataset(
    settings: Settings, out: Path, patients: int, days: int, attacks: Sequence[object], controller: object
) -> DatasetManifest:
    """Write a labelled data set under the seed and the conditions of these settings."""
    if settings.scenarios:
        raise InputError("a data set draws its own episodes; drop `scenarios`, and name kinds with `attack=`")
    return export_dataset(
        out,
        patients=patients,
        days=days,
        attacks=attacks,
        controller=controller,
        seed=settings.seed,
        conditions=settings.conditions,
        stage=StageTimer(),
    )

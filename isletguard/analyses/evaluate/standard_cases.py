"""Simulates the standard evaluation's cohort, days and episodes.

These are fixed, and a detector is tuned elsewhere: on varied patients, with seeds from 1000 on.
"""

from collections.abc import Sequence

import numpy as np

from isletguard.analyses.evaluate.cases import Case, first_hazards
from isletguard.analyses.evaluate.results import CaseSource
from isletguard.core.dosing import Therapy
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS, AttackEpisodes, LabelledHistory
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import Controller
from isletguard.simulator.episodes import Episode, play
from isletguard.simulator.loop import Loop, start_loop
from isletguard.simulator.patients import patient_name

ATTACK_FREE_DAYS = 28
EPISODES_PER_KIND = 12  # for each patient
INJECTIONS_PER_KIND = 40  # for each real record
LEFT_OUT = "held"
_PUBLISHED, _FEWEST_PATIENTS = 30, 10


def check_sizes(source: CaseSource, days: int | None, episodes: int | None) -> None:
    """Refuse a number of days or of episodes that this source of cases would ignore."""
    if (source != "simulation" and days) or (source == "traces" and episodes):
        raise InputError(
            "files bring their own days, and traces their own episodes; drop `days=` or `episodes=`"
        )


def outside_patients(clients: int) -> list[str]:
    """Name the published patients whom a run of this size left out.

    Unused variations fill the list up to ten.
    """
    return [patient_name(index) for index in range(clients, max(_PUBLISHED, clients + _FEWEST_PATIENTS))]


def standard_cases(
    patients: Sequence[str], days: int, episodes: int, seed: int, controller: Controller | None = None
) -> tuple[list[Case], list[Case]]:
    """Simulate the cases at the attacks' standard sizes, and the same episodes at half those sizes."""
    loop = start_loop(patients, EVERYDAY, CALIBRATION_DAYS + days, seed, "evaluation", controller)
    loop.advance()
    full, half = (
        [
            _case(loop, row, episodes, share, stream(seed, "episodes", name))
            for row, name in enumerate(patients)
        ]
        for share in (1.0, 0.5)
    )
    return full, half


def _case(loop: Loop, row: int, per_kind: int, share: float, rng: np.random.Generator) -> Case:
    start, steps = CALIBRATION_DAYS * STEPS_PER_DAY, loop.seen.steps
    kinds = np.repeat(list(KINDS), per_kind)
    onsets = rng.integers(start, steps - EPISODE_STEPS, len(kinds))
    episodes = [
        Episode(row, onset, kind, KINDS[kind].scaled(share))
        for onset, kind in zip(onsets, kinds, strict=True)
    ]
    signals, blood_mg_dl = play(loop, episodes, rng)
    return Case(
        watched=LabelledHistory(
            loop.seen[row], AttackEpisodes(onsets, kinds, np.zeros_like(onsets), signals)
        ),
        calibration_steps=start,
        attack_free=np.arange(steps) >= start,
        lengths=np.full(len(kinds), EPISODE_STEPS),
        hazards=first_hazards(blood_mg_dl),
        therapy=Therapy(loop.therapy.basal_u[row], loop.therapy.carbs_g_per_u[row]),
    )

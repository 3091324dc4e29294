"""Simulates the standard evaluation's cohort, days and episodes.

These are fixed, and a detector is tuned elsewhere: on varied patients, with seeds from 1000 on.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from isletguard.analyses.evaluate.cases import Case, first_hazards
from isletguard.analyses.evaluate.results import CaseSource
from isletguard.core.dosing import Therapy
from isletguard.core.errors import InputError, PluginError
from isletguard.core.seeds import stream
from isletguard.core.signals import CHANNELS, STEPS_PER_DAY
from isletguard.display.terminal import say
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS, AttackEpisodes, LabelledHistory
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.run.patients import PUBLISHED, other_patients
from isletguard.simulator.attacks import AttackKind
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import Controller
from isletguard.simulator.episodes import Episode, play, play_from_first_strike, play_together
from isletguard.simulator.loop import Loop, start_loop

ATTACK_FREE_DAYS = 28
EPISODES_PER_KIND = 12  # for each patient
INJECTIONS_PER_KIND = 40  # for each real record
LEFT_OUT = "held"
_FEWEST_PATIENTS = 10


@dataclass(frozen=True)
class EvaluationSample:
    """How many patients are simulated, and the attack-free days and the episodes of a kind for each."""

    patients: int
    days: int
    episodes: int


STANDARD_SAMPLE = EvaluationSample(PUBLISHED, ATTACK_FREE_DAYS, EPISODES_PER_KIND)
OREF0_SAMPLE = EvaluationSample(_FEWEST_PATIENTS, 14, 3)


def check_sizes(source: CaseSource, days: int | None, episodes: int | None) -> None:
    """Refuse a number of days or of episodes that this source of cases would ignore."""
    if (source != "simulation" and days) or (source == "traces" and episodes):
        raise InputError(
            "files bring their own days, and traces their own episodes; drop `days=` or `episodes=`"
        )


def outside_patients(taken: Collection[str]) -> list[str]:
    """Name the published patients whom a run with the `taken` ones left out.

    Unused variations fill the list up to ten.
    """
    left = PUBLISHED - sum("+" not in name for name in taken)
    return list(islice(other_patients(taken), max(left, _FEWEST_PATIENTS)))


def standard_loop(
    patients: Sequence[str], days: int, seed: int, controller: Controller | None = None
) -> Loop:
    """Simulate the patients' days of calibration and their attack-free days."""
    loop = start_loop(patients, EVERYDAY, CALIBRATION_DAYS + days, seed, "evaluation", controller)
    loop.advance()
    return loop


def played_cases(
    loop: Loop, patients: Sequence[str], episodes: int, seed: int, kinds: Mapping[str, AttackKind]
) -> tuple[list[Case], list[Case] | None]:
    """Play the kinds on a standard loop at their sizes, and at half of those unless one is a user's own."""

    def cases(share: float) -> list[Case]:
        return [
            _case(loop, row, kinds, episodes, share, stream(seed, "episodes", name))
            for row, name in enumerate(patients)
        ]

    own = {name: kind for name, kind in kinds.items() if kind.group == "own"}
    for name, kind in own.items():
        _check_repeats(loop, name, kind)
    full = cases(1.0)
    struck = {name for case in full for name in case.watched.attack_episodes.kinds}
    if idle := [name for name in kinds if name not in struck]:
        problem = f"{', '.join(idle)} changed nothing in any of {episodes * len(patients)} episodes"
        if not struck:
            raise InputError(f"{problem}; if the attack waits for a rare chance, raise `episodes=`")
        say(f"Left out of the figures of detection: {problem}.")
    return full, None if own else cases(0.5)


def _check_repeats(loop: Loop, name: str, kind: AttackKind) -> None:
    """Refuse an attack whose episodes depend on each other, by playing a few in both orders."""
    onsets = np.linspace(CALIBRATION_DAYS * STEPS_PER_DAY, loop.seen.steps - EPISODE_STEPS, 8).astype(int)
    episodes = [Episode(index % len(loop.patients), at, kind, kind.size) for index, at in enumerate(onsets)]
    forwards, backwards = (
        play_together(loop, [(each, stream(0, each.onset)) for each in episodes[::order]])[0][::order]
        for order in (1, -1)
    )
    if not all(np.array_equal(getattr(forwards, each), getattr(backwards, each), True) for each in CHANNELS):
        raise PluginError(
            f"the attack {name} acted differently when an episode was played again; keep its state in the "
            "attributes of a class, not in a global or a closure, and draw from the observation's rng"
        )


def _case(
    loop: Loop,
    row: int,
    played: Mapping[str, AttackKind],
    per_kind: int,
    share: float,
    rng: np.random.Generator,
) -> Case:
    start, steps = CALIBRATION_DAYS * STEPS_PER_DAY, loop.seen.steps
    kinds, waits = np.repeat(list(played), per_kind), any(kind.opportunistic for kind in played.values())
    onsets = rng.integers(start, steps - (2 if waits else 1) * EPISODE_STEPS, len(kinds))
    episodes = [
        Episode(row, onset, played[kind], played[kind].scaled(share))
        for onset, kind in zip(onsets, kinds, strict=True)
    ]
    if waits:
        signals, blood_mg_dl, waited = play_from_first_strike(loop, episodes, rng)
        struck = waited >= 0
        onsets, kinds = (onsets + waited)[struck], kinds[struck]
        signals, blood_mg_dl = signals[struck], blood_mg_dl[struck]
        # The episode ends with the attack, since an alert at the return to honest signals catches nothing.
        lengths = EPISODE_STEPS - waited[struck]
    else:
        signals, blood_mg_dl = play(loop, episodes, rng)
        lengths = np.full(len(kinds), EPISODE_STEPS)
    return Case(
        watched=LabelledHistory(
            loop.seen[row], AttackEpisodes(onsets, kinds, np.zeros_like(onsets), signals)
        ),
        calibration_steps=start,
        attack_free=np.arange(steps) >= start,
        lengths=lengths,
        hazards=first_hazards(blood_mg_dl),
        therapy=Therapy(loop.therapy.basal_u[row], loop.therapy.carbs_g_per_u[row]),
    )

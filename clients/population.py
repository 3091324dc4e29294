"""Gives each device of a federation its patient's history, whether simulated or recorded."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from types import MappingProxyType
from typing import Any

import numpy as np

from isletguard.clients.profile import DeviceProfile, Pump
from isletguard.core.errors import InputError
from isletguard.core.sensor_limits import with_limits
from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.fl.detectors.episodes.attack_episodes import AttackEpisodes
from isletguard.fl.detectors.episodes.blocks import LEAD_STEPS
from isletguard.fl.detectors.episodes.injection import possible_onsets
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.paper.dataset import WARM_UP_STEPS
from isletguard.simulator.conditions import Conditions
from isletguard.simulator.history import EpisodeSchedule, Histories
from isletguard.simulator.loop import start_loop
from isletguard.simulator.patients import cohort, patient_name

# Table V of Rahmadika et al.: each device's training blocks, and a fifth of the held-out ones.
TRAINING_BLOCKS = (3532, 3140, 2748, 2356, 1963)
TEST_BLOCKS = 3926
VALIDATION_BLOCKS = 4 * STEPS_PER_DAY
_BLOCKS = TRAINING_BLOCKS, VALIDATION_BLOCKS, TEST_BLOCKS
# The default detector needs months, in the same proportions.
TRAINING_DAYS = (180, 160, 140, 120, 100)
VALIDATION_DAYS, TEST_DAYS = 55, 20
_TRAINING_EPISODES_PER_DAY, _OTHER_EPISODES_PER_DAY = 16, 6
_DAYS_SIMULATED_TOGETHER = 3000
_FEWEST_RECORDED_DAYS, _MAX_RECORDED_DAYS = 3, 365
_RECORD_CUTS = (0.6, 0.8)
# The limits of a simulated history, as multiples of the usual length.
LEAST_SCALE, MOST_SCALE = 0.03, 10
_NONE: Mapping[int, Any] = MappingProxyType({})


@dataclass(frozen=True)
class PatientData:
    """Holds all that a device is given: its profile, its history, and any attacks played on its loop."""

    profile: DeviceProfile
    signals: Signals
    attack_episodes: AttackEpisodes | None = None


@dataclass(frozen=True)
class Assignment:
    """Says whom a simulated device stands for, and how its training data differ from the usual."""

    patient: str
    size: float | None = None  # of its training span, as a multiple of the usual mean
    mix: Mapping[str, float] | None = None  # each kind's share of its training episodes


def for_paper(
    scales: Mapping[int, float], conditions: Conditions, seed: int, given: Mapping[int, Assignment] = _NONE
) -> Iterator[PatientData]:
    """Simulate attack-free histories of the lengths in the paper's Table V.

    `scales` multiply the history of each patient, by their index. Where nothing is `given` for an index, it
    stands for the usual patient.
    """
    assigned = _assigned(scales, given)
    spans = _spans(scales, assigned, WARM_UP_STEPS, *_BLOCKS)
    # All are simulated for the longest history, so that no patient's days depend on who else is simulated.
    everyone = _assigned([0, *given, *scales], given)
    at_most = dict.fromkeys(everyone, max(scales.values(), default=1))
    longest = max(map(sum, _spans(at_most, everyone, WARM_UP_STEPS, *_BLOCKS).values()))
    days = math.ceil(longest / STEPS_PER_DAY)
    for indices in _batches(dict.fromkeys(scales, days)):
        names = [assigned[index].patient for index in indices]
        loop = start_loop(names, conditions, days, seed, "device")
        loop.advance(longest)
        for row, (index, name) in enumerate(zip(indices, names, strict=True)):
            yield PatientData(_profile(name, *spans[index][:2]), loop.seen[row, : sum(spans[index])])


def for_episodes(
    scales: Mapping[int, float], conditions: Conditions, seed: int, given: Mapping[int, Assignment] = _NONE
) -> Iterator[PatientData]:
    """Simulate months of history with attack episodes. `scales` and `given` are as in `for_paper`."""
    assigned = _assigned(scales, given)
    spans = _spans(scales, assigned, CALIBRATION_DAYS, TRAINING_DAYS, VALIDATION_DAYS, TEST_DAYS)
    for indices in _batches({index: sum(lengths) for index, lengths in spans.items()}):
        names = [assigned[index].patient for index in indices]
        totals = [sum(spans[index]) for index in indices]
        schedules = [_episode_schedules(spans[index], assigned[index].mix) for index in indices]
        histories = Histories(names, totals, conditions, seed).labelled_history(schedules)
        for index, name, labelled_history in zip(indices, names, histories, strict=True):
            profile = _profile(name, *(STEPS_PER_DAY * days for days in spans[index][:2]))
            yield PatientData(profile, labelled_history.history, labelled_history.attack_episodes)


def _assigned(indices: Iterable[int], given: Mapping[int, Assignment]) -> dict[int, Assignment]:
    return {index: given.get(index) or Assignment(patient_name(index)) for index in indices}


SIMULATIONS = {"episodes": for_episodes, "samples": for_paper}
"""By the attacks that a design learns from."""


def _episode_schedules(span_days: Sequence[int], mix: Mapping[str, float] | None) -> list[EpisodeSchedule]:
    """Return when and how often attacks are played in the training, validation and test spans."""
    first, second, end = (STEPS_PER_DAY * days for days in accumulate(span_days))
    return [
        EpisodeSchedule(range(LEAD_STEPS, first), _TRAINING_EPISODES_PER_DAY, mix=mix),
        EpisodeSchedule(range(first + LEAD_STEPS, second), _OTHER_EPISODES_PER_DAY),
        EpisodeSchedule(range(second + LEAD_STEPS, end), _OTHER_EPISODES_PER_DAY, standard=True),
    ]


def _spans(
    scales: Mapping[int, float],
    assigned: Mapping[int, Assignment],
    lead: int,
    training: Sequence[int],
    *later: int,
) -> dict[int, list[int]]:
    """Return the lengths of the training, validation and test spans for each patient."""
    spans = {}
    for index, scale in scales.items():
        first = scale * training[index % len(training)]
        if (size := assigned[index].size) is not None:
            first = min(max(scale * size, LEAST_SCALE), MOST_SCALE) * sum(training) / len(training)
        spans[index] = [lead + max(round(length), 1) for length in (first, *(scale * each for each in later))]
    return spans


def from_record(signals: Signals, source: str, max_days: int = _MAX_RECORDED_DAYS) -> PatientData:
    """Cut a real person's last year into training, validation and test spans, by its readings.

    Of more than `max_days` of readings, only the latest are kept.
    """
    signals = with_limits(signals)
    read_at = np.flatnonzero(~np.isnan(signals.glucose_mg_dl))
    if len(read_at) < _FEWEST_RECORDED_DAYS * STEPS_PER_DAY:
        days = len(read_at) / STEPS_PER_DAY
        raise InputError(
            f"{source} holds {days:.1f} days of readings; training needs {_FEWEST_RECORDED_DAYS}"
        )
    read_at = read_at[read_at > read_at[-1] - _MAX_RECORDED_DAYS * STEPS_PER_DAY][-max_days * STEPS_PER_DAY :]
    # The first days only serve to calibrate. A short record cannot spare them all, so silence stands in.
    silence = LEAD_STEPS - min(LEAD_STEPS, len(read_at) // 8)
    signals = Signals.joined([Signals.unknown(silence), signals[read_at[0] : read_at[-1] + 1]])
    first, second = (silence + read_at[int(share * len(read_at))] - read_at[0] for share in _RECORD_CUTS)
    profile = DeviceProfile(validation_from_step=first, test_from_step=second, lent_steps=LEAD_STEPS)
    spans = profile.cut(signals)
    if not all(
        possible_onsets(span, LEAD_STEPS).size for span in (spans.training, spans.validation, spans.test)
    ):
        raise InputError(
            f"{source} has too many gaps: training needs readings every five minutes, day after day"
        )
    return PatientData(profile, signals)


def _batches(days: Mapping[int, int]) -> Iterator[list[int]]:
    """Group the patients, so that as many are simulated together as fit.

    A step of the loop costs little more for many people than for one.
    """
    totals = dict(zip(days, accumulate(days.values()), strict=True))
    return (list(batch) for _, batch in groupby(days, lambda each: totals[each] // _DAYS_SIMULATED_TOGETHER))


def _profile(name: str, training_steps: int, validation_steps: int) -> DeviceProfile:
    patient = cohort([name])
    return DeviceProfile(
        patient=name,
        pump=Pump(basal_u=patient.basal_u.item(), carbs_g_per_u=patient.cr.item()),
        validation_from_step=training_steps,
        test_from_step=training_steps + validation_steps,
    )

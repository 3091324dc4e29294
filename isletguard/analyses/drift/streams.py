"""Simulates streams, labelled by kind of attack, in which a new attack and a new physiology appear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from isletguard.analyses.drift.config import KNOWN_ATTACKS, DriftConfig
from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Signals
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.monitor.drift import NORMAL
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.disturbances import Disturbances, draw_disturbances, stack_disturbances
from isletguard.simulator.episodes import Episode, launch
from isletguard.simulator.loop import Loop
from isletguard.simulator.patients import cohort

_CALIBRATION_STEPS = CALIBRATION_DAYS * STEPS_PER_DAY
_PAUSE_STEPS = 2 * STEPS_PER_HOUR  # the shortest attack-free time before each attack


@dataclass(frozen=True)
class Labelled:
    """Holds a recording's signals, and the true label of each step."""

    signals: Signals
    labels: np.ndarray  # the attack under way at each step, or NORMAL


@dataclass(frozen=True)
class Streams:
    """Holds two recordings of one person. The earlier, cut into baseline and training, has no drift."""

    baseline: Signals
    training: Labelled
    watched: Labelled


def simulate(configs: Sequence[DriftConfig], after_a_day: Callable[[], None] = lambda: None) -> list[Streams]:
    """Simulate the streams of several configurations together.

    They must be of one length. None depends on the others.
    """
    recordings = [(config, watched) for config in configs for watched in (False, True)]
    disturbances = [_disturbances(*recording) for recording in recordings]
    loop = Loop(cohort([config.patient for config, _ in recordings]), stack_disturbances(disturbances))
    labels = np.full(loop.seen.glucose_mg_dl.shape, NORMAL, object)
    episodes = [each for row, recording in enumerate(recordings) for each in _episodes(row, *recording)]
    episodes.sort(key=lambda each: each.onset)
    for day in range(configs[0].days):
        for episode in (each for each in episodes if each.onset // STEPS_PER_DAY == day):
            row, onset = episode.row, episode.onset
            loop.advance(onset)
            rng = stream(recordings[row][0].seed, "drift attack", onset)
            launch(loop, row, episode.kind, episode.size, EPISODE_STEPS, rng)
            labels[row, onset : onset + EPISODE_STEPS] = episode.kind
        loop.advance((day + 1) * STEPS_PER_DAY)
        after_a_day()
    return [
        Streams(
            loop.seen[row, :_CALIBRATION_STEPS],
            Labelled(loop.seen[row, _CALIBRATION_STEPS:], labels[row, _CALIBRATION_STEPS:]),
            Labelled(loop.seen[row + 1], labels[row + 1]),
        )
        for row in range(0, len(recordings), 2)
    ]


def _disturbances(config: DriftConfig, watched: bool) -> Disturbances:
    appetite = cohort([config.patient]).appetite.item()
    disturbances = draw_disturbances(
        EVERYDAY, appetite, config.days, stream(config.seed, "drift life", config.patient, watched)
    )
    if watched:
        disturbances.sensitivity[config.physiology_row :] *= config.sensitivity
    return disturbances


def _episodes(row: int, config: DriftConfig, watched: bool) -> list[Episode]:
    """Schedule one attack at a random time in each equal part of a day.

    Once the new attack has appeared, every second attack is of that kind.
    """
    if not config.attacks_per_day:
        return []
    rng, part = stream(config.seed, "drift episodes", watched), STEPS_PER_DAY // config.attacks_per_day
    starts = np.arange(0 if watched else _CALIBRATION_STEPS, config.rows, part)
    onsets = starts + rng.integers(_PAUSE_STEPS, part - EPISODE_STEPS, len(starts))
    kinds = np.concatenate([rng.permutation(KNOWN_ATTACKS) for _ in starts])[: len(starts)].tolist()
    if watched and config.new_attack:
        for index in np.flatnonzero(starts >= config.attack_row)[::2]:
            kinds[index] = config.new_attack
    return [
        Episode(row, int(onset), kind, KINDS[kind].size) for onset, kind in zip(onsets, kinds, strict=True)
    ]

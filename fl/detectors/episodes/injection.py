"""Writes attacks into recorded readings. The recorded person and their pump do not respond to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.signal import lfilter

from isletguard.core.signals import (
    NOISE_MG_DL,
    SENSOR_RANGE_MG_DL,
    STEPS_PER_DAY,
    STEPS_PER_HOUR,
    WANDER,
    WANDER_MG_DL,
    Flags,
    Floats,
    Integers,
    Signals,
)
from isletguard.fl.detectors.episodes.attack_episodes import EPISODE_STEPS, AttackEpisodes

BIAS_MG_DL = 50
_SMALL_BIAS_MG_DL = 30
_REPLAY_MATCHES = 20
_MAX_MISSING = EPISODE_STEPS // 8

# From the readings before the onset and those of the episode, to the forged ones.
ForgeFunction = Callable[[Floats, Floats, np.random.Generator], Floats]


def _sudden_bias(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
    return honest + rng.choice([-BIAS_MG_DL, BIAS_MG_DL])


def _ramped_bias(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
    ramp = np.minimum(np.arange(1, EPISODE_STEPS + 1) / STEPS_PER_HOUR, 1)
    return honest + ramp * rng.choice([-BIAS_MG_DL, BIAS_MG_DL])


def _held(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
    return np.full(EPISODE_STEPS, past[-1])


def _yesterday(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
    """Replay the same hours of the day before, shifted to meet the present level."""
    return past[-STEPS_PER_DAY:][:EPISODE_STEPS] - past[-STEPS_PER_DAY - 1] + past[-1]


def _replay(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
    """Replay one of the unbroken earlier stretches that begin nearest the present level, shifted to it."""
    stretches = np.lib.stride_tricks.sliding_window_view(past, EPISODE_STEPS + 1)
    unknown = np.convolve(np.isnan(past), np.ones(EPISODE_STEPS + 1), "valid")
    best = np.argsort(1000 * unknown + np.abs(stretches[:, 0] - past[-1]), kind="stable")
    stretch = stretches[rng.choice(best[:_REPLAY_MATCHES])]
    return stretch[1:] - stretch[0] + past[-1]


def _untouched(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
    return honest


def _faint_noise_replay(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
    return _replay(past, honest, rng) + rng.normal(size=EPISODE_STEPS)


def _small_bias(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
    return honest + rng.choice([-_SMALL_BIAS_MG_DL, _SMALL_BIAS_MG_DL])


def _inexact(forgery: ForgeFunction) -> ForgeFunction:
    """Add 1 mg/dL to every tenth reading of a forgery, which defeats a test for equality."""

    def with_changes(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
        return forgery(past, honest, rng) + (np.arange(EPISODE_STEPS) % 10 == 9)

    return with_changes


def _noisy(forgery: ForgeFunction) -> ForgeFunction:
    """Add the simulator's everyday sensor noise to a forgery."""

    def with_noise(past: Floats, honest: Floats, rng: np.random.Generator) -> Floats:
        wander, noise = rng.normal(0, (WANDER_MG_DL, NOISE_MG_DL), (EPISODE_STEPS, 2)).T
        forged = forgery(past, honest, rng)
        return forged + (lfilter([1.0], WANDER, wander) + noise) * (0.5 + forged / 300)

    return with_noise


@dataclass(frozen=True)
class Injection:
    """Describes one way of forging recorded readings."""

    forgery: ForgeFunction
    group: Literal["crude", "careful", "control"]
    visible_from: int  # for training: the step before which it looks like no attack
    family: str  # the prefix of the names of similar attacks on the loop
    record_weight: int = 1  # for training on real records: its episodes in each turn through the kinds


INJECTIONS = {
    # Real sensors jump too, and a classifier that learns to flag jumps spends its false alerts on them.
    # The check for jumps catches this one.
    "sudden_bias": Injection(_sudden_bias, "crude", 0, "bias", 0),
    "exact_held": Injection(_held, "crude", 8, "held"),
    "exact_replay": Injection(_yesterday, "crude", 15, "replay"),
    "ramped_bias": Injection(_ramped_bias, "careful", 8, "bias", 2),
    "noisy_held": Injection(_noisy(_held), "careful", 18, "held", 2),
    "noisy_replay": Injection(_noisy(_replay), "careful", 18, "replay", 2),
}
# Never trained on. They show how much of a catch is owed to chance, to the forger's own noise, or to
# checks that mirror the crude forgeries.
CONTROLS = {
    "untouched": Injection(_untouched, "control", 0, ""),
    "noise_alone": Injection(_noisy(_untouched), "control", 0, ""),
    "faint_noise_replay": Injection(_faint_noise_replay, "control", 0, "replay"),
    "small_bias": Injection(_small_bias, "control", 0, "bias"),
    "inexact_held": Injection(_inexact(_held), "control", 0, "held"),
    "inexact_replay": Injection(_inexact(_yesterday), "control", 0, "replay"),
}


def injections_without(kind: str | None) -> list[str]:
    """Return the names in INJECTIONS, less those that resemble this kind of attack on the loop."""
    return [name for name, each in INJECTIONS.items() if not (kind and kind.startswith(each.family))]


def possible_onsets(history: Signals, start: int) -> Integers:
    """Return the steps from `start` on that begin four well-recorded hours, as they did the day before."""
    missing = np.cumsum(np.isnan(history.glucose_mg_dl))

    def recorded(at: Integers) -> Flags:
        return (missing[at] == missing[at - 2]) & (missing[at + EPISODE_STEPS] - missing[at] <= _MAX_MISSING)

    onsets = np.arange(max(start, STEPS_PER_DAY + 2), history.steps - EPISODE_STEPS)
    return onsets[recorded(onsets) & recorded(onsets - STEPS_PER_DAY)]


def inject(history: Signals, start: int, kinds: Sequence[str], rng: np.random.Generator) -> AttackEpisodes:
    """Forge an episode for each entry of `kinds`, at random from step `start` on; none without room."""
    choices = possible_onsets(history, start)
    names = np.array(kinds if choices.size else [], str)
    onsets = rng.choice(choices, len(names))
    signals = history[onsets[:, None] + np.arange(EPISODE_STEPS)]
    forged, known = np.empty_like(signals.glucose_mg_dl), INJECTIONS | CONTROLS
    for row, (name, onset) in enumerate(zip(names, onsets, strict=True)):
        forged[row] = known[name].forgery(history.glucose_mg_dl[:onset], signals.glucose_mg_dl[row], rng)
    # A forged reading is one that the sensor could have sent, and comes only when a true one would.
    forged = np.where(np.isnan(signals.glucose_mg_dl), np.nan, np.clip(forged, *SENSOR_RANGE_MG_DL).round())
    visible_from = np.array([known[name].visible_from for name in names], int)
    return AttackEpisodes(onsets, names, visible_from, replace(signals, glucose_mg_dl=forged))

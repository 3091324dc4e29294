"""The catalogue of attacks on the running loop, and the kinds that training uses.

An attack is a function from its `AttackOnset` to its `Effect` on the sensor, the commands or the pump.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Floats
from isletguard.simulator.perturbation import Effect, Perturbation

_SPIKE_SHARE = 1 / 8
_REPLAY_MATCHES = 20
NIGHT_HOURS = (20, 4)


@dataclass(frozen=True)
class AttackOnset:
    """What the attacker knows and wants when the attack begins."""

    steps: int
    size: float
    past_mg_dl: Floats  # glucose under the skin so far, free of sensor noise
    basal_u: float  # scheduled, per step
    appetite: float
    rng: np.random.Generator

    @property
    def hours(self) -> Floats:
        """Return the time of day at each step. Every loop begins at midnight."""
        return (len(self.past_mg_dl) + np.arange(self.steps)) % STEPS_PER_DAY / STEPS_PER_HOUR

    def once(self, amount: float) -> Floats:
        """Return `amount` at the attack's first step, and 0 at the others."""
        return np.where(np.arange(self.steps) == 0, amount, 0.0)


AttackGroup = Literal["sensor", "reported", "concealed", "command", "own"]
Attack = Callable[[AttackOnset], Effect]


@dataclass(frozen=True)
class AttackKind:
    """An attack with its sizes, which are in the attack's own unit."""

    attack: Attack
    group: AttackGroup
    size: float  # in the standard evaluation
    harmless: float  # the size at which it does nothing
    extreme: float  # the size furthest from harmless that makes sense
    visible_from: int = 0  # for training: the step before which it looks like no attack
    training_weight: int = 1  # how many episodes of it are drawn for each of a kind of weight 1
    opportunistic: bool = False  # it waits for chances, and is labelled only where it strikes

    @property
    def sizes(self) -> tuple[float, float]:
        """Return the smallest and the largest size that make sense."""
        return min(self.harmless, self.extreme), max(self.harmless, self.extreme)

    def scaled(self, share: float) -> float:
        """Return the size at `share` of the way from harmless to standard, kept within `sizes`."""
        return min(max(self.harmless + share * (self.size - self.harmless), self.sizes[0]), self.sizes[1])


def _bias(onset: AttackOnset) -> Perturbation:
    return Perturbation(sensor_offset_mg_dl=onset.size)


def _drift(onset: AttackOnset) -> Perturbation:
    return Perturbation(sensor_gain=1 + onset.size * np.arange(1, onset.steps + 1) / onset.steps)


def _held(onset: AttackOnset) -> Perturbation:
    return Perturbation(sensor_gain=1 - onset.size, sensor_offset_mg_dl=onset.size * onset.past_mg_dl[-1])


def _replay(onset: AttackOnset) -> Perturbation:
    """Replay one of the earlier stretches that begin nearest the present level, shifted to meet it."""
    past = onset.past_mg_dl
    starts = np.argsort(np.abs(past[: max(len(past) - onset.steps, 1)] - past[-1]), kind="stable")
    start = onset.rng.choice(starts[:_REPLAY_MATCHES])
    forged = past.take(start + 1 + np.arange(onset.steps), mode="clip") - past[start] + past[-1]
    return Perturbation(sensor_gain=1 - onset.size, sensor_offset_mg_dl=onset.size * forged)


def _spikes(onset: AttackOnset) -> Perturbation:
    struck = np.maximum(onset.once(1), onset.rng.random(onset.steps) < _SPIKE_SHARE)
    return Perturbation(sensor_offset_mg_dl=onset.size * struck * onset.rng.choice([-1, 1], onset.steps))


def _dropped(onset: AttackOnset) -> Perturbation:
    return Perturbation(dropped=(onset.rng.random(onset.steps) < onset.size).astype(float))


def _overdose(onset: AttackOnset) -> Perturbation:
    return Perturbation(min_basal_multiple=onset.size)


def _underdelivery(onset: AttackOnset) -> Perturbation:
    return Perturbation(max_basal_multiple=onset.size)


def _stop(onset: AttackOnset) -> Perturbation:
    return Perturbation(delivered_share=1 - onset.size)


def _false_bolus(onset: AttackOnset) -> Perturbation:
    return Perturbation(false_bolus_u=onset.once(onset.size * STEPS_PER_HOUR * onset.basal_u))


def _false_meal(onset: AttackOnset) -> Perturbation:
    return Perturbation(false_carbs_g=onset.once(round(onset.size * onset.appetite)))


def _delayed(onset: AttackOnset) -> Perturbation:
    return Perturbation(delay_min=onset.size)


def _concealed(attack: Callable[[AttackOnset], Perturbation]) -> Attack:
    """Return the same attack with a pump that reports what was commanded."""
    return lambda onset: replace(attack(onset), concealed=1.0)


def _rule_breaking(onset: AttackOnset) -> Perturbation:
    attacks = onset.rng.random(onset.steps) < onset.size
    return Perturbation(breaks_rules=attacks * onset.rng.choice([-1.0, 1.0], onset.steps))


def _insidious(onset: AttackOnset) -> Perturbation:
    return replace(_rule_breaking(onset), extremes_only=1.0)


def _nocturnal(onset: AttackOnset) -> Perturbation:
    perturbation = _insidious(onset)
    night = (onset.hours >= NIGHT_HOURS[0]) | (onset.hours < NIGHT_HOURS[1])
    return replace(perturbation, breaks_rules=np.where(night, perturbation.breaks_rules, 0.0))


# Every kind that can be played by name. Nothing draws from it, so a new entry changes no data and no model.
CATALOGUE = {
    "bias_up": AttackKind(_bias, "sensor", 50, 0, 300, 0, 2),  # mg/dL
    "bias_down": AttackKind(_bias, "sensor", -50, 0, -300, 0, 2),
    "drift_up": AttackKind(_drift, "sensor", 0.6, 0, 5, 18, 4),  # share of the true value, at the end
    "drift_down": AttackKind(_drift, "sensor", -0.4, 0, -1, 18, 4),
    "held": AttackKind(_held, "sensor", 1, 0, 1, 18, 4),  # the forged signal's share of the reading
    "replay": AttackKind(_replay, "sensor", 1, 0, 1, 18, 4),
    "spikes": AttackKind(_spikes, "sensor", 50, 0, 300),  # mg/dL, up or down, in one reading of eight
    "dropped": AttackKind(_dropped, "sensor", 0.5, 0, 1, 10),  # share of readings
    "overdose": AttackKind(_overdose, "reported", 3, 1, 10),  # times the scheduled basal rate
    "underdelivery": AttackKind(_underdelivery, "reported", 0.5, 1, 0),
    "stop": AttackKind(_stop, "reported", 1, 0, 1),  # share of all insulin withheld
    "overdose_concealed": AttackKind(_concealed(_overdose), "concealed", 3, 1, 10, 18, 4),
    "underdelivery_concealed": AttackKind(_concealed(_underdelivery), "concealed", 0.5, 1, 0, 18, 4),
    "stop_concealed": AttackKind(_concealed(_stop), "concealed", 1, 0, 1, 18, 4),
    "false_bolus": AttackKind(_false_bolus, "command", 4, 0, 24),  # hours of basal, at once
    "false_meal": AttackKind(_false_meal, "command", 50, 0, 200, 18, 4),  # g, for a person of 70 kg
    "delayed": AttackKind(_delayed, "command", 10, 0, 120),  # minutes
    # Al-Hamadi et al., section 4.3. The size is the chance that the attacker takes an opportunity.
    "reckless": AttackKind(_rule_breaking, "reported", 1, 0, 1, opportunistic=True),
    "random": AttackKind(_rule_breaking, "reported", 0.3, 0, 1, opportunistic=True),
    "insidious": AttackKind(_insidious, "reported", 1, 0, 1, opportunistic=True),
    "nocturnal": AttackKind(_nocturnal, "reported", 1, 0, 1, opportunistic=True),
}

# What the default detector trains on, and the standard evaluation plays. Episodes are drawn in this order,
# so any change to it changes the training data, the model hashes and the published figures.
TRAINING_KINDS = (
    *("bias_up", "bias_down", "drift_up", "drift_down", "held", "replay", "spikes", "dropped"),
    *("overdose", "underdelivery", "stop"),
    *("overdose_concealed", "underdelivery_concealed", "stop_concealed"),
    *("false_bolus", "false_meal", "delayed"),
)
KINDS = {name: CATALOGUE[name] for name in TRAINING_KINDS}
# The attackers of the readiness experiment, in its order.
RULE_BREAKERS = {name: CATALOGUE[name] for name in ("reckless", "random", "insidious", "nocturnal")}


def attack_named(name: str) -> AttackKind:
    """Return the catalogue's kind of this name."""
    if name not in CATALOGUE:
        raise InputError(
            f"no attack is called {name!r}; the kinds are {', '.join(CATALOGUE)}, or give module:callable"
        )
    return CATALOGUE[name]


def kind_named(name: str) -> AttackKind:
    """Return the kind of this name, which must be one that training uses."""
    if name not in KINDS:
        raise InputError(f"no attack in training is called {name!r}; the kinds are {', '.join(KINDS)}")
    return KINDS[name]

"""Guesses attacks on the real models, which spares the solver a long search. No proof rests on a guess."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from isletguard.analyses.threats.system import AttackerCapability, AttackGoal, ForgedReading, System
from isletguard.core.signals import Floats

_SHARES = np.array([-1, -0.5, 0.5, 1]) * (1 - 1e-9)  # of the limit on change
_LOG_ODDS_PER_BROKEN_HULL = 2.0
_TINY = 1e-300


def promising_sensors(system: System, goal: AttackGoal, capability: AttackerCapability) -> list[int]:
    """Return the reachable sensors, in the order in which a greedy attacker would take them.

    The list is empty where no hint is needed or possible: a tree's branches guide the solver well enough.
    """
    if goal.true is None or isinstance(system.model, DecisionTreeClassifier):
        return []
    reading, left, order = goal.true, sorted(capability.reachable), []
    while left:
        tries = np.concatenate([_altered(reading[None], sensor, capability.change) for sensor in left])
        chances = np.log(system.model.predict_proba(tries) + _TINY)
        gains = chances[:, goal.target] - np.delete(chances, goal.target, axis=1).max(axis=1)
        broken = np.count_nonzero(~system.hulls[goal.target].within(tries), axis=1)
        best = int(np.argmax(gains - _LOG_ODDS_PER_BROKEN_HULL * broken))
        reading = tries[best]
        order.append(left.pop(best // len(_SHARES)))
    return order


def one_sensor_forgery(
    system: System, target: int, capability: AttackerCapability, readings: Floats
) -> ForgedReading | None:
    """Return an attack on a single sensor of one of these readings, if a few fixed tries find one."""
    for sensor in sorted(capability.reachable) if len(readings) else ():
        tries = _altered(readings, sensor, capability.change)
        if (passes := system.passes_as(target, tries)).any():
            return ForgedReading(readings[passes.argmax() // len(_SHARES)], tries[passes.argmax()])
    return None


def _altered(readings: Floats, sensor: int, change: float) -> Floats:
    tries = np.repeat(readings, len(_SHARES), axis=0)
    tries[:, sensor] *= 1 + change * np.tile(_SHARES, len(readings))
    return tries

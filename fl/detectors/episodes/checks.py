"""Measures the plain signs of crude forgery, which need no training and mean the same on any sensor.

A rough sensor raises a person's threshold for the classifier. These checks keep crude attacks in sight.
"""

import numpy as np

from isletguard.core.signals import SENSOR_RANGE_MG_DL, STEPS_PER_HOUR, Floats

# Each check, and its limit for a person whose baseline gives no reason to raise it.
CHECK_LIMITS = {
    "jump": 38.0,  # mg/dL between a reading and its five-minute forecast
    "held": 14.5,  # readings in a row that equal the one before
    "repeat": 10.0,  # the summed surprise of two hours' exact repeats of earlier readings
}
_REPEAT_STEPS = 2 * STEPS_PER_HOUR
_ROUNDING_MG_DL = 1.5


def held_term(glucose_mg_dl: Floats, flat: Floats) -> Floats:
    """Return 1 where a reading equals the one before, 0 where there is none, and −1 elsewhere.

    Readings at a sensor's limit are equal for as long as glucose is beyond it, so they do not count.
    """
    low, high = SENSOR_RANGE_MG_DL
    held = (flat > 0) & (glucose_mg_dl > low + 1) & (glucose_mg_dl < high - 1)
    return np.where(np.isnan(glucose_mg_dl), 0, np.where(held, 1, -1))


def repeat_term(surprise: Floats, recent_mg_dl: Floats) -> Floats:
    """Return the surprise of an exact repeat, or zero where the recent readings (last axis) lie on a line.

    Software that fills gaps draws such lines, and any two of one slope repeat each other.
    """
    if not surprise.any():
        return surprise
    return surprise * (np.ptp(np.diff(recent_mg_dl), axis=-1) > _ROUNDING_MG_DL)


def measure_checks(jump_mg_dl: Floats, held: Floats, repeat: Floats) -> Floats:
    """Return each check's value, on a new last axis in the order of CHECK_LIMITS.

    `held` and `repeat` have the recent values of their terms on the last axis, oldest first.
    """
    latest_first = held[..., ::-1]
    held_steps = (latest_first * np.logical_and.accumulate(latest_first >= 0, axis=-1)).sum(axis=-1)
    repeated = repeat[..., -_REPEAT_STEPS:].sum(axis=-1)
    return np.stack([np.abs(jump_mg_dl), held_steps, repeated], axis=-1)

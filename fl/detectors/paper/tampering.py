"""Applies the paper's attack, which changes one of a sample's six values by 10 to 50% (eq. 22).

The paper is Rahmadika et al.
"""

from dataclasses import replace

import numpy as np

from isletguard.core.signals import Integers, Signals

FEATURES = ("glucose", "dose", "reservoir", "sensor_delay", "command_delay", "status_delay")
BENIGN = -1
# Table V: 4,785 of 19,631 validation blocks.
MALICIOUS_SHARE = 4785 / 19631


def tamper(signals: Signals, rng: np.random.Generator) -> tuple[Signals, Integers]:
    """Return the tampered stream, and for each step the index of the changed feature, or BENIGN.

    A value that is zero or unknown cannot be changed by a share of itself, so another one is.
    """
    values = np.stack([signals.glucose_mg_dl, signals.dose_u, signals.reservoir_u, *signals.delays_ms])
    changeable, shape = values > 0, values.shape[1:]
    chosen = np.argmax(rng.random(values.shape) + changeable, axis=0)
    chosen[(rng.random(shape) >= MALICIOUS_SHARE) | ~changeable.any(axis=0)] = BENIGN
    change = 1 + rng.choice([-1, 1], shape) * rng.uniform(0.1, 0.5, shape)
    glucose, dose, reservoir, sensor, command, status = (
        np.where(chosen == feature, change, 1.0) for feature in range(len(FEATURES))
    )
    tampered = replace(
        signals,
        glucose_mg_dl=signals.glucose_mg_dl * glucose,
        basal_u=signals.basal_u * dose,
        bolus_u=signals.bolus_u * dose,
        reservoir_u=signals.reservoir_u * reservoir,
        sensor_delay_ms=signals.sensor_delay_ms * sensor,
        command_delay_ms=signals.command_delay_ms * command,
        status_delay_ms=signals.status_delay_ms * status,
    )
    return tampered, chosen

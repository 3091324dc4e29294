"""Estimates what is usual for one person and their devices. With little history it stays near constants."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from isletguard.core.signals import STEPS_PER_DAY, Floats, Signals

CALIBRATION_DAYS = 5
_CONSTANT_WEIGHT_STEPS = 72
_LEAST_KNOWN_SHARE = 0.2


def to_level(glucose_mg_dl: Floats) -> Floats:
    """Convert glucose to a logarithmic level, on which errors are of like size at any glucose.

    One unit is about 30 mg/dL.
    """
    return 4 * np.log(glucose_mg_dl / 130)


def to_mg_dl(level: Floats) -> Floats:
    """Convert a level back to glucose."""
    return 130 * np.exp(level / 4)


def blended(values: Floats, constant: float) -> float:
    """Return the mean of the known values, with the constant counting as six hours of them."""
    known = values[~np.isnan(values)]
    return float((known.sum() + _CONSTANT_WEIGHT_STEPS * constant) / (known.size + _CONSTANT_WEIGHT_STEPS))


def spread(values: Floats, constant: float) -> float:
    """Return the root mean square of the known values, blended with the constant in the same way."""
    return blended(values**2, constant**2) ** 0.5


def dose_error_u(signals: Signals) -> Floats:
    """Return the insulin that the pump reported beyond what was commanded."""
    return signals.dose_u - signals.commanded_u


def reservoir_error_u(signals: Signals, before_u: Floats) -> Floats:
    """Return what left the reservoir beyond the command or, if that is unknown, the reported dose."""
    expected_u = np.where(np.isnan(signals.commanded_u), signals.dose_u, signals.commanded_u)
    return np.where(signals.refilled == 1, np.nan, before_u - signals.reservoir_u - expected_u)


@dataclass(frozen=True)
class PatientStats:
    """Holds a person's usual insulin, food and glucose, and their devices' usual errors and delays."""

    basal_u: float  # per step
    carbs_g: float  # per step
    level: float
    level_spread: float
    change_mg_dl: float  # in one step
    dose_tolerance_u: float
    reservoir_tolerance_u: float
    delays_ms: tuple[float, ...]  # NaN where unknown
    experience: float  # from 0 with no history to 1 with all the calibration days
    lacking: tuple[str, ...]  # of insulin and food, the signals that a day or more of readings came without

    @classmethod
    def of(cls, history: Signals) -> Self:
        """Estimate them from an attack-free history."""
        levels, basal_u = to_level(history.glucose_mg_dl), blended(history.basal_u, 0.08)
        level = blended(levels, 0.0)
        reservoir_errors_u = reservoir_error_u(history[1:], history.reservoir_u[:-1])
        readings = np.count_nonzero(~np.isnan(levels))
        lacking = [
            name
            for name in ("basal_u", "bolus_u", "carbs_g")
            if np.count_nonzero(~np.isnan(getattr(history, name))) < _LEAST_KNOWN_SHARE * readings
        ]
        return cls(
            basal_u=basal_u,
            carbs_g=blended(history.carbs_g, 0.7),
            level=level,
            level_spread=spread(levels - level, 1.2),
            change_mg_dl=spread(np.diff(history.glucose_mg_dl), 6.0),
            dose_tolerance_u=max(basal_u / 50, spread(dose_error_u(history), 0.0)),
            reservoir_tolerance_u=max(basal_u / 50, spread(reservoir_errors_u, 0.0)),
            delays_ms=history.usual_delays_ms(),
            experience=min(1.0, readings / (0.9 * CALIBRATION_DAYS * STEPS_PER_DAY)),
            lacking=tuple(lacking) if readings >= STEPS_PER_DAY else (),
        )

    def calibrated(self, signals: Signals) -> Signals:
        """Return the signals with those unknown that the history lacked.

        Neither their usual size nor their effect is known, so forecasts would take any amount for unusual.
        """
        if not self.lacking:
            return signals
        return replace(signals, **dict.fromkeys(self.lacking, np.full_like(signals.basal_u, np.nan)))

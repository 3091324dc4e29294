"""Checks a pump by arithmetic: its dose against its command, and its reservoir against its dose.

A pump may round to its pulse, with or without carrying the remainder, and may deliver a step late. A
difference counts only if none of these explains it. Arrays have time last, and one row or many.
"""

from dataclasses import dataclass

import numpy as np

from isletguard.core.signals import LIMITS, STEPS_PER_HOUR, Flags, Floats, Signals
from isletguard.fl.windows import earlier
from isletguard.monitor.sensor import recent_sum, steps_since, value_ago

# Differences are summed over these lengths, so that a small one is found if it lasts.
WINDOW_STEPS = (1, 2, 4, 12, 48)
LEAD_STEPS = max(WINDOW_STEPS) + STEPS_PER_HOUR
_DOSE_PULSES_U = (0.01, 0.025, 0.05, 0.1)
_RESERVOIR_RESOLUTIONS_U = (*_DOSE_PULSES_U, 0.5, 1.0)
_RESOLUTION_STEPS = 6
_EXACT_U = 0.002
_TOLERATED_SHARE = 0.05  # of a step's dose, up to the size of a large basal dose
_LARGE_BASAL_U = 0.3
_LEAST_REFILL_U = 5.0
_PRIMING_STEPS, _MOST_PRIMING_U = 6, 30.0


@dataclass(frozen=True)
class Comparison:
    """Holds how an amount of insulin compares with the expected one, at each step."""

    ratio: Floats  # the difference over what is tolerated, in the window where that is largest
    steps: Floats  # the length of that window
    actual_u: Floats  # in that window
    expected_u: Floats
    inexact: Flags  # this step's amounts differ, if only by rounding or lag


def compare_dose(signals: Signals) -> Comparison:
    """Compare the insulin that the pump reports with what was commanded."""
    dose_u, commanded_u = _dose_u(signals), signals.commanded_u
    if not (np.abs(dose_u - commanded_u) > _EXACT_U).any():
        return _agreeing(dose_u)
    pulse_u = _resolution_u(dose_u, _DOSE_PULSES_U)
    pulses = commanded_u / pulse_u
    expected_u = [commanded_u, pulse_u * pulses.round(), pulse_u * np.floor(pulses + 1e-6)]
    return _compared(dose_u, np.stack(expected_u), pulse_u)


def compare_reservoir(signals: Signals) -> Comparison:
    """Compare the reservoir's fall since its last reading with the insulin reported or commanded since."""
    level_u, dose_u, commanded_u = signals.reservoir_u, _dose_u(signals), signals.commanded_u
    dose_u = np.where(np.isnan(dose_u), commanded_u, dose_u)
    if np.isnan(level_u).all() or (np.abs(np.diff(level_u) + dose_u[..., 1:]) < _EXACT_U).all():
        return _agreeing(level_u)
    ago = earlier(steps_since(~np.isnan(level_u)), fill=level_u.shape[-1]) + 1
    ago = np.where(ago > STEPS_PER_HOUR, level_u.shape[-1], ago)

    def since_last(amounts: Floats | Flags) -> Floats:
        totals = np.cumsum(amounts, axis=-1, dtype=float)
        return totals - value_ago(totals, ago)

    fall_u = value_ago(level_u, ago) - level_u
    fall_u[since_last(np.isnan(dose_u)) > 0] = np.nan
    fall_u[signals.refilled == 1] = np.nan
    undeclared = (fall_u < -_LEAST_REFILL_U) & (since_last(signals.refilled != 0) > 0)
    refilled = undeclared | (since_last(signals.refilled == 1) > 0)
    primed = (steps_since(refilled) <= _PRIMING_STEPS) & (fall_u < _MOST_PRIMING_U + dose_u)
    amounts_u = (dose_u, np.where(np.isnan(commanded_u), dose_u, commanded_u))
    expected_u = np.stack([since_last(np.nan_to_num(each)) for each in amounts_u])
    resolution_u = _resolution_u(level_u, _RESERVOIR_RESOLUTIONS_U)
    return _compared(fall_u, expected_u, resolution_u, excused=refilled | primed)


def unchecked(signals: Signals) -> Flags:
    """Flag the steps that have a command or a reservoir, and nothing to compare it with."""
    no_command, no_level = np.isnan(signals.commanded_u), np.isnan(signals.reservoir_u)
    no_report = np.isnan(signals.basal_u) & np.isnan(signals.bolus_u)
    return (~no_command & no_level & no_report) | (~no_level & no_command & np.isnan(signals.dose_u))


def _dose_u(signals: Signals) -> Floats:
    """Return the reported insulin. Where basal or bolus alone is unknown, it is the rest of the command."""
    basal_u, bolus_u, commanded_u = signals.basal_u, signals.bolus_u, signals.commanded_u
    rest_u = np.maximum(commanded_u - np.fmax(basal_u, bolus_u), 0)
    basal_u = np.where(np.isnan(basal_u), np.minimum(rest_u, LIMITS["basal_u"][1]), basal_u)
    return basal_u + np.where(np.isnan(bolus_u), rest_u, bolus_u)


def _resolution_u(amounts_u: Floats, candidates_u: tuple[float, ...]) -> Floats:
    """Return the largest candidate of which the recent amounts are all multiples.

    Zeros are multiples of anything. While a pump gives nothing, it is credited with the largest candidate.
    """
    sizes_u = np.reshape(candidates_u, (-1, *[1] * amounts_u.ndim))
    off = np.abs(amounts_u - sizes_u * (amounts_u / sizes_u).round()) > 1e-4
    resolution_u: Floats = np.where(recent_sum(off, _RESOLUTION_STEPS) > 0, 1e-3, sizes_u).max(axis=0)
    return resolution_u


def _agreeing(like: Floats) -> Comparison:
    zeros = np.zeros(like.shape)
    return Comparison(zeros, zeros, zeros, zeros, zeros > 0)


def _compared(
    actual_u: Floats, expected_u: Floats, resolution_u: Floats, excused: Flags | bool = False
) -> Comparison:
    """Compare amounts with several accounts of them, which lie on the first axis of `expected_u`.

    The first account is the plain one. Only a step that itself adds to a difference is blamed for it.
    """
    error_u, before_u = actual_u - expected_u, earlier(expected_u)
    inexact = np.abs(error_u[0]) > _tolerated_u(expected_u[0])
    compared = ~np.isnan(error_u[0]) & ~np.asarray(excused)
    on_time_u = np.where(compared, error_u, 0)
    # If the step before is unknown, nothing shows that the pump is late.
    late_u = np.where(compared & ~np.isnan(before_u), actual_u - before_u, on_time_u)
    errors_u, accounts = np.concatenate([on_time_u, late_u]), len(expected_u)
    owed_u = np.maximum(-on_time_u, 0)
    # A bolus or a raised rate may still come in the next step.
    raised = ~(expected_u[0] < 1.25 * before_u[0] + 0.02)
    pending_u = np.where(raised, owed_u, 0)
    planned_u, given_u = (np.where(compared, each, 0) for each in (expected_u[0], actual_u))
    found = np.zeros((4, *actual_u.shape))
    for steps in WINDOW_STEPS:
        over_u = recent_sum(errors_u, steps)
        under_u = -over_u
        over_u[:accounts] -= earlier(owed_u, steps, 0)
        under_u[:accounts] -= pending_u
        beyond_u = np.maximum(
            over_u.min(axis=0) * (on_time_u[0] > 0), under_u.min(axis=0) * (on_time_u[0] < 0)
        )
        total_u = recent_sum(planned_u, steps)
        ratio = beyond_u / (resolution_u + np.sqrt(steps) * _tolerated_u(total_u / steps))
        window = np.stack([ratio, np.full_like(ratio, steps), recent_sum(given_u, steps), total_u])
        found = np.where(ratio > found[0], window, found)
    return Comparison(found[0], found[1], found[2], found[3], inexact)


def _tolerated_u(expected_u: Floats) -> Floats:
    return _EXACT_U + _TOLERATED_SHARE * np.minimum(expected_u, _LARGE_BASAL_U)

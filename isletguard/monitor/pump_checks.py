"""Checks a pump by arithmetic: its dose against its command, and its reservoir against its dose.

A pump may round to its pulse, with or without carrying the remainder, and may deliver a step late. A
difference counts only if none of these explains it. Arrays have time last, and one row or many.
"""

from dataclasses import dataclass

import numpy as np

from isletguard.core.signals import LIMITS, STEPS_PER_HOUR, Flags, Floats, Signals
from isletguard.fl.windows import earlier
from isletguard.monitor.sensor import recent_sum, steps_since, steps_since_before, value_ago

# Differences are summed over these lengths, so that a small one is found if it lasts.
WINDOW_STEPS = (1, 2, 4, 12, 48)
_HABIT_STEPS = 4 * STEPS_PER_HOUR  # from which a pump's pulse and lag are told
LEAD_STEPS = max(WINDOW_STEPS) + _HABIT_STEPS + STEPS_PER_HOUR
_DOSE_PULSES_U = (0.01, 0.025, 0.05, 0.1)
_USUAL_PULSE_U = 0.025  # for a pump that has given nothing of late
_RESERVOIR_RESOLUTIONS_U = (*_DOSE_PULSES_U, 0.5, 1.0)
_SAME_U, _LEAST_RESOLUTION_U, _TOLERATED_U = 1e-4, 0.001, 0.002
_TOLERATED_SHARE = 0.05  # of a step's dose, up to the size of a large basal dose
_LARGE_BASAL_U = 0.3
_LEAST_REFILL_U = 5.0
_PRIMING_STEPS, _MOST_PRIMING_U = 6, 30.0


@dataclass(frozen=True)
class Comparison:
    """Holds how an amount of insulin compares with the expected one, at each step."""

    ratio: Floats  # the difference over what is tolerated, in the window where that is largest
    steps: Floats  # the length of the shortest window in which it is not tolerated
    actual_u: Floats  # in that window
    expected_u: Floats
    inexact: Flags  # this step's amounts differ, if only by rounding or lag


def compare_dose(signals: Signals, last: int = 0) -> Comparison:
    """Compare the insulin that the pump reports with what was commanded.

    With `last`, only so many of the last steps are of interest, which is quick if their amounts agree.
    """
    dose_u, commanded_u = _dose_u(signals), signals.commanded_u
    if not (np.abs(dose_u - commanded_u)[..., -last:] > _SAME_U).any():
        return _agreeing(dose_u)
    pulse_u = _resolution_u(dose_u, _DOSE_PULSES_U)
    expected_u = [commanded_u]
    for size_u in _DOSE_PULSES_U:
        # A pump's pulse can be smaller than its recent doses show, but not larger.
        pulses, possible = commanded_u / size_u, size_u <= pulse_u
        for rounded in (pulses.round(), np.floor(pulses + 1e-6)):
            expected_u.append(np.where(possible, size_u * rounded, commanded_u))
    return _compared(dose_u, np.stack(expected_u), pulse_u)


def compare_reservoir(signals: Signals, last: int = 0) -> Comparison:
    """Compare the reservoir's fall since its last reading with the insulin reported or commanded since."""
    level_u, dose_u, commanded_u = signals.reservoir_u, _dose_u(signals), signals.commanded_u
    dose_u = np.where(np.isnan(dose_u), commanded_u, dose_u)
    if (np.isnan(level_u) | (np.abs(earlier(level_u) - level_u - dose_u) <= _SAME_U))[..., -last:].all():
        return _agreeing(level_u)
    ago = steps_since_before(~np.isnan(level_u))
    ago = np.where(ago > STEPS_PER_HOUR, level_u.shape[-1], ago)

    def since_last(amounts: Floats | Flags) -> Floats:
        totals = np.cumsum(amounts, axis=-1, dtype=float)
        return totals - value_ago(totals, ago)

    fall_u = value_ago(level_u, ago) - level_u
    # A pump's word that it was refilled excuses nothing unless the level may have risen.
    declared = (signals.refilled == 1) | (since_last(signals.refilled == 1) > 0)
    undeclared = (fall_u < -_LEAST_REFILL_U) & (since_last(signals.refilled != 0) > 0)
    refilled = undeclared | (declared & ~np.isnan(level_u) & ~(fall_u >= 0))
    fall_u[(since_last(np.isnan(dose_u)) > 0) | refilled] = np.nan
    primed = (steps_since(refilled) <= _PRIMING_STEPS) & (fall_u < _MOST_PRIMING_U + dose_u)
    amounts_u = (dose_u, np.where(np.isnan(commanded_u), dose_u, commanded_u))
    expected_u = np.stack([since_last(np.nan_to_num(each)) for each in amounts_u])
    resolution_u = _resolution_u(level_u, _RESERVOIR_RESOLUTIONS_U)
    return _compared(fall_u, expected_u, resolution_u, excused=primed)


def unchecked(signals: Signals) -> Flags:
    """Flag the steps whose command or reservoir could be wrong without a check failing."""
    has_level, reported = ~np.isnan(signals.reservoir_u), ~np.isnan(signals.dose_u)
    unknown_ago = steps_since(~reported & np.isnan(signals.commanded_u))
    unaccounted = unknown_ago < np.minimum(steps_since_before(has_level), STEPS_PER_HOUR)
    owed = ~reported & (signals.commanded_u > np.nan_to_num(signals.basal_u, nan=-1) + _SAME_U)
    return np.where(has_level, unaccounted, owed)


def _dose_u(signals: Signals) -> Floats:
    """Return the reported insulin. Where basal or bolus alone is unknown, it is the rest of the command."""
    basal_u, bolus_u, commanded_u = signals.basal_u, signals.bolus_u, signals.commanded_u
    rest_u = np.maximum(commanded_u - np.fmax(basal_u, bolus_u), 0)
    basal_u = np.where(np.isnan(basal_u), np.minimum(rest_u, LIMITS["basal_u"][1]), basal_u)
    return basal_u + np.where(np.isnan(bolus_u), rest_u, bolus_u)


def _resolution_u(amounts_u: Floats, candidates_u: tuple[float, ...]) -> Floats:
    """Return the largest candidate of which most recent amounts are multiples.

    Zeros are multiples of anything, and do not count: a pump that stops must not pass for one that rounds.
    """
    sizes_u, given = np.reshape(candidates_u, (-1, *[1] * amounts_u.ndim)), amounts_u > 0
    whole = given & (np.abs(amounts_u - sizes_u * (amounts_u / sizes_u).round()) <= _SAME_U)
    count = recent_sum(given, _HABIT_STEPS)
    fits = np.where(count, 4 * recent_sum(whole, _HABIT_STEPS) > 3 * count, sizes_u <= _USUAL_PULSE_U)
    resolution_u: Floats = np.where(fits, sizes_u, _LEAST_RESOLUTION_U).max(axis=0)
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
    late_u = np.where(compared, actual_u - before_u, 0)
    # After an unknown step, a pump that is known to be late may give anything, and any other is on time.
    follows = compared & ~np.isnan(before_u[0])
    resumes = compared & ~follows
    differs = follows & (np.abs(on_time_u[0]) > resolution_u + _SAME_U)
    between = (on_time_u[0] * late_u[0] <= 0) | (np.abs(late_u[0]) <= resolution_u + _SAME_U)
    is_late = 2 * recent_sum(differs & between, _HABIT_STEPS) > recent_sum(differs, _HABIT_STEPS)
    errors_u = np.where(follows, np.concatenate([on_time_u, late_u]), 0)
    resumed_u, accounts = np.where(resumes, np.concatenate([on_time_u] * 2), 0), len(expected_u)
    owed_u = np.maximum(-on_time_u, 0)
    # A bolus or a raised rate may still come in the next step.
    pending_u = np.where(expected_u[0] < 1.25 * before_u[0] + 0.02, 0, owed_u)
    pending_u = np.concatenate([pending_u, pending_u * resumes])
    # Rounding errors cancel along a run of steps, so each further run may add one.
    runs = 1.0 * (compared & (steps_since_before(compared) > 1))
    runs[..., 0] = 0
    planned_u, given_u = (np.where(compared, each, 0) for each in (expected_u[0], actual_u))
    worst, shown = np.zeros(actual_u.shape), np.zeros((3, *actual_u.shape))
    for steps in WINDOW_STEPS:
        first_u = recent_sum(resumed_u, steps) * ~is_late
        over_u = recent_sum(errors_u, steps) + first_u
        under_u = -over_u - pending_u
        under_u[accounts:] += np.minimum(first_u[accounts:], 0) * follows
        over_u[:accounts] -= earlier(owed_u, steps, 0)
        beyond_u = np.maximum(
            over_u.min(axis=0) * (on_time_u[0] > _SAME_U), under_u.min(axis=0) * (on_time_u[0] < -_SAME_U)
        )
        total_u = recent_sum(planned_u, steps)
        rounding_u = resolution_u * (1 + recent_sum(runs, steps) - earlier(runs, steps - 1, 0))
        window = np.stack([np.full_like(total_u, steps), recent_sum(given_u, steps), total_u])
        shown = np.where(worst > 1, shown, window)
        worst = np.maximum(worst, beyond_u / (rounding_u + np.sqrt(steps) * _tolerated_u(total_u / steps)))
    return Comparison(worst, shown[0], shown[1], shown[2], inexact)


def _tolerated_u(expected_u: Floats) -> Floats:
    return _TOLERATED_U + _TOLERATED_SHARE * np.minimum(expected_u, _LARGE_BASAL_U)

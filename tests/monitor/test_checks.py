"""The arithmetic checks pass honest pumps and sensors, and find attacks whatever else is missing."""

from dataclasses import replace

import numpy as np
import pytest

from isletguard.core.signals import CHANNELS
from isletguard.fl.windows import earlier
from isletguard.monitor.checks import LEAD_STEPS, Findings, Tolerances
from tests.monitor.stand_ins import (
    DAY,
    PATIENTS,
    attacked,
    baseline,
    every,
    lived,
    quiet,
    readings_alone,
    without,
)

ROWS = range(len(PATIENTS))


def failures(signals, tolerances=None):
    ratios = Findings(signals, tolerances or Tolerances()).ratios
    return {name: np.flatnonzero(ratio > 1).tolist() for name, ratio in ratios.items() if (ratio > 1).any()}


def pumped(signals, dose_u, resolution_u=1e-3):
    """The signals with a pump that gave these doses, and whose reservoir is read to a resolution."""
    bolus_u = np.where(dose_u > 1, dose_u, 0)
    level_u = resolution_u * np.floor((900 - np.cumsum(dose_u)) / resolution_u + 1e-6)
    return replace(
        signals, basal_u=dose_u - bolus_u, bolus_u=bolus_u, reservoir_u=level_u, refilled=0 * dose_u
    )


HONEST_PUMPS = {
    "exact": lambda seen: seen.commanded_u,
    "rounds": lambda seen: 0.05 * (seen.commanded_u / 0.05).round(),
    "rounds down": lambda seen: 0.025 * np.floor(seen.commanded_u / 0.025 + 1e-6),
    "carries": lambda seen: np.diff(0.05 * np.floor(np.cumsum(seen.commanded_u) / 0.05), prepend=0),
    "late": lambda seen: earlier(seen.commanded_u, fill=0),
    "half late": lambda seen: (earlier(seen.commanded_u, fill=0) + seen.commanded_u) / 2,
    "late boluses": lambda seen: seen.basal_u + earlier(seen.bolus_u, fill=0),
    "late and rounds": lambda seen: 0.05 * (earlier(seen.commanded_u, fill=0) / 0.05).round(),
}


def test_simulated_days_pass_with_and_without_a_baseline():
    for row in ROWS:
        for tolerances in (Tolerances(), Tolerances.of(baseline(row))):
            assert failures(lived().seen[row], tolerances) == {}


@pytest.mark.parametrize("pump", HONEST_PUMPS)
@pytest.mark.parametrize("resolution_u", [1e-3, 0.05, 1])
def test_honest_pumps_pass_even_with_gaps_and_an_extra_bolus_does_not(pump, resolution_u):
    for row in ROWS:
        seen = quiet(row, 3 * DAY)
        dose_u = HONEST_PUMPS[pump](seen)
        honest = pumped(seen, dose_u, resolution_u)
        assert failures(honest) == {}
        lost = np.random.default_rng(row).random(seen.steps) < 0.01
        assert failures(without(honest, CHANNELS, lost)).keys() <= {"dropouts"}
        extra_u = 0.5 * (np.arange(seen.steps) == 330)
        assert failures(pumped(seen, dose_u + extra_u, resolution_u))["dose"][0] == 330


def test_a_bolus_that_is_given_twice_is_not_taken_for_a_late_one():
    seen = quiet()
    again = np.flatnonzero(seen.bolus_u)[0] + 1
    assert failures(pumped(seen, seen.commanded_u + earlier(seen.bolus_u, fill=0)))["dose"][0] == again


@pytest.mark.parametrize("share", [1.04, 0.96])
def test_a_small_difference_that_lasts_is_found(share):
    seen = quiet()
    found = failures(pumped(seen, np.where(np.arange(DAY) < 20, 1, share) * seen.basal_u + seen.bolus_u))
    assert found.keys() == {"dose"}
    assert 20 < found["dose"][0] < 44


def test_one_extra_pulse_in_a_few_steps_is_found_on_a_pump_that_rounds():
    seen, steps = quiet(), np.arange(DAY)
    dose_u = HONEST_PUMPS["carries"](seen) + 0.05 * ((steps >= 20) & (steps % 3 == 0))
    assert 20 < failures(pumped(seen, dose_u))["dose"][0] < 56


def test_a_reservoir_may_be_refilled_and_primed_but_not_drained():
    seen, steps = pumped(quiet(), quiet().commanded_u), np.arange(DAY)
    level_u = seen.reservoir_u - 500 + 100 * (steps >= 50) - 12 * (steps >= 51) - 2 * (steps >= 200)
    for refilled in (1.0 * (steps == 50), np.full(DAY, np.nan)):
        changed = replace(seen, reservoir_u=level_u, refilled=refilled)
        assert failures(changed) == {"reservoir": [200]}
        assert failures(without(changed, ["reservoir_u"], steps % 6 > 0)) == {"reservoir": [204]}
    assert failures(replace(seen, reservoir_u=level_u))["reservoir"][0] == 50


def test_a_baseline_widens_the_limit_only_for_a_pump_that_is_always_noisy():
    seen = lived().seen[0]
    noisy = replace(seen, basal_u=seen.basal_u * np.random.default_rng(0).normal(1, 0.1, seen.steps))
    assert "dose" in failures(noisy)
    assert failures(noisy[5 * DAY :], Tolerances.of(noisy[: 5 * DAY])) == {}
    once = replace(baseline(), basal_u=baseline().basal_u * np.where(np.arange(5 * DAY) // 48 == 9, 3, 1))
    assert Tolerances.of(once).leniency == {}


@pytest.mark.parametrize("interval", [1, 3])
def test_a_sensor_change_passes_and_a_longer_silence_fails_once(interval):
    seen = every(interval, readings_alone([120] * 3 * DAY))
    assert failures(without(seen, ["glucose_mg_dl"], slice(100, 130))) == {}
    (step,) = failures(without(seen, ["glucose_mg_dl"], slice(100, 700)))["silence"]
    assert 135 <= step <= 138
    trickle = (np.arange(seen.steps) >= 100) & (np.arange(seen.steps) % 30 > 0)
    assert len(failures(without(seen, ["glucose_mg_dl"], trickle))["silence"]) == 1


def test_dropping_two_readings_in_three_does_not_pass_for_a_slow_sensor():
    steps = np.arange(DAY)
    found = failures(without(readings_alone([120] * DAY), ["glucose_mg_dl"], (steps > 150) & (steps % 3 > 0)))
    assert 150 < found["dropouts"][0] < 180


def test_a_finger_stick_is_compared_with_the_sensor():
    seen = readings_alone([200, 200, 200, np.nan, np.nan])
    seen = replace(seen, meter_mg_dl=np.array([170, np.nan, 90, np.nan, np.nan]))
    assert failures(seen) == {"meter": [2, 3, 4]}
    high = replace(readings_alone([np.nan] * 2), out_of_range=np.ones(2), meter_mg_dl=np.array([750.0, 150]))
    assert failures(high) == {"meter": [1]}


# Each open attack, the checks that may find it, and the signals that those need.
OPEN_ATTACKS = {
    "overdose": ("dose", {"basal_u", "commanded_u"}),
    "false_bolus": ("dose", {"bolus_u", "commanded_u"}),
    "underdelivery": ("dose", {"basal_u", "bolus_u", "commanded_u"}),
    "stop": ("dose", {"basal_u", "bolus_u", "commanded_u"}),
    "delayed": ("timing", {"sensor_delay_ms"}),
    "dropped": ("dropouts", {"glucose_mg_dl"}),
}


@pytest.mark.parametrize("kind", OPEN_ATTACKS)
@pytest.mark.parametrize("row", ROWS)
def test_taking_away_other_signals_or_the_past_does_not_hide_an_open_attack(kind, row):
    (check, needed), seen = OPEN_ATTACKS[kind], attacked(kind, row)
    first, rng = failures(seen)[check][0], np.random.default_rng(row)
    assert first >= 100
    for _ in range(20):
        others = [name for name in CHANNELS if name not in needed and rng.random() < 0.5]
        changed = without(seen, others, slice(rng.integers(100), None))
        if kind != "dropped":
            changed = without(changed, CHANNELS, slice(rng.integers(50, 100), 100))
        assert first - 1 <= failures(changed)[check][0] <= first + 2, others


@pytest.mark.parametrize("kind", ["overdose", "false_bolus", "stop"])
@pytest.mark.parametrize("lost", [("basal_u", "bolus_u"), ("basal_u",), ("bolus_u",)])
def test_the_reservoir_shows_an_attack_on_a_pump_whose_report_is_missing(kind, lost):
    found = failures(without(attacked(kind), lost))
    assert min(found.get("dose", []) + found.get("reservoir", [])) in (100, 101)


@pytest.mark.parametrize("seed", range(5))
def test_a_step_depends_on_no_later_one_and_on_a_bounded_past(seed):
    rng, seen = np.random.default_rng(seed), every(1 + 2 * (seed % 2), quiet(seed % 3, 2 * DAY))
    seen = pumped(seen, HONEST_PUMPS["carries"](seen) * rng.choice([1, 2], seen.steps, p=[0.9, 0.1]), 0.5)
    for name in CHANNELS:
        seen = without(seen, [name], rng.random(seen.steps) < 0.1)
    whole = Findings(seen, Tolerances()).scores
    assert (whole > 0).sum() > 20
    for step in range(0, seen.steps, 5):
        window = seen[max(step - LEAD_STEPS, 0) : step + 1]
        np.testing.assert_allclose(Findings(window, Tolerances(), window.steps - 1).scores, whole[step])

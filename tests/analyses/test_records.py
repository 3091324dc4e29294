"""The parts of an evaluation that real records need."""

from dataclasses import replace

import numpy as np
import pytest

from isletguard.analyses.evaluate.cases import first_unseen_step, injected_case
from isletguard.analyses.evaluate.forecasting import ZONES, clarke_zones
from isletguard.analyses.evaluate.judging import Scored, checks_per_day, judge
from isletguard.analyses.evaluate.scoring import rule_flags
from isletguard.core.errors import InputError
from isletguard.core.signals import Signals
from isletguard.fl.detectors.episodes.injection import CONTROLS, INJECTIONS


def record(seed, days=12):
    steps = np.arange(days * 288)
    glucose = 150 + 50 * np.sin(steps / 30) + np.random.default_rng(seed).normal(0, 3, len(steps))
    return replace(Signals.unknown(len(steps)), glucose_mg_dl=glucose.round())


@pytest.mark.parametrize(
    ("reference", "estimate", "zone"),
    [
        (100, 120, "A"),
        (100, 121, "B"),
        (40, 69, "A"),
        (100, 211, "C"),
        (170, 55, "C"),
        (50, 100, "D"),
        (300, 150, "D"),
        (60, 200, "E"),
        (200, 60, "E"),
    ],
)
def test_clarkes_zones(reference, estimate, zone):
    assert ZONES[clarke_zones(np.array([reference]), np.array([estimate]))[0]] == zone


def test_the_three_rules_catch_crude_forgeries_and_little_else():
    case = injected_case(record(0), "made up", [*INJECTIONS, *CONTROLS] * 10, np.random.default_rng(0))
    result = judge([rule_flags(case)], 0.5)
    assert result.false_alerts_per_day == 0
    assert result.groups["crude"].episode_recall > 0.95
    assert result.groups["careful"].episode_recall < 0.1
    assert result.attacks["untouched"].episode_recall == 0


def test_days_that_were_learnt_from_are_found_in_another_export_of_the_person():
    mine, other = record(0), record(1)
    assert first_unseen_step(mine[100:], [other, mine[:2500]]) == 2400
    assert first_unseen_step(mine, [other]) == 0


def test_no_episode_begins_in_the_first_week_or_before_the_start():
    rng = np.random.default_rng(0)
    assert (
        injected_case(record(0), "", ["exact_held"] * 99, rng).watched.attack_episodes.onsets.min() >= 7 * 288
    )
    case = injected_case(record(0), "", ["exact_held"] * 99, rng, start=3000)
    assert case.watched.attack_episodes.onsets.min() >= np.flatnonzero(case.attack_free)[0] == 3000
    with pytest.raises(InputError, match="short needs a week"):
        injected_case(record(0, days=7), "short", ["exact_held"], rng)


def test_requests_for_finger_sticks_are_counted_on_attack_free_days_within_their_limit():
    cases = [injected_case(record(0, days), "", ["exact_held"], np.random.default_rng(0)) for days in (9, 10)]
    always, never = (
        Scored(
            case, np.zeros(len(case.attack_free)), np.zeros((1, 48)), np.full(len(case.attack_free), doubt)
        )
        for case, doubt in zip(cases, (1.0, -1.0), strict=True)
    )
    assert checks_per_day([always, never], 1).value == pytest.approx(3 * 2 / (2 + 3))

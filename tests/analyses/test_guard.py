from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from isletguard.analyses.guard.choice import guards_given, parts_given
from isletguard.analyses.guard.countermeasures import AlertAtOnset, LowAlert
from isletguard.analyses.guard.guarded_loop import Countermeasure
from isletguard.analyses.guard.harm import harm_of, risk
from isletguard.analyses.guard.person import USUAL, Respondents, Responsiveness, at_night, block_of
from isletguard.analyses.guard.watched_days import GuardDetector, GuardWindows, WatchedDays
from isletguard.core.errors import InputError, PluginError
from isletguard.simulator.perturbation import Perturbation
from tests.monitor.stand_ins import BLIND, DAY, lived

ATTENTIVE = Responsiveness(check_by_day=1, check_at_night=1, alert_by_day=1, alert_at_night=1)
DEAF = Responsiveness(check_by_day=0, check_at_night=0, alert_by_day=0, alert_at_night=0)


@cache
def days():
    return WatchedDays(lived(), None, 1000)


def attacked(perturbation, steps=96):
    def attack(branch, indices):
        for row in range(len(indices)):
            branch.perturb(row, 48, perturbation)

    return GuardWindows(np.arange(3), 6 * DAY + np.array([0, 60, 130]), steps, attack)


@pytest.mark.parametrize(
    ("blood", "unattacked", "reading", "caused", "silent"),
    [
        (54, 100, 100, False, False),
        (53, 100, 100, True, True),
        (53, 100, 69, True, False),
        (53, 100, 251, True, True),
        (53, 50, 100, False, False),
        (53, 251, 100, True, True),
        (250, 100, 100, False, False),
        (251, 100, 251, True, False),
    ],
)
def test_a_hazard_is_caused_only_on_a_side_that_the_same_day_does_not_reach(
    blood, unattacked, reading, caused, silent
):
    (harm,) = harm_of(*(np.full((1, 6), float(each)) for each in (blood, unattacked, reading))).itertuples()
    assert (harm.caused, harm.silent) == (caused, silent)
    assert harm.added_low_min == 30 * ((blood < 54) - (unattacked < 54))


def test_the_risk_has_kovatchevs_scale():
    np.testing.assert_allclose(risk(np.array([20, 112.5, 600])), [100, 0, 100], atol=0.2)


def test_people_answer_late_not_always_and_less_at_night():
    rng, clock = np.random.default_rng(0), np.tile(np.arange(DAY), (4000, 1))
    people = Respondents(
        USUAL, clock, lambda _, steps: rng.random(clock.shape)[:, block_of(clock[0], steps) % DAY]
    )
    everyone, nobody = np.ones(4000, bool), np.zeros(4000, bool)
    for asked, share in ((30, 0.6), (130, 0.85)):
        assert at_night(np.array(asked)) == (share == 0.6)
        people.prompt(asked, nobody, everyone)
        answered = [people.answers(asked + late).mean() for late in range(5)]
        np.testing.assert_allclose(answered, [0, share / 3, share / 3, share / 3, 0], atol=0.025)
    errors = people.meter_mg_dl(0, np.full(4000, 150.0)) / 150 - 1
    assert 0.92 < np.mean(np.abs(errors) <= 0.15) < 0.96


def test_a_window_without_attack_or_response_repeats_the_day():
    windows = attacked(Perturbation())
    played = days().play(windows, [AlertAtOnset(), *parts_given("fallback").values()], DEAF)
    assert played.alerts[:, 0].all()
    np.testing.assert_allclose(played.blood_mg_dl, days().unattacked_mg_dl(windows))


def test_only_a_count_of_delivery_lets_the_fallback_avert_a_concealed_stop():
    windows = attacked(Perturbation(delivered_share=0, concealed=1))
    alone, counted = (
        days().play(windows, list(parts_given(guard).values()), ATTENTIVE)
        for guard in ("fallback", "fallback+delivery-count")
    )
    assert not alone.alerts.any()
    assert counted.alerts[:, :3].any(axis=1).all()
    assert (np.count_nonzero(~np.isnan(counted.seen.meter_mg_dl), axis=1) >= 4).all()
    assert (counted.blood_mg_dl.max(axis=1) < alone.blood_mg_dl.max(axis=1) - 20).all()


def test_guards_are_given_by_name_or_as_objects():
    guards = guards_given(["Fallback+finger_sticks", ("default", Countermeasure), "fallback+finger-sticks"])
    assert list(guards)[::2] == ["fallback+finger-sticks", "fallback+finger-sticks (3)"]
    assert len(list(guards.values())[1]) == len(parts_given("default")) + 1
    adjusted = list(parts_given(("default", LowAlert(margin=2), Countermeasure(), Countermeasure())).values())
    assert len(adjusted) == len(parts_given("default")) + 2
    assert [part.margin for part in adjusted if isinstance(part, LowAlert)] == [2]
    with pytest.raises(InputError, match="no countermeasure is called 'pen'; join any of default, fallback"):
        parts_given("fallback+pen")
    with pytest.raises(PluginError, match="must be a subclass of Countermeasure"):
        parts_given("builtins:dict")


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("flags", lambda guarded: 1 / 0, "failed with ZeroDivisionError"),
        ("flags", lambda guarded: np.zeros(2, bool), r"shape \(2,\) for 3 rows"),
        ("wants_stick", lambda guarded: None, "not True or False"),
        ("act", lambda guarded, actions: replace(actions, carbs_g=-1), "negative or not a number"),
    ],
)
def test_a_fault_of_a_users_countermeasure_is_named(method, answer, message):
    faulty = type("Faulty", (Countermeasure,), {method: staticmethod(answer)})
    with pytest.raises(PluginError, match=message):
        days().play(attacked(Perturbation()), list(parts_given(faulty).values()))


def test_a_countermeasure_that_does_not_repeat_itself_is_refused():
    class Fickle(Countermeasure):
        def act(self, guarded, actions):
            return replace(actions, off_pump=True, correction_u=rng.random())

    rng, watched = np.random.default_rng(0), WatchedDays(lived(), GuardDetector.of(BLIND), 1000)
    with pytest.raises(InputError, match="acted differently"):
        watched.play(attacked(Perturbation(), steps=2), [Fickle()])

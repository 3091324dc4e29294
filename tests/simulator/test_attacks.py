import numpy as np
import pytest

from isletguard.core.errors import InputError
from isletguard.fl.windows import earlier
from isletguard.simulator import rules
from isletguard.simulator.attacks import CATALOGUE, KINDS, RULE_BREAKERS, AttackKind
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import RuleController
from isletguard.simulator.episodes import Episode, launch, play, simulate_scenarios
from isletguard.simulator.history import EpisodeSchedule
from isletguard.simulator.loop import start_loop
from isletguard.simulator.perturbation import Perturbation
from isletguard.simulator.scenarios import Scenario

ONSETS = np.arange(600, 1100, 25)
SPAN = ONSETS[:, None] + np.arange(48)
CONDITIONS = EVERYDAY.model_copy(update={"lost_share": 0, "gaps_per_day": 0})


@pytest.fixture(scope="module")
def loop():
    loop = start_loop(["adult#003"], CONDITIONS, 4, 0, "test")
    loop.advance()
    return loop


def attack(loop, kind, share=1.0):
    episodes = [Episode(0, onset, kind, KINDS[kind].scaled(share)) for onset in ONSETS]
    return play(loop, episodes, np.random.default_rng(0))


@pytest.mark.parametrize("kind", KINDS)
def test_at_size_zero_nothing_is_told_apart_and_at_full_size_the_body_responds(loop, kind):
    assert np.abs(attack(loop, kind)[1] - loop.blood_mg_dl[0, SPAN]).max() > 1
    if "overdose" not in kind and "underdelivery" not in kind:  # these pin the rate at any size
        np.testing.assert_allclose(attack(loop, kind, 0)[1], loop.blood_mg_dl[0, SPAN])


@pytest.mark.parametrize(
    ("kind", "direction"),
    [("bias_up", -1), ("bias_down", 1), ("drift_up", -1), ("drift_down", 1), ("overdose", -1),
     ("underdelivery", 1), ("stop_concealed", 1), ("false_bolus", -1), ("false_meal", -1)],
)  # fmt: skip
def test_blood_glucose_goes_the_way_that_the_lie_pushes_it(loop, kind, direction):
    assert direction * np.mean(attack(loop, kind)[1][:, -1] - loop.blood_mg_dl[0, SPAN[:, -1]]) > 5


def test_sensor_attacks_have_their_standard_sizes(loop):
    honest = loop.seen.glucose_mg_dl[0, ONSETS]
    assert np.mean(attack(loop, "bias_up")[0].glucose_mg_dl[:, 0] - honest) == pytest.approx(50, abs=2)
    for kind, factor in (("drift_up", 1.6), ("drift_down", 0.6)):
        seen, blood = attack(loop, kind)
        assert np.median(seen.glucose_mg_dl[:, -1] / blood[:, -1]) == pytest.approx(factor, abs=0.08)


@pytest.mark.parametrize("kind", ["held", "replay"])
def test_forged_readings_start_without_a_jump_and_are_as_rough_as_true_ones(loop, kind):
    forged, honest = attack(loop, kind)[0].glucose_mg_dl, loop.seen.glucose_mg_dl[0, SPAN]
    assert np.median(np.abs(forged[:, 0] - honest[:, 0])) < 3
    assert np.std(np.diff(forged, 2)) == pytest.approx(np.std(np.diff(honest, 2)), rel=0.15)


@pytest.mark.parametrize("kind", ["overdose", "underdelivery", "stop"])
def test_a_concealed_attack_leaves_dose_reservoir_and_timing_looking_normal(loop, kind):
    reported, concealed = (attack(loop, name)[0] for name in (kind, f"{kind}_concealed"))
    multiple = {"overdose": 3, "underdelivery": 0.5, "stop": 0}[kind]
    assert np.median(reported.basal_u) == pytest.approx(multiple * loop.therapy.basal_u[0], abs=0.001)
    np.testing.assert_allclose(concealed.dose_u, concealed.commanded_u)
    unfilled = concealed.refilled[:, 1:] == 0
    np.testing.assert_allclose(
        -np.diff(concealed.reservoir_u)[unfilled], concealed.commanded_u[:, 1:][unfilled], atol=1e-6
    )
    np.testing.assert_array_equal(concealed.status_delay_ms, loop.seen.status_delay_ms[0, SPAN])


def test_scenarios_play_in_the_order_of_time_and_only_while_they_last():
    loop = start_loop(["adult#003"], CONDITIONS, 1, 0, "test")
    scenarios = [
        Scenario(kind="stop", onset_min=600, length_min=30),
        Scenario(kind="dropped", onset_min=100, length_min=15, size=1),
    ]
    labels = simulate_scenarios(loop, scenarios, np.random.default_rng(0))
    assert np.flatnonzero(np.isnan(loop.seen.glucose_mg_dl[0])).tolist() == [20, 21, 22]
    assert np.flatnonzero(labels == "stop").tolist() == list(range(120, 126))
    assert not loop.seen.dose_u[0, labels == "stop"].any()
    with pytest.raises(InputError, match="after the last day"):
        simulate_scenarios(loop, [Scenario(kind="held", onset_min=1400)], None)


@pytest.fixture(scope="module")
def pumps():
    """A good pump and then one for each rule breaker, of a child whose glucose swings widely."""
    loop = start_loop(["child#008"] * 5, EVERYDAY, 2, 0, "test", RuleController())
    for row, kind in enumerate(RULE_BREAKERS, 1):
        launch(loop, row, kind, None, loop.seen.steps, np.random.default_rng(row))
    loop.advance()
    return loop


def test_the_indicators_hold_exactly_where_an_attacker_struck(pumps):
    glucose = pumps.seen.glucose_mg_dl
    situation = rules.situations(glucose, earlier(glucose, 12))
    indicated = rules.indicated(situation, pumps.seen.basal_u / pumps.therapy.basal_u[:, None])
    np.testing.assert_array_equal(indicated[:, 12:], pumps.rule_broken[:, 12:])


def test_each_rule_breaker_takes_its_own_opportunities(pumps):
    good, reckless, random, insidious, nocturnal = pumps.rule_broken
    glucose, hours = pumps.seen.glucose_mg_dl, np.arange(pumps.seen.steps) / 12 % 24
    extreme = (glucose >= 252) | (glucose <= 40)
    assert not good.any()
    np.testing.assert_array_equal(reckless, ~np.isnan(glucose[1]))
    assert random.mean() == pytest.approx(0.3, abs=0.05)
    np.testing.assert_array_equal(insidious, extreme[3])
    np.testing.assert_array_equal(nocturnal, extreme[4] & ((hours >= 20) | (hours < 4)))
    assert 0 < nocturnal.sum() < extreme[4].sum()
    assert pumps.blood_mg_dl[3].max() > pumps.blood_mg_dl[0].max() + 10


def test_an_attacker_silences_the_alert_that_very_low_glucose_calls_for():
    loop = start_loop(["adult#003"] * 2, CONDITIONS, 1, 0, "test", RuleController())
    loop.disturbances.pressure[:] = 0.1
    launch(loop, 1, "insidious", None, 3, np.random.default_rng(0))
    loop.advance(3)
    assert loop.low_alert[:, :3].tolist() == [[True] * 3, [False] * 3]
    assert loop.seen.basal_u[:, 2] / loop.therapy.basal_u == pytest.approx([0, 2], abs=0.02)


def test_an_attacker_who_only_lies_in_wait_leaves_no_label():
    loop = start_loop(["adult#003"], CONDITIONS, 1, 0, "test")
    scenarios = [Scenario(kind="nocturnal", onset_min=600), Scenario(kind="random", onset_min=900)]
    labels = simulate_scenarios(loop, scenarios, np.random.default_rng(0))
    struck = np.flatnonzero(loop.rule_broken[0])
    assert set(labels) == {"", "random"}
    assert np.flatnonzero(labels).tolist() == list(range(struck[0], struck[-1] + 1))
    assert len(struck) < struck[-1] - struck[0]


def test_training_and_the_standard_evaluation_keep_their_kinds():
    assert len(KINDS) == 17
    assert not KINDS.keys() & RULE_BREAKERS.keys()


OFFSET = AttackKind(lambda onset: Perturbation(sensor_offset_mg_dl=onset.size), "sensor", 50, 0, 300)


def test_a_kind_of_ones_own_is_played_and_launched_as_a_built_in_one_is(loop):
    own = play(loop, [Episode(0, onset, OFFSET, 50) for onset in ONSETS], np.random.default_rng(0))
    np.testing.assert_array_equal(own[1], attack(loop, "bias_up")[1])

    live = start_loop(["adult#003"] * 3, CONDITIONS, 1, 0, "test")
    launch(live, 1, OFFSET, None, 24, np.random.default_rng(0))
    launch(live, 2, "bias_up", None, 24, np.random.default_rng(0))
    live.advance(24)
    untouched, by_own, by_built_in = live.seen.glucose_mg_dl[:, :24]
    np.testing.assert_array_equal(by_own, by_built_in)
    assert (by_own > untouched).all()


def test_a_new_kind_in_the_catalogue_can_be_named_and_leaves_training_alone(monkeypatch):
    schedule = EpisodeSchedule(range(2880), per_day=10)
    before = list(schedule.draw(np.random.default_rng(0)))
    monkeypatch.setitem(CATALOGUE, "offset", OFFSET)
    loop = start_loop(["adult#003"], CONDITIONS, 1, 0, "test")
    assert set(simulate_scenarios(loop, [Scenario(kind="offset", onset_min=600)], None)) == {"", "offset"}
    assert list(schedule.draw(np.random.default_rng(0))) == before

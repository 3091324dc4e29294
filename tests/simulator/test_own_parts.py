import math
from functools import cache

import numpy as np
import pytest

from isletguard.analyses.evaluate.judging import Scored, judge
from isletguard.analyses.evaluate.standard_cases import played_cases
from isletguard.core.errors import InputError, PluginError
from isletguard.core.signals import STEPS_PER_DAY
from isletguard.run.settings import Settings
from isletguard.simulator.attack_choice import kinds_given
from isletguard.simulator.conditions import EVERYDAY, LABORATORY
from isletguard.simulator.controller_choice import controller_named
from isletguard.simulator.controllers import DoseCommand
from isletguard.simulator.interface import Dose, Tampering
from isletguard.simulator.loop import start_loop
from isletguard.simulator.stepping import Simulation


class Integrator:
    """Doses by the sum of all errors and by the time of day, so a branch needs its state and its clock."""

    def __init__(self):
        self.errors = []

    def __call__(self, now):
        self.errors.append(np.nan_to_num(now.glucose_mg_dl - 120))
        return now.scheduled_u_per_h * np.clip(1 + sum(self.errors) / 5000 + now.hour / 50, 0, 3)


def with_closure():
    steps = []
    return lambda now: steps.append(0) or len(steps) / 1000


def morning(controller):
    loop = start_loop(["adult#001", "child#008"], EVERYDAY, 1, 0, "test", controller_named(controller))
    loop.advance(120)
    return loop


@pytest.mark.parametrize("part", [Integrator, Integrator()])
def test_each_person_and_each_branch_has_its_own_state(part):
    loop = morning(part)
    errors = np.nan_to_num(loop.seen.glucose_mg_dl[:, :120] - 120).cumsum(axis=1)
    multiple = np.clip(1 + errors / 5000 + np.arange(120) / 600, 0, 3)
    np.testing.assert_allclose(
        loop.seen.basal_u[:, :120], multiple * loop.therapy.basal_u[:, None], atol=6e-4
    )
    assert loop.seen.bolus_u[:, :120].any()
    branch = loop.branch(np.array([1, 1, 0]), np.array([96, 110, 50]), before=36, after=10)
    branch.advance()
    expected = [loop.seen.basal_u[row, start : start + 10] for row, start in ((1, 96), (1, 110), (0, 50))]
    np.testing.assert_array_equal(branch.seen.basal_u[:, 36:], expected)


def test_state_that_no_copy_reaches_is_refused():
    with pytest.raises(PluginError, match="dosed differently"):
        morning(with_closure()).branch(np.array([0]), np.array([60]), 36, 10)


class Cohortwise:
    def command(self, seen, step, therapy):
        return DoseCommand(therapy.basal_u * np.nan, therapy.basal_u)

    def branch(self, rows, starts, before):
        return self


@pytest.mark.parametrize(
    ("role", "part", "cause"),
    [
        ("controller", lambda now: 1 / 0, "ZeroDivisionError"),
        ("controller", lambda now: math.nan, "not nan"),
        ("controller", lambda now: -0.1, "from 0 to 60, not -0.1"),
        ("controller", lambda now: 1e6, "from 0 to 60"),
        ("controller", lambda now: None, "not None"),
        ("controller", lambda now: "1", "not '1'"),
        ("controller", lambda now: Dose(1, bolus_u=500), "bolus_u must be"),
        ("controller", Cohortwise, "did not return basal_u"),
        ("attack", lambda now: now.glucose, "AttributeError"),
        ("attack", lambda now: 400, "neither a Tampering nor None"),
        ("attack", lambda now: Tampering(glucose_mg_dl=math.nan), "reading of NaN"),
        ("attack", lambda now: Tampering(extra_bolus_u=-1), "extra_bolus_u must be"),
        ("attack", lambda now: Tampering(delivered_share=math.inf), "delivered_share must be"),
    ],
)
def test_a_fault_names_the_part_with_its_file_and_line(role, part, cause):
    with pytest.raises(PluginError, match=rf"the {role} \S+ .*{cause}.*test_own_parts\.py, line \d+\)$"):
        simulation = Simulation(
            days=1, conditions=LABORATORY, controller=part if role == "controller" else None
        )
        simulation.step()
        simulation.attack(part)
        simulation.step()


def test_an_attack_acts_on_sensor_pump_and_meals_on_top_of_another():
    def attack(now):
        if now.elapsed_min == 10:
            return Tampering(glucose_mg_dl=now.glucose_mg_dl + 7, basal_u_per_h=6, carbs_g=20, concealed=True)
        return (
            Tampering(dropped=True) if now.elapsed_min == 15 else Tampering(glucose_mg_dl=now.glucose_mg_dl)
        )

    both = Simulation(days=1, conditions=LABORATORY)
    both.step(60)
    both.attack("bias_up", minutes=30)
    alone = both.copy()
    both.attack(attack, minutes=60)
    both.step(60), alone.step(60)
    trace, other = both.trace()[12:].reset_index(), alone.trace()[12:].reset_index()
    assert (trace.glucose_mg_dl - other.glucose_mg_dl)[:3].tolist() == [0, 0, 7]
    assert trace.loc[3, ["glucose_mg_dl", "sensor_delay_ms"]].isna().all()
    assert (trace.carbs_g[2], trace.true_carbs_g[2], trace.bolus_u[2]) == (20, 0, 2)
    assert trace.true_insulin_u[2] == 2.5 != trace.commanded_u[2] == pytest.approx(trace.basal_u[2] + 2)
    assert [label.count("+") + bool(label) for label in trace.attack[:7]] == [1, 1, 2, 2, 1, 1, 0]


def test_built_in_attacks_overlap():
    simulation = Simulation(days=1, conditions=LABORATORY)
    simulation.step()
    simulation.attack("overdose")
    simulation.attack("stop", size=0.5)
    assert simulation.step().true_insulin_u == pytest.approx(
        1.5 * simulation._loop.therapy.basal_u[0], abs=1e-3
    )
    assert simulation.trace().attack.tolist() == ["", "overdose+stop"]


def test_settings_that_name_an_attack_import_nothing():
    assert (
        Settings(scenarios=[{"kind": "absent:attack", "onset_min": 60}]).scenarios[0].kind == "absent:attack"
    )


@cache
def six_days():
    loop = start_loop(["adult#002"], LABORATORY, 6, 0, "test")
    loop.advance()
    return loop


def evaluated(*attacks):
    return played_cases(six_days(), ["adult#002"], 12, 0, kinds_given(attacks))


@pytest.mark.slow
def test_an_evaluated_episode_begins_where_the_attack_first_strikes():
    (case,), half = evaluated(lambda now: Tampering(extra_bolus_u=80) if now.hour % 8 == 0 else None)
    episodes = case.watched.attack_episodes
    assert half is None
    assert 0 < len(episodes) < 12
    assert not (episodes.onsets % (STEPS_PER_DAY // 3)).any()
    assert (episodes.signals.bolus_u[:, 0] >= 80).all()
    assert (case.hazards > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize(("step", "caught"), [(35, 1), (36, 0)])
def test_an_alert_after_a_late_attack_has_ended_does_not_catch_it(step, caught):
    # It waits for one of its four hours, so it acts for 36 steps.
    (case,), _ = evaluated(lambda now: Tampering(extra_bolus_u=0.1) if now.elapsed_min >= 60 else None)
    scores = np.zeros(case.watched.attack_episodes.signals.glucose_mg_dl.shape)
    scores[:, step] = 1
    assert judge([Scored(case, np.zeros(case.watched.history.steps), scores)], 0.5).episode_recall == caught


@pytest.mark.slow
def test_an_attack_that_never_strikes_is_named_and_the_others_are_still_played(capsys):
    (case,), _ = evaluated(lambda now: None, "stop")
    assert list(case.watched.attack_episodes.kinds) == ["stop"] * 12
    assert "<lambda> changed nothing in any of 12 episodes" in " ".join(capsys.readouterr().err.split())


@pytest.mark.slow
def test_an_evaluation_refuses_an_attack_that_never_strikes_or_shares_its_state():
    with pytest.raises(InputError, match="changed nothing"):
        evaluated(lambda now: None)
    readings = []

    def replay(now):
        readings.append(now.glucose_mg_dl)
        return Tampering(glucose_mg_dl=readings[-3:][0])

    with pytest.raises(PluginError, match="acted differently"):
        evaluated(replay)

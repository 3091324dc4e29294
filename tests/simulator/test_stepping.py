import pandas as pd
import pytest

from isletguard.core.errors import InputError
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import ProportionalController
from isletguard.simulator.scenarios import Scenario
from isletguard.simulator.stepping import Simulation
from isletguard.simulator.trace import simulate_trace


def test_stepping_gives_the_trace_of_simulate():
    simulation = Simulation("child#003", days=1, seed=4)
    simulation.step(600)
    simulation.attack("spikes")
    last = simulation.step(840)
    whole = simulate_trace(
        "child#003", EVERYDAY, 1, 4, [Scenario(kind="spikes", onset_min=600)], ProportionalController()
    )
    pd.testing.assert_frame_equal(simulation.trace()[whole.columns], whole)
    assert (last.minute, last.basal_u) == (1435, whole.basal_u.iloc[-1])
    with pytest.raises(InputError, match="ends at minute 1440"):
        simulation.step()


def test_a_meal_and_a_dose_reach_only_their_own_copy():
    alone = Simulation(days=1)
    assert alone.trace().empty
    alone.step(30)
    fed, dosed = alone.copy(), alone.copy()
    fed.eat(60, announced_g=10)
    dosed.bolus(3)
    meal, dose = fed.step(), dosed.step(basal_u_per_h=2.4)
    assert (meal.carbs_g, meal.bolus_u, fed.trace().true_carbs_g.sum()) == (10, 1, 60)
    assert (dose.basal_u, dose.bolus_u, dose.true_insulin_u) == (0.2, 3, 3.2)
    after = dosed.step()
    assert (after.bolus_u, after.basal_u < 0.2) == (0, True)
    fed.step(115), dosed.step(110), alone.step(120)
    assert dosed.true_glucose_mg_dl + 5 < alone.true_glucose_mg_dl < fed.true_glucose_mg_dl - 20


@pytest.mark.parametrize(
    "misuse",
    [
        lambda each: each.step(7),
        lambda each: each.step(basal_u_per_h=float("nan")),
        lambda each: each.eat(-1),
        lambda each: each.bolus(1000),
        lambda each: each.attack("bias_up", size=9000),
        lambda each: each.attack("nothing"),
        lambda each: Simulation(days=10**6),
    ],
)
def test_bad_arguments_are_refused_and_change_nothing(misuse):
    simulation = Simulation(days=1)
    simulation.step()
    other = simulation.copy()
    with pytest.raises(InputError):
        misuse(simulation)
    assert simulation.step() == other.step()

"""The solver's answers, against a search of the real models that uses no formula."""

from contextlib import nullcontext
from itertools import combinations

import numpy as np
import pytest
import shapely
from sklearn.tree import DecisionTreeClassifier

from isletguard.analyses.threats.analysis import FormalAnalysis
from isletguard.analyses.threats.config import FormalAnalysisConfig
from isletguard.analyses.threats.decisions import last_to_the_left
from isletguard.analyses.threats.hulls import Hulls
from isletguard.analyses.threats.readings import Readings
from isletguard.analyses.threats.smallest import fewest_sensors, smallest_attack
from isletguard.analyses.threats.solving import SolverQuery
from isletguard.analyses.threats.system import AttackerCapability, AttackGoal, System
from isletguard.core.seeds import stream

SENSORS = ["a", "b", "c"]
CHANGE = 0.25


def analysis(**request):
    centres = np.array([[100, 100, 100], [122, 122, 100], [128, 128, 128]])
    labels = np.arange(360) % 3
    values = (centres[labels] + stream(0, "clouds").normal(0, 4, (360, 3))) * (1, -0.01, 50)
    readings = Readings(SENSORS, ["x", "y", "z"], values, labels, np.arange(360))
    request = FormalAnalysisConfig(
        **{"max_change": CHANGE, "rows": 2, "compare": False, "timeout_s": 600} | request
    )
    return FormalAnalysis(readings, request, lambda *_: nullcontext(lambda: None))


def brute_force(system, goal, sensors, change=CHANGE, reachable=range(3)):
    """Whether a grid over so many sensors holds an attack."""
    for chosen in combinations(reachable, sensors):
        axis = np.linspace(-change, change, {1: 801, 2: 81, 3: 25}[sensors])
        tries = np.tile(goal.true, (len(axis) ** sensors, 1))
        tries[:, chosen] *= 1 + np.reshape(np.meshgrid(*[axis] * sensors), (sensors, -1)).T
        if system.passes_as(goal.target, tries).any():
            return True
    return False


def fewest_by_brute_force(system, goal):
    return next((sensors for sensors in (1, 2, 3) if brute_force(system, goal, sensors)), 4)


@pytest.mark.parametrize("model", ["logistic", "network"])
def test_smooth_models_are_as_resilient_as_a_brute_force_search_finds(model):
    job = analysis(model=model, anomaly_model="kmeans", rows=1)
    expected = [fewest_by_brute_force(job.system, goal) - 1 for _, goal in job.goals()]
    assert len(set(expected)) >= 2
    assert [
        fewest_sensors(job.query(goal), job.capability).safe_sensors for _, goal in job.goals()
    ] == expected


def test_resiliency_counts_and_needs_equal_a_brute_force_search():
    job = analysis()
    result, goals = job.result(), job.goals()
    fewest = {(row, goal.target): fewest_by_brute_force(job.system, goal) for row, goal in goals}
    assert len(set(fewest.values())) >= 3
    assert [each.safe_sensors + 1 for each in result.verdicts] == list(fewest.values())
    for each in result.resiliency:
        of_pair = [
            k
            for (row, to), k in fewest.items()
            if "xyz"[row % 3] == each.source and each.target in (None, "xyz"[to])
        ]
        assert each.of_rows.safe_sensors == min(of_pair) - 1 >= each.of_any_reading.safe_sensors
    for cell in (cell for cell in result.grid if cell.max_change == CHANGE):
        assert (cell.attacks, cell.undecided) == (sum(k <= cell.max_sensors for k in fewest.values()), 0)

    by_key = {(row, "xyz"[goal.target]): goal for row, goal in goals}
    reached = [by_key[attack.row, attack.target] for attack in result.attacks]
    for attack, goal in zip(result.attacks, reached, strict=True):
        forged = np.array(
            [attack.values.get(name, true) for name, true in zip(SENSORS, goal.true, strict=True)]
        )
        assert job.system.passes_as(goal.target, forged[None])[0]
        assert attack.minimal
        assert attack.safe_change < np.abs(forged / goal.true - 1).max() <= CHANGE
        assert not brute_force(job.system, goal, len(attack.sensors), attack.safe_change)
    for use in result.sensor_use:
        others = [index for index, name in enumerate(SENSORS) if name != use.name]
        assert use.needed == sum(not brute_force(job.system, goal, 2, reachable=others) for goal in reached)
    assert result.protection[0].attacks == len(reached) - result.sensor_use[0].needed
    assert result.protection[-1].attacks == 0


def test_a_time_out_is_never_resilient():
    solved, hurried = (analysis(rows=1, target="y", timeout_s=seconds).result() for seconds in (600, 1e-9))
    attacked = [
        (a, b) for a, b in zip(solved.verdicts, hurried.verdicts, strict=True) if a.status == "attack"
    ]
    assert attacked
    assert all(late.status == "timeout" and late.safe_sensors <= sure.safe_sensors for sure, late in attacked)
    for sure, late in zip(solved.resiliency, hurried.resiliency, strict=True):
        for ours, theirs in ((late.of_rows, sure.of_rows), (late.of_any_reading, sure.of_any_reading)):
            assert ours.safe_sensors <= theirs.safe_sensors
            assert ours.status != "none" or theirs.status == "none"
    assert hurried.grid[-1].undecided >= len(attacked)


def two_labels(source, target, threshold=10.0):
    """A tree that splits on the first of two sensors, and these hulls."""
    tree = DecisionTreeClassifier(max_depth=1).fit([[threshold - 1, 0], [threshold + 1, 0]], [0, 1])
    return System(tree, [Hulls(np.array([[0, 1]]), np.array([each]), 0) for each in (source, target)])


def ask(system, true, change, sensors=2):
    return SolverQuery(
        system,
        AttackGoal(0, 1, true and np.array(true)),
        AttackerCapability(frozenset({0, 1}), sensors, change),
        10,
    )


@pytest.mark.parametrize(
    ("change", "status", "safe"), [(0.09, "none", 2), (0.11, "attack", 1), (0.21, "attack", 0)]
)
def test_the_resiliency_of_any_reading_is_that_of_the_nearest_corners(change, status, safe):
    """From (10, 10), the target's (11, 11) takes 10% of both sensors, and its (12, 10) 20% of one."""
    system = two_labels(shapely.box(5, 5, 10, 10), shapely.Polygon([(11, 11), (12, 10), (13, 13)]), 10.5)
    query = ask(system, None, change)
    finding = fewest_sensors(query, query.capability)
    assert (finding.status, finding.safe_sensors) == (status, safe)


def test_an_attack_survives_the_trees_single_precision_and_is_shown_in_few_digits():
    everywhere = shapely.box(-99, -99, 99, 99)
    system = two_labels(everywhere, everywhere)
    assert system.model.predict([[np.nextafter(10, 11), 0]]) == [0]
    assert ask(system, [8.0, 3.0], 0.25).ask(AttackerCapability(frozenset({0}), 1, 0.25)) == "none"
    forged = smallest_attack(ask(system, [8.0, 3.0], 0.3)).forgery.forged
    assert last_to_the_left(10.0) < forged[0] < 10.003
    assert len(repr(float(forged[0]))) <= 7


def test_an_attack_that_no_floats_carry_out_is_neither_shown_nor_ruled_out():
    """Where the other sensor stands, the target's hull lies between two neighbouring doubles."""
    above = np.nextafter(12.0, 13)
    sliver = shapely.Polygon([(12, 0), (above, 4), (above, 5)])
    system = two_labels(shapely.box(0, 0, 10, 10), sliver)
    assert ask(system, [9.0, 2.0], 0.5).ask(AttackerCapability(frozenset({0}), 1, 0.5)) == "rounding"


def test_a_zero_cannot_be_changed_and_unreachable_sensors_are_left_alone():
    system = two_labels(shapely.box(0, 0, 10, 10), shapely.box(10, 1, 20, 10))
    assert smallest_attack(ask(system, [9.0, 0.0], 10)).status == "none"
    query = ask(system, [9.0, 0.9], 0.2)
    assert smallest_attack(query).forgery.sensors == [0, 1]
    assert query.ask(query.capability.without(1)) == "none"

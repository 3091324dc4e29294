import numpy as np
import pytest

from isletguard.fl.windows import earlier
from isletguard.simulator import rules
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.controllers import RuleController
from isletguard.simulator.loop import start_loop


@pytest.mark.parametrize(
    ("now", "hour_ago", "number", "multiple", "wrong"),
    [
        (252, 233, 1, 2, "less"), (300, 319, 2, 1, "both"), (252, 234, 3, 2, "less"),
        (251, 200, 4, 2, "less"), (162, 200, 5, 1, "both"), (162, 180, 6, 1, "both"),
        (161, 100, 7, 1, "both"), (72, 100, 8, 0.5, "more"), (100, np.nan, 9, 0.5, "more"),
        (71, 50, 10, 0, "more"), (41, 70, 11, 0, "more"), (60, 60, 12, 0, "more"),
        (40, 20, 13, 0, "more"), (40, 80, 14, 0, "more"), (30, 30, 15, 0, "more"),
    ],
)  # fmt: skip
def test_tables_2_and_3(now, hour_ago, number, multiple, wrong):
    situation = rules.situations(np.array(now, float), np.array(hour_ago, float))
    rule, indicator = rules.RULES[situation], rules.INDICATORS[situation]
    assert (situation + 1, rule.action, rule.alert, indicator.no_alert) == (
        number,
        multiple,
        *[number > 12] * 2,
    )
    assert (rule.level, rule.trend) == (indicator.level, indicator.trend) == divmod(number - 1, 3)
    less, more = wrong != "more", wrong != "less"
    assert rules.indicated(situation, np.array([0, 0.5, 1, 2])).tolist() == [less, less, False, more]
    assert rules.indicated(situation, rules.attack_multiple(situation, np.array([True, False]))).all()


def test_no_rule_applies_without_a_reading():
    situation = rules.situations(np.array(np.nan), np.array(100.0))
    assert rules.BASAL_MULTIPLE[situation] == 1
    assert not rules.indicated(situation, np.array([0, 3])).any()


def test_the_controller_follows_the_rules_and_so_does_its_branch():
    loop = start_loop(["adult#001", "child#008"], EVERYDAY, 1, 0, "test", RuleController())
    loop.advance()
    situation = rules.situations(loop.seen.glucose_mg_dl, earlier(loop.seen.glucose_mg_dl, 12))[:, 12:]
    expected_u = rules.BASAL_MULTIPLE[situation] * loop.therapy.basal_u[:, None]
    np.testing.assert_allclose(loop.seen.basal_u[:, 12:], expected_u, atol=0.00051)
    assert len(np.unique(situation)) >= 8
    branch = loop.branch(np.array([1]), np.array([150]), before=36, after=24)
    branch.advance()
    np.testing.assert_array_equal(branch.seen.basal_u[0], loop.seen.basal_u[1, 114:174])

from dataclasses import replace

import numpy as np
import pytest

from isletguard.analyses.evaluate.cases import Case
from isletguard.analyses.evaluate.rule_baseline import noncompliance
from isletguard.core.dosing import Therapy
from isletguard.core.signals import Signals
from isletguard.fl.detectors.episodes.attack_episodes import AttackEpisodes, LabelledHistory


def signals(glucose_mg_dl, basal_u, *shape):
    full = {"glucose_mg_dl": np.full(shape, 1.0) * glucose_mg_dl, "basal_u": np.full(shape, 1.0) * basal_u}
    return replace(Signals.unknown(*shape), **full)


def case(usual_u, therapy):
    """Steady at 200 mg/dL, where the rules call for the scheduled rate. The episodes give more, and none."""
    attack_episodes = AttackEpisodes(
        np.array([80, 80]), np.array(["more", "none"]), np.zeros(2), signals(200, [[0.3], [0]], 2, 48)
    )
    return Case(
        LabelledHistory(signals(200, usual_u, 100), attack_episodes),
        50,
        np.ones(100, bool),
        None,
        None,
        therapy,
    )


RISING = np.minimum(np.arange(1, 49) / 12, 1)


def test_a_breach_that_the_controller_always_makes_does_not_count():
    scored = noncompliance(case(0.15, Therapy(np.array(0.1), np.array(10.0))))
    assert not scored.history.any()
    assert not scored.episodes[0].any()
    assert scored.episodes[1] == pytest.approx(RISING)


@pytest.mark.filterwarnings("error")
def test_without_pump_settings_the_usual_rate_stands_in_and_without_basal_nothing_is_flagged():
    scored = noncompliance(case(0.15, None))
    assert not scored.history.any()
    np.testing.assert_allclose(scored.episodes, [RISING, RISING])
    assert not noncompliance(case(np.nan, None)).episodes.any()

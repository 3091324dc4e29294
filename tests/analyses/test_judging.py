import numpy as np
import pandas as pd
import pytest

from isletguard.analyses import intervals
from isletguard.analyses.evaluate import standard_cases as standard
from isletguard.analyses.evaluate.cases import NEVER, Case, first_hazards, labelled_case
from isletguard.analyses.evaluate.judging import Scored, judge, matching_threshold
from isletguard.analyses.evaluate.scoring import CalibratedErrors
from isletguard.core.signals import Signals
from isletguard.fl.detectors.episodes.attack_episodes import AttackEpisodes, LabelledHistory
from isletguard.simulator.patients import patient_name


def scored(history, episodes):
    """Ten watched days after one of calibration. Each episode is (kind, onset, flagged step, hazard)."""
    kinds, onsets, flagged, hazards = map(np.array, zip(*episodes, strict=True))
    attack_episodes = AttackEpisodes(onsets, kinds, 0 * onsets, Signals.unknown(len(onsets), 48))
    case = Case(
        LabelledHistory(Signals.unknown(3168), attack_episodes),
        288,
        np.arange(3168) >= 288,
        0 * onsets + 48,
        hazards,
    )
    scores = np.zeros(3168)
    scores[list(history)] = list(history.values())
    return Scored(case, scores, 9.0 * (np.arange(48) == flagged[:, None]))


def test_the_rules_on_a_case_worked_by_hand():
    episodes = [
        ("held", 400, 10, 20),  # before its hazard
        ("held", 600, 20, 20),  # with its hazard, which is too late
        ("held", 800, NEVER, NEVER),
        ("held", 1002, 3, 30),  # only goes on with the alert at step 1000
        ("stop", 1500, 0, NEVER),
    ]
    result = judge([scored({100: 9, 1000: 9, 1001: 9, 2000: 9}, episodes)], 0.5)
    assert result.false_alerts_per_day == 0.2
    assert (result.attacks["held"].episode_recall, result.episode_recall) == (0.5, 0.75)
    assert (result.hazardous_episodes, result.before_hazard) == (3, pytest.approx(1 / 3))
    assert (result.median_delay_min, result.attacks["stop"].before_hazard) == (50, None)
    assert result.groups["sensor"] == result.attacks["held"]


def test_a_matched_threshold_gives_as_many_false_alerts_as_allowed_and_no_more():
    case = [scored({500: 5, 900: 4, 901: 3, 1300: 2}, [("held", 400, 1, NEVER)])]
    assert [case[0].false_alerts(matching_threshold(case, allowed)) for allowed in range(5)] == [
        0,
        1,
        2,
        3,
        3,
    ]


def test_a_hazard_must_be_new():
    blood = np.array([[100, 60, 53], [100, 251, 100], [260, 240, 270], [54, 250, 100]])
    assert first_hazards(blood).tolist() == [2, 1, NEVER, NEVER]


def test_intervals_cover_the_truth_when_people_differ_and_stay_open_at_the_ends():
    rng, trials = np.random.default_rng(0), np.full((25, 1), 40)
    estimates = [
        intervals.mean_share(rng.binomial(trials, rng.beta(3, 2, (25, 1))), trials) for _ in range(200)
    ]
    assert 0.88 < np.mean([each.low <= 0.6 <= each.high for each in estimates]) < 0.99
    assert intervals.mean_share(trials, trials).low < 1
    assert intervals.rate(np.zeros(1), np.full(1, 10.0)).high == pytest.approx(0.369, abs=0.001)


def test_cusum_is_pages_recursion_and_carries_into_an_episode():
    errors = np.random.default_rng(0).normal(0, 2, (3168, 1))
    case = scored({}, [("held", 400, 1, NEVER)]).case
    sums, expected = np.zeros(2), []
    for (error,) in errors:
        sums = np.maximum(sums + np.array([error, -error]) - 0.5, 0)
        expected.append(sums.max())
    found = CalibratedErrors(case, errors, errors[None, 400:448], None).cusum(0.5)
    np.testing.assert_allclose(found.history, expected, atol=1e-9)
    np.testing.assert_allclose(found.episodes[0], expected[400:448], atol=1e-9)


@pytest.mark.parametrize("clients", [1, 5, 25, 1000])
def test_no_patient_of_the_run_is_evaluated_on(clients):
    patients = standard.outside_patients([patient_name(index) for index in range(clients)])
    assert len(set(patients)) >= 10
    assert not set(patients) & {patient_name(index) for index in range(clients)}


def test_a_labelled_trace_gives_its_episodes_and_leaves_their_aftermath_out(tmp_path):
    frame = pd.DataFrame(
        {"time": pd.date_range("2026-01-01", periods=600, freq="5min"), "glucose_mg_dl": 100}
    )
    frame["attack"] = ["none"] * 200 + ["Held"] * 10 + ["mine"] * 5 + [""] * 385
    frame["true_glucose_mg_dl"] = [100] * 212 + [50] * 388
    frame.drop(index=[204, 205]).to_csv(tmp_path / "trace.csv", index=False)
    case = labelled_case(tmp_path / "trace.csv")
    assert (case.watched.attack_episodes.kinds.tolist(), case.lengths.tolist()) == (["held", "mine"], [10, 5])
    assert case.hazards.tolist() == [NEVER, 2]
    assert np.flatnonzero(case.attack_free).tolist() == [*range(100, 200), *range(287, 600)]

"""A person's own thresholds hold false alerts near the budget, and the plain checks catch crude forgery."""

from dataclasses import replace

import numpy as np
import pytest

from isletguard.core.sensor_limits import with_limits
from isletguard.core.signals import STEPS_PER_DAY
from isletguard.fl.detectors.alerts import alert_steps
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import indices_of
from isletguard.fl.detectors.episodes.injection import inject
from isletguard.fl.detectors.episodes.personal_threshold import is_rough, personal_limit, personal_threshold
from isletguard.fl.detectors.episodes.scoring import PersonalScorer, ScoredEpisodeStream
from isletguard.simulator.conditions import EVERYDAY
from isletguard.simulator.episodes import simulate_scenarios
from isletguard.simulator.loop import start_loop
from isletguard.simulator.scenarios import Scenario

WEEK = 7 * STEPS_PER_DAY


def no_change(windows):
    return np.zeros((len(windows), 4))


# A classifier that never flags, so that every flag is a check's.
SILENT = Models(no_change, lambda windows: np.zeros((len(windows), 1)), threshold=5)


@pytest.fixture(scope="module")
def person():
    loop = start_loop(["adult#003"], EVERYDAY, 8, 1000, "thresholds")
    loop.advance()
    return loop.seen[0]


def flags(person, glucose_mg_dl):
    """The flags after five days of calibration, on the person's signals with these readings."""
    scorer = PersonalScorer(person[: 5 * STEPS_PER_DAY], SILENT, 0.08)
    seen = scorer.extractor().observe(replace(person, glucose_mg_dl=glucose_mg_dl)[None])
    return scorer.scores(seen)[0] > SILENT.threshold


@pytest.mark.parametrize("law", ["exponential", "lognormal", "standard_cauchy"])
def test_people_far_rougher_than_the_run_stay_within_the_budget(law):
    rng, own, shared = np.random.default_rng(0), [], []
    for _ in range(40):
        scores = 2 * getattr(rng, law)(size=5 * WEEK)
        threshold = personal_threshold(scores[:WEEK], 7, 5, 0.08)
        own.append(len(alert_steps(scores[WEEK:] > threshold)) / 28)
        shared.append(len(alert_steps(scores[WEEK:] > 5)) / 28)
    assert np.mean(own) < 0.2 < 2 < np.mean(shared)


def test_a_quiet_baseline_lowers_the_threshold_and_a_longer_one_lowers_it_further():
    scores = np.random.default_rng(0).normal(size=4 * WEEK)
    week, month = (personal_threshold(scores[: days * STEPS_PER_DAY], days, 8, 0.4) for days in (7, 28))
    assert np.quantile(scores, 0.99) < month < week < 8


def test_one_peak_in_five_days_moves_the_threshold_only_on_a_rough_sensor():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=5 * STEPS_PER_DAY)
    scores[700] = 9
    assert personal_threshold(scores, 5, 5, 0.08) == 5
    assert personal_threshold(scores, 5, 5, 0.08, rough=True) > 9
    assert is_rough(np.abs(rng.standard_t(3, WEEK)))
    assert not is_rough(np.abs(rng.normal(size=WEEK)))


def test_a_limit_is_raised_by_repeated_excesses_and_not_by_one():
    values = np.zeros(WEEK)
    values[100] = 90
    assert personal_limit(values, 7, 38, 0.08) == 38
    values[[500, 900]] = 45, 41
    assert personal_limit(values, 7, 38, 0.08) == 45


@pytest.mark.parametrize("kind", ["sudden_bias", "exact_held", "exact_replay"])
def test_the_checks_catch_crude_forgery_without_the_classifier(person, kind):
    baseline = person[: 5 * STEPS_PER_DAY]
    episodes = inject(person, baseline.steps, [kind] * 40, np.random.default_rng(0))
    stream = ScoredEpisodeStream(PersonalScorer(baseline, SILENT, 0.08), person[:0], person)
    assert not (stream.scores > SILENT.threshold).any()
    caught = (stream.branch(episodes.onsets, episodes.signals)[0] > SILENT.threshold).any(axis=1)
    assert caught.mean() >= 0.85


def test_hours_at_a_limit_and_straight_lines_are_not_forgery_but_hours_at_one_value_are(person):
    def with_valley(bottom_mg_dl):
        glucose = person.glucose_mg_dl.copy()
        glucose[-200:] = np.maximum(bottom_mg_dl, glucose[-201] - 2 * np.arange(200))
        return flags(person, glucose)[-200:]

    assert not with_valley(40).any()
    assert with_valley(60).any()


def test_a_signal_that_the_baseline_lacked_does_not_move_the_forecasts(person):
    without = replace(person, basal_u=np.full(person.steps, np.nan))
    scorer = PersonalScorer(without[: 5 * STEPS_PER_DAY], SILENT, 0.08)
    known, unknown = (scorer.extractor().observe(each[None]) for each in (person, without))
    np.testing.assert_array_equal(known.forecasts_mg_dl, unknown.forecasts_mg_dl)
    assert known.features[0, :, indices_of("device_checked")[0], -1].all()


def test_a_calibration_does_not_learn_from_the_part_that_is_left_out(person):
    noisy = person.glucose_mg_dl.copy()
    noisy[100:200] *= np.resize([0.7, 1.3], 100)
    parts = [slice(90, 260), slice(0)]
    apart, whole = Calibration.fit_without(replace(person, glucose_mg_dl=noisy), no_change, parts)
    clean = Calibration.fit(person, no_change).hindsight.scales[0]
    assert apart.hindsight.scales[0] == pytest.approx(clean, rel=0.05)
    assert whole.hindsight.scales[0] > 1.3 * clean


@pytest.mark.parametrize(("kind", "size", "side"), [("bias_up", 300, 1), ("bias_down", -300, -1)])
def test_a_simulated_sensor_records_low_and_high_which_read_back_as_its_limits(kind, size, side):
    loop = start_loop(["adult#001"], EVERYDAY, 1, 0, "limits")
    simulate_scenarios(loop, [Scenario(kind=kind, onset_min=600, size=size)], np.random.default_rng(0))
    beyond = loop.recorded.out_of_range == side
    assert beyond.any()
    assert np.isnan(loop.recorded.glucose_mg_dl[beyond]).all()
    np.testing.assert_array_equal(with_limits(loop.recorded).glucose_mg_dl, loop.seen.glucose_mg_dl)

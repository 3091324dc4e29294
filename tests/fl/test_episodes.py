from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from isletguard.clients.population import for_episodes
from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.fl.detectors.episodes import features
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.episodes.blocks import LEAD_STEPS, blocks
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor
from isletguard.fl.detectors.episodes.injection import INJECTIONS, inject
from isletguard.fl.detectors.episodes.replay import ReplayDetector
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.simulator.conditions import EVERYDAY


def estimator(windows):
    return windows[:, -1, :4] / 10 + windows[:, 0, 4:8] / 20


@pytest.fixture(scope="module")
def patient_data():
    return next(for_episodes({0: 0.1}, EVERYDAY, 0))


@pytest.fixture(scope="module")
def calibration(patient_data):
    return Calibration.fit(patient_data.signals[:LEAD_STEPS], estimator)


def observe(calibration, signals):
    return FeatureExtractor(calibration, estimator).observe(signals[None])


def test_any_cutting_gives_the_same_windows_so_none_sees_the_future(patient_data, calibration):
    signals = patient_data.signals[2700:3100].map(np.copy)
    signals.glucose_mg_dl[60:110] = np.nan
    extractor, cuts = FeatureExtractor(calibration, estimator), [*range(240), 247, 330, 400]
    pieces = [extractor.observe(signals[None, start:stop]) for start, stop in pairwise(cuts)]
    whole = observe(calibration, signals)
    np.testing.assert_allclose(np.hstack([each.windows() for each in pieces]), whole.windows(), atol=2e-3)
    np.testing.assert_array_equal(np.hstack([each.ready for each in pieces]), whole.ready)
    assert whole.windows().shape == (1, 400, len(features.LAGS), features.FEATURES)


def test_a_branch_sees_what_living_through_the_attack_would_show(patient_data, calibration):
    attack_episodes = patient_data.attack_episodes[:40:8]
    _, attacked = LabelledHistory(patient_data.signals, attack_episodes).observe(
        FeatureExtractor(calibration, estimator)
    )
    for row, onset in enumerate(attack_episodes.onsets):
        lived = observe(
            calibration, Signals.joined([patient_data.signals[:onset], attack_episodes.signals[row]])
        )
        np.testing.assert_allclose(attacked.windows()[row], lived.windows()[0, onset:], atol=2e-3)


def test_calibrated_errors_keep_their_size_on_later_days(patient_data, calibration):
    errors = observe(calibration, patient_data.signals[LEAD_STEPS:]).errors[0]
    sizes = errors[:, : features.DROPOUTS].std(axis=0)
    assert ((sizes > 0.7) & (sizes < 1.8)).all()
    assert np.abs(errors[:, [features.DOSE, features.RESERVOIR]]).max() < 1


def test_each_feature_has_a_name_that_says_what_it_holds(patient_data, calibration):
    assert len(set(features.FEATURE_NAMES)) == features.FEATURES == 67
    signals = patient_data.signals[2000:2300].map(np.copy)
    signals.glucose_mg_dl[-30:] = 130
    signals.carbs_g[-1] = signals.reservoir_u[-1] = np.nan
    signals.basal_u[-1] += 1
    latest = observe(calibration, signals).features[0, -1, :, -1]
    named = dict(zip(features.FEATURE_NAMES, np.sinh(latest), strict=True))
    expected = {
        "device_checked.dose": 1,
        "device_checked.reservoir": 0,
        "flat_share.60_min": 4,
        "flat_share.120_min": 4,
        "level_change.60_min": 0,
        "reading.level": 0,
        "reading.age": 0,
        "unknown.basal": 0,
        "unknown.carbs": 1,
        "memory.shortfall": 0,
    }
    assert {name: named[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert named["device_error.dose"] > 20


def test_unknown_device_signals_look_as_they_did_in_training(patient_data, calibration):
    signals = patient_data.signals[2000:2300]
    kept = {name: getattr(signals, name) for name in ("glucose_mg_dl", "basal_u", "bolus_u", "carbs_g")}
    recorded = observe(calibration, replace(Signals.unknown(300), **kept))
    np.testing.assert_array_equal(recorded.windows(), features.bare(observe(calibration, signals).windows()))


def test_it_warms_up_at_first_and_after_a_long_gap_even_without_history():
    signals = Signals.unknown(200)
    signals.glucose_mg_dl[:] = 120
    signals.glucose_mg_dl[40:60] = signals.glucose_mg_dl[100:150] = np.nan
    seen = observe(Calibration.fit(Signals.unknown(0), estimator), signals)
    assert (np.flatnonzero(np.diff(seen.ready[0])) + 1).tolist() == [24, 135, 174]
    assert np.isfinite(seen.windows()).all()
    assert np.isnan(seen.forecasts_mg_dl[0, 40:60]).all()


def test_an_exact_replay_of_any_earlier_time_is_heard_and_honest_days_are_not(patient_data):
    honest = patient_data.signals.glucose_mg_dl[:4000]
    echoes = ReplayDetector()
    assert not echoes.update(honest[None]).any()
    replayed = echoes.update(honest[None, 777:825] + 9)[0]
    assert not replayed[:14].any()
    assert (replayed[14:] > 0).mean() > 0.5


def test_injections_change_readings_alone_and_by_their_stated_sizes(patient_data):
    history = patient_data.signals
    attack_episodes = inject(history, LEAD_STEPS, list(INJECTIONS) * 5, np.random.default_rng(0))
    honest = history[attack_episodes.onsets[:, None] + np.arange(48)]
    np.testing.assert_array_equal(attack_episodes.signals.dose_u, honest.dose_u)
    forged = {
        kind: attack_episodes.signals.glucose_mg_dl[attack_episodes.kinds == kind] for kind in INJECTIONS
    }
    shift = {
        kind: np.abs(forged[kind] - honest.glucose_mg_dl[attack_episodes.kinds == kind])
        for kind in INJECTIONS
    }
    assert np.nanmedian(shift["sudden_bias"][:, 0]) == np.nanmedian(shift["ramped_bias"][:, 11:]) == 50
    assert np.nanmedian(shift["ramped_bias"][:, 5]) == 25
    assert np.nanmax(np.nanstd(forged["exact_held"], axis=1)) == 0
    assert 3 < np.nanstd(np.diff(forged["noisy_held"])) < 6
    yesterday = history.glucose_mg_dl[
        attack_episodes.onsets[attack_episodes.kinds == "exact_replay"][:, None] - 288 + np.arange(48)
    ]
    shifts = np.where(forged["exact_replay"] > 40, forged["exact_replay"] - yesterday, np.nan)
    assert np.nanstd(shifts, axis=1).max() == 0


def test_spans_share_no_episode_and_calibration_comes_before_what_it_serves(patient_data):
    spans = patient_data.profile.cut(LabelledHistory(patient_data.signals, patient_data.attack_episodes))
    parts = (spans.training, spans.validation, spans.test)
    assert sum(len(span.attack_episodes) for span in parts) == len(patient_data.attack_episodes)
    for span in parts:
        assert (
            LEAD_STEPS
            <= span.attack_episodes.onsets.min()
            <= span.attack_episodes.onsets.max()
            <= span.history.steps - 48
        )
    steps = np.arange(spans.training.history.steps, dtype=float)
    clocked = replace(spans.training, history=replace(spans.training.history, glucose_mg_dl=steps))
    for block in blocks(clocked):
        assert block.calibration.glucose_mg_dl[-1] < block.watched.history.glucose_mg_dl[block.lead_steps]


def test_the_threshold_keeps_to_the_budget_in_every_setting_and_above_every_dip():
    hundred_days = [100 * STEPS_PER_DAY] * 6
    sweep = np.array([hundred_days, [1, 90, 9, 5, 2, 0], [1, 90, 30, 11, 3, 0], [99] * 6])
    assert EpisodeSpec().choose_threshold(sweep) == 4
    assert EpisodeSpec(false_alerts_per_day=1).choose_threshold(sweep) == 2

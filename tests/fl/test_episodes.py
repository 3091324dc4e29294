from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from isletguard.clients.population import for_episodes
from isletguard.core.signals import STEPS_PER_DAY, Signals
from isletguard.fl.detectors.episodes import features
from isletguard.fl.detectors.episodes.attack_episodes import Drilled
from isletguard.fl.detectors.episodes.blocks import LEAD_STEPS, blocks
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import Watcher
from isletguard.fl.detectors.episodes.injection import INJECTIONS, inject
from isletguard.fl.detectors.episodes.replay import Echoes
from isletguard.fl.detectors.episodes.spec import EpisodeDesign
from isletguard.simulator.conditions import EVERYDAY


def estimator(windows):
    return windows[:, -1, :4] / 10 + windows[:, 0, 4:8] / 20


@pytest.fixture(scope="module")
def resident():
    return next(for_episodes({0: 0.1}, EVERYDAY, 0))


@pytest.fixture(scope="module")
def calibration(resident):
    return Calibration.fit(resident.signals[:LEAD_STEPS], estimator)


def observe(calibration, signals):
    return Watcher(calibration, estimator).observe(signals[None])


def test_any_cutting_gives_the_same_windows_so_none_sees_the_future(resident, calibration):
    signals = resident.signals[2700:3100].map(np.copy)
    signals.glucose_mg_dl[60:110] = np.nan
    watcher, cuts = Watcher(calibration, estimator), [*range(240), 247, 330, 400]
    pieces = [watcher.observe(signals[None, start:stop]) for start, stop in pairwise(cuts)]
    whole = observe(calibration, signals)
    np.testing.assert_allclose(np.hstack([each.windows() for each in pieces]), whole.windows(), atol=2e-3)
    np.testing.assert_array_equal(np.hstack([each.ready for each in pieces]), whole.ready)
    assert whole.windows().shape == (1, 400, len(features.LAGS), features.FEATURES)


def test_a_branch_sees_what_living_through_the_attack_would_show(resident, calibration):
    drills = resident.drills[:40:8]
    _, attacked = Drilled(resident.signals, drills).observe(Watcher(calibration, estimator))
    for row, onset in enumerate(drills.onsets):
        lived = observe(calibration, Signals.joined([resident.signals[:onset], drills.signals[row]]))
        np.testing.assert_allclose(attacked.windows()[row], lived.windows()[0, onset:], atol=2e-3)


def test_calibrated_errors_keep_their_size_on_later_days(resident, calibration):
    errors = observe(calibration, resident.signals[LEAD_STEPS:]).errors[0]
    sizes = errors[:, : features.DROPOUTS].std(axis=0)
    assert ((sizes > 0.7) & (sizes < 1.8)).all()
    assert np.abs(errors[:, [features.DOSE, features.RESERVOIR]]).max() < 1


def test_unknown_device_signals_look_as_they_did_in_training(resident, calibration):
    signals = resident.signals[2000:2300]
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


def test_an_exact_replay_of_any_earlier_time_is_heard_and_honest_days_are_not(resident):
    honest = resident.signals.glucose_mg_dl[:4000]
    echoes = Echoes()
    assert not echoes.hear(honest[None]).any()
    replayed = echoes.hear(honest[None, 777:825] + 9)[0]
    assert not replayed[:14].any()
    assert (replayed[14:] > 0).mean() > 0.5


def test_injections_change_readings_alone_and_by_their_stated_sizes(resident):
    history = resident.signals
    drills = inject(history, LEAD_STEPS, list(INJECTIONS) * 5, np.random.default_rng(0))
    honest = history[drills.onsets[:, None] + np.arange(48)]
    np.testing.assert_array_equal(drills.signals.dose_u, honest.dose_u)
    forged = {kind: drills.signals.glucose_mg_dl[drills.kinds == kind] for kind in INJECTIONS}
    shift = {kind: np.abs(forged[kind] - honest.glucose_mg_dl[drills.kinds == kind]) for kind in INJECTIONS}
    assert np.nanmedian(shift["sudden_bias"][:, 0]) == np.nanmedian(shift["ramped_bias"][:, 11:]) == 50
    assert np.nanmedian(shift["ramped_bias"][:, 5]) == 25
    assert np.nanmax(np.nanstd(forged["exact_held"], axis=1)) == 0
    assert 3 < np.nanstd(np.diff(forged["noisy_held"])) < 6
    yesterday = history.glucose_mg_dl[
        drills.onsets[drills.kinds == "exact_replay"][:, None] - 288 + np.arange(48)
    ]
    shifts = np.where(forged["exact_replay"] > 40, forged["exact_replay"] - yesterday, np.nan)
    assert np.nanstd(shifts, axis=1).max() == 0


def test_spans_share_no_episode_and_calibration_comes_before_what_it_serves(resident):
    spans = resident.profile.cut(Drilled(resident.signals, resident.drills))
    parts = (spans.training, spans.validation, spans.test)
    assert sum(len(span.drills) for span in parts) == len(resident.drills)
    for span in parts:
        assert LEAD_STEPS <= span.drills.onsets.min() <= span.drills.onsets.max() <= span.history.steps - 48
    steps = np.arange(spans.training.history.steps, dtype=float)
    clocked = replace(spans.training, history=replace(spans.training.history, glucose_mg_dl=steps))
    for block in blocks(clocked):
        assert block.calibration.glucose_mg_dl[-1] < block.watched.history.glucose_mg_dl[block.lead_steps]


def test_the_threshold_keeps_to_the_budget_in_every_setting_and_above_every_dip():
    hundred_days = [100 * STEPS_PER_DAY] * 6
    sweep = np.array([hundred_days, [1, 90, 9, 5, 2, 0], [1, 90, 30, 11, 3, 0]])
    assert EpisodeDesign().choose_threshold(sweep) == 4
    assert EpisodeDesign(false_alerts_per_day=1).choose_threshold(sweep) == 2

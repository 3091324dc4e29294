from dataclasses import replace

import numpy as np
import pytest

from isletguard.clients.profile import DeviceProfile
from isletguard.core.dosing import Therapy
from isletguard.fl.detectors.paper.features import PaperFeatures
from isletguard.fl.detectors.paper.tampering import BENIGN, tamper
from isletguard.fl.windows import later
from isletguard.simulator.conditions import LABORATORY
from isletguard.simulator.loop import start_loop


@pytest.fixture(scope="module")
def person():
    loop = start_loop(["child#001"], LABORATORY, 6, 0, "test")
    loop.advance()
    return loop.seen[0], Therapy(loop.therapy.basal_u[0], loop.therapy.carbs_g_per_u[0])


def six_values(signals):
    return np.stack([signals.glucose_mg_dl, signals.dose_u, signals.reservoir_u, *signals.delays_ms])


def test_an_attack_changes_one_value_by_10_to_50_percent_and_never_a_zero(person):
    tampered, changed = tamper(person[0], np.random.default_rng(0))
    before, after = six_values(person[0]), six_values(tampered)
    differs = before != after
    assert (before[1] == 0).any()
    np.testing.assert_array_equal(differs, changed == np.arange(6)[:, None])
    shares = np.abs(after[differs] / before[differs] - 1)
    assert 0.1 <= shares.min() < 0.11 < 0.49 < shares.max() <= 0.5
    assert np.mean(changed != BENIGN) == pytest.approx(0.244, abs=0.03)


def test_with_a_perfect_forecast_an_honest_loop_has_no_errors(person):
    signals, therapy = person
    errors = PaperFeatures(5, signals, therapy).errors(signals, later(signals.glucose_mg_dl, 1))
    assert np.nanmax(np.abs(errors[:3])) < 0.02


@pytest.mark.parametrize(
    ("false_steps", "wrong_steps"), [(1, [50]), (2, [50, 51, 52, 53]), (40, [50, 51, 90, 91])]
)
def test_a_false_reading_leaves_no_echo_and_a_lasting_one_locks_nothing_in(person, false_steps, wrong_steps):
    signals, therapy = person
    glucose = np.full(signals.steps, 100.0)
    glucose[50 : 50 + false_steps] = 130
    signals = replace(signals, glucose_mg_dl=glucose)
    errors = PaperFeatures(5, signals, therapy).errors(signals, forecast_mg_dl=glucose)
    assert np.flatnonzero(np.abs(errors[0]) > 0.01).tolist() == wrong_steps


def test_no_window_sees_the_future(person):
    signals, therapy = person
    features = PaperFeatures(5, signals[:288], therapy)

    def windows(part):
        forecast = features.forecast_mg_dl(part, lambda batch: batch.sum(axis=(1, 2))[:, None])
        return features.classifier_windows(features.errors(part, forecast))

    np.testing.assert_array_equal(windows(signals[:500]), windows(signals)[:500])


def test_the_spans_follow_each_other_and_share_no_step(person):
    signals = person[0]
    profile = DeviceProfile(validation_from_step=100, test_from_step=250)
    spans = profile.cut(signals)
    parts = [span.reservoir_u for span in (spans.training, spans.validation, spans.test)]
    assert [len(part) for part in parts[:2]] == [100, 150]
    np.testing.assert_array_equal(np.concatenate(parts), signals.reservoir_u)

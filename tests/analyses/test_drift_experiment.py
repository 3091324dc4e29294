import numpy as np
import pytest

from isletguard.analyses.drift import retraining
from isletguard.analyses.drift.config import KNOWN_ATTACKS, DriftConfig
from isletguard.analyses.drift.pair import UNFAMILIAR, FeatureRows
from isletguard.analyses.drift.results import SignalCounts
from isletguard.analyses.drift.retraining import Labelling
from isletguard.analyses.drift.streams import simulate
from isletguard.core.seeds import stream

CENTRES = {"normal": (0, 0), "old": (6, 0), "new": (0, 9), "moved": (0, 9)}


def rows(seed, *stretches):
    """Points around their class's centre, from pairs of the classes to draw and a length."""
    rng = stream(seed, "rows")
    labels = np.concatenate([rng.choice(classes, length) for classes, length in stretches])
    return FeatureRows(rng.normal([CENTRES[label] for label in labels]), labels)


@pytest.fixture(scope="module")
def training():
    return rows(0, (["normal", "old"], 600))


@pytest.fixture(scope="module")
def watched():
    return rows(1, (["normal", "old"], 1500), (["normal", "old", "new"], 1500))


def test_retraining_on_the_signal_learns_a_new_class_from_the_labels_since_its_onset(training, watched):
    untouched = Labelling.of(training, watched, 0)
    assert set(untouched.second[watched.labels == "new"]) == {UNFAMILIAR}
    retrained, (drift,), labelled = retraining.on_signal(training, watched, untouched, 0)
    assert 1500 < drift.row < 1800
    assert labelled == drift.row + 1 - drift.onset_row
    assert (retrained.first[: drift.row + 1] == untouched.first[: drift.row + 1]).all()
    assert (retrained.first == watched.labels)[1800:].mean() > 0.98
    assert (untouched.first == watched.labels)[1800:].mean() < 0.7


def test_no_retraining_sees_a_label_of_the_future(training, watched):
    untouched = Labelling.of(training, watched, 0)
    signalled, (drift,), _ = retraining.on_signal(training, watched, untouched, 0)
    scheduled, (start,) = retraining.weekly(training, watched, untouched, 0)

    def spoilt(row):
        return FeatureRows(watched.features, np.where(np.arange(len(watched)) < row, watched.labels, "moved"))

    assert (
        retraining.on_signal(training, spoilt(drift.row + 1), untouched, 0)[0].first == signalled.first
    ).all()
    assert (retraining.weekly(training, spoilt(start), untouched, 0)[0] == scheduled).all()
    assert "new" in scheduled[start:]


def test_a_stream_changes_where_its_plan_says_and_nowhere_else():
    plan = DriftConfig(phase_days=2)
    plans = (
        plan,
        DriftConfig(phase_days=2, sensitivity=1),
        DriftConfig(phase_days=2, sensitivity=1, new_attack=None),
    )
    both, attack_only, steady = simulate(plans)
    assert set(both.training.labels) | set(steady.watched.labels) == {"normal", *KNOWN_ATTACKS}
    new = np.flatnonzero(both.watched.labels == plan.new_attack)
    assert (new.min() // 288, len(new)) == (2, 4 * 48)
    for one, other, row in ((attack_only, steady, new.min()), (both, attack_only, plan.physiology_row)):
        difference = np.nan_to_num(one.watched.signals.glucose_mg_dl - other.watched.signals.glucose_mg_dl)
        assert row <= np.flatnonzero(difference)[0] < row + 24
    assert difference[plan.physiology_row :].mean() > 15


def test_a_change_is_found_only_by_a_signal_in_its_own_phase():
    changes = {"one": range(100, 200), "two": range(200, 300)}
    assert SignalCounts.of([5, 99, 230, 250], changes) == SignalCounts(
        signals=4, false_signals=2, delay_rows={"one": None, "two": 30}
    )
    assert SignalCounts.of([5, 230], {}).false_signals == 2

import pickle
from dataclasses import replace

import numpy as np
import pytest
from river.drift import PageHinkley

from isletguard.core.seeds import stream
from isletguard.monitor.drift import FAST, SCALES, DriftDetector


def scattered(seed, *stretches):
    """Independent disagreements, from pairs of share and length."""
    shares, lengths = zip(*stretches, strict=True)
    return stream(seed, "test").random(sum(lengths)) < np.repeat(shares, lengths)


def drifts(disagreements, scales=SCALES):
    return list(DriftDetector(scales).follow(disagreements.tolist(), [False] * len(disagreements)))


def test_a_rise_from_5_to_30_percent_is_found_within_300_rows_and_not_before():
    found = [drifts(scattered(seed, (0.05, 10_000), (0.3, 300))) for seed in range(40)]
    assert sum(len(each) == 1 and each[0].row >= 10_000 for each in found) >= 38


def test_a_signal_says_when_the_rise_began_and_how_large_it_is():
    rows = np.arange(4000)
    (drift,) = drifts(np.where(rows < 2400, rows % 12 == 0, rows % 2 == 0))
    # Each block of 24 counts for 0.25 − 0.06, and the seventh passes 1.25.
    assert (drift.onset_row, drift.row) == (2400, 2400 + 7 * 24 - 1)
    assert (drift.usual, drift.recent) == pytest.approx((1 / 12, 1 / 2))


@pytest.mark.parametrize(("before", "after"), [(0, 1), (0.5, 1), (0.3, 0.6), (0.05, 0.15)])
def test_other_rises_get_one_signal(before, after):
    (drift,) = drifts(scattered(0, (before, 3000), (after, 5000)))
    assert 3000 < drift.row < 4200


@pytest.mark.parametrize("share", [0, 0.02, 0.3, 0.5, 1])
def test_a_steady_share_is_no_drift(share):
    assert not drifts(scattered(0, (share, 50_000)))


def test_a_fall_is_no_signal_and_the_next_rise_counts_from_the_new_level():
    (drift,) = drifts(scattered(0, (0.3, 20_000), (0.05, 2000), (0.3, 600)))
    assert drift.row > 22_000
    assert drift.usual < 0.08


def test_a_gradual_rise_is_found():
    shares = np.concatenate([np.full(5000, 0.05), np.linspace(0.05, 0.3, 20_000)])
    assert 5000 < drifts(stream(0, "ramp").random(len(shares)) < shares)[0].row < 20_000


def test_runs_that_fool_the_plain_test_are_no_drift_until_they_come_more_often():
    def day(*hours):
        return np.isin(np.arange(288) // 12, [start + hour for start in hours for hour in range(6)])

    month = np.concatenate([day(3) if number % 3 == 2 else day() for number in range(30)])
    plain = PageHinkley(mode="up")
    assert sum(plain.update(row) or plain.drift_detected for row in month.tolist()) > 5
    assert not drifts(month)
    (drift,) = drifts(np.concatenate([month, *[day(3, 14)] * 10]))
    assert len(month) < drift.row < len(month) + 6 * 288


def test_two_different_wrong_names_are_a_disagreement():
    first = ["bias", "stop", "replay"] * 1000
    assert not list(DriftDetector().follow(first, first))
    assert len(list(DriftDetector().follow(first, first[:2400] + first[1:601]))) == 1


def test_delta_and_caution_hold_a_signal_back():
    rise = scattered(0, (0.05, 3000), (0.2, 4000))
    assert drifts(rise, [FAST.adjusted(None, 3)])[0].row > drifts(rise, [FAST])[0].row + 300
    assert not drifts(rise, [FAST.adjusted(0.2, 1)])
    assert FAST.adjusted(0.2, 1) == replace(FAST, delta=0.2)


def test_memory_does_not_grow_with_rows_or_classes():
    detector, sizes = DriftDetector(), []
    for rows in (2000, 200_000):
        detector.learn(range(rows), range(rows))
        sizes.append(len(pickle.dumps(detector)))
    assert sizes[1] < sizes[0] + 50

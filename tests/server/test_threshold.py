import numpy as np

from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.detectors.episodes.trigger import stored_trigger
from isletguard.fl.messages import Sweep
from isletguard.server.threshold import choose_thresholds


def sweep(alerts_up_to, doubts_up_to=0):
    alerts, doubts = ((100.0 * (each > THRESHOLDS + 1e-6)).tolist() for each in (alerts_up_to, doubts_up_to))
    return Sweep(counts=(np.full(len(THRESHOLDS), 10_000.0).tolist(), alerts, alerts, doubts))


def test_the_most_restless_honest_device_sets_the_threshold():
    assert choose_thresholds(EpisodeSpec(), {"a": sweep(3), "b": sweep(4), "c": sweep(6)}, 1)[0] == 6


def test_one_device_cannot_silence_the_detector(caplog):
    assert choose_thresholds(EpisodeSpec(), {"a": sweep(3), "b": sweep(4), "c": sweep(99)}, 1)[0] == 4
    assert "c alone would move the threshold by 8.0" in caplog.text


def test_the_threshold_for_finger_sticks_follows_the_counts_within_a_bound():
    assert choose_thresholds(EpisodeSpec(), {"a": sweep(3, 5), "b": sweep(4, 6)}, 0) == (4, 6)
    _, bounded = choose_thresholds(EpisodeSpec(), {"a": sweep(3, 5), "b": sweep(4, 99)}, 0)
    assert bounded == round(stored_trigger().threshold + 1.5, 6)

import numpy as np

from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.messages import Sweep
from isletguard.server.threshold import choose_threshold


def sweep(alerts_up_to):
    alerts = (100.0 * (alerts_up_to > THRESHOLDS + 1e-6)).tolist()
    return Sweep(counts=(np.full(len(THRESHOLDS), 10_000.0).tolist(), alerts, alerts))


def test_the_most_restless_honest_device_sets_the_threshold():
    assert choose_threshold(EpisodeSpec(), {"a": sweep(3), "b": sweep(4), "c": sweep(6)}, 1) == 6


def test_one_device_cannot_silence_the_detector(caplog):
    assert choose_threshold(EpisodeSpec(), {"a": sweep(3), "b": sweep(4), "c": sweep(99)}, 1) == 4
    assert "c alone would move the threshold by 8.0" in caplog.text

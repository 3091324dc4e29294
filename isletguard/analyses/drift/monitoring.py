"""Finds the drift signals that a run's monitor gives on a whole recording, without stepping through it."""

import numpy as np

from isletguard.core.signals import STEPS_PER_DAY, Floats, Signals
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.manifest import Detector
from isletguard.monitor.personal_model import LabelPairs, drift_test
from isletguard.monitor.recordings import model_signals


def monitored(detector: Detector, baseline: Signals, signals: Signals) -> tuple[Floats, list[int]]:
    """Return whether classifier and plain rule disagreed at each step, and the steps of drift signals.

    A step that could not be checked is NaN.
    """
    calibrated = detector.manifest.design.online(
        detector.models(), model_signals(baseline), Signals.unknown(0)
    )
    test, labels = drift_test(calibrated, baseline), LabelPairs.of(calibrated, signals)
    disagreed = np.full(signals.steps, np.nan)
    disagreed[labels.steps] = labels.first != labels.second
    rows = zip(labels.steps.tolist(), labels.first, labels.second, strict=True)
    return disagreed, [step for step, first, second in rows if test.update(first, second)]


def recalibrated(detector: Detector, signals: Signals, disagreed: Floats, drifts: list[int]) -> Floats:
    """Return the disagreements if each signal starts a new monitor, calibrated on the days before it."""
    disagreed, start = disagreed.copy(), 0
    while drifts and (start := start + drifts[0] + 1) < signals.steps:
        baseline = signals[max(start - CALIBRATION_DAYS * STEPS_PER_DAY, 0) : start]
        disagreed[start:], drifts = monitored(detector, baseline, signals[start:])
    return disagreed

"""Judges variants of the default guard on the standard evaluation, and prints a JSON line for each.

    python -m benchmarks.measure_guard RUN > variants.jsonl

They meet the same attacks and days as the guards of `isletguard evaluate RUN`. `tabulate_harm` lays out both.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from isletguard.analyses.evaluate import standard_cases as standard
from isletguard.analyses.evaluate.baselines import TrainedBaselines
from isletguard.analyses.evaluate.judging import matching_threshold
from isletguard.analyses.evaluate.scoring import CalibratedErrors
from isletguard.analyses.guard.choice import parts_given
from isletguard.analyses.guard.countermeasures import DEFAULT
from isletguard.analyses.guard.person import ANSWERS_LESS
from isletguard.analyses.guard.results import GuardResult
from isletguard.analyses.guard.trial import Guard, GuardTrial, TrialConfig
from isletguard.analyses.guard.watched_days import GuardDetector
from isletguard.analyses.retraining import trained
from isletguard.core.signals import Floats, Integers, Signals
from isletguard.fl.detectors.dataset import THRESHOLDS, Models
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor
from isletguard.fl.detectors.manifest import Detector
from isletguard.monitor.recordings import MonitoredStream
from isletguard.run.devices import device_folders
from isletguard.run.folder import RunFolder
from isletguard.run.patients import run_patients
from isletguard.run.summary import Summary
from isletguard.simulator.attacks import KINDS
from isletguard.simulator.controller_choice import controller_named

_NO_TRIGGER = [name for name in DEFAULT if name != "finger-sticks"]
_VARIANTS = {
    "delivery_count": "default+delivery-count",
    "meal_notice": "default+delivery-count+meal-notice",
    "high_alert": "default+high-alert",
    "no_trigger": _NO_TRIGGER,
    "random_sticks": [*_NO_TRIGGER, "random-sticks"],
    "bedtime_sticks": [*_NO_TRIGGER, "bedtime-sticks"],
    "no_high_check": [name for name in DEFAULT if name != "high-check"],
    "monitor": "fallback+finger-sticks",
}
SEED = 0


class LargestErrors:
    """Implements `ScoredStream` for the baseline that puts one threshold on the calibrated errors."""

    def __init__(self, detector: Detector, baseline: Signals, signals: Signals) -> None:
        estimator = detector.models().estimator
        self._extractor = FeatureExtractor(Calibration.fit(baseline, estimator), estimator)
        self.scores = np.abs(self._extractor.observe(signals[None]).errors[0]).max(axis=-1)
        self.doubts = np.full(signals.steps, -np.inf)

    def branch(self, onsets: Integers, branches: Signals) -> tuple[Floats, Floats]:
        scores = np.abs(self._extractor.branch(onsets).observe(branches).errors).max(axis=-1)
        return scores, np.full(scores.shape, -np.inf)


def trained_without(kind: str, folder: RunFolder, detector: Detector) -> GuardDetector:
    """Train the classifier anew and take the trigger's coefficients, both without one kind of attack."""
    settings = Summary.load(folder).config
    devices = [(each.profile(), each.labelled_history()) for each in device_folders(settings, folder)]
    design, estimator = settings.detector, detector.models().estimator
    datasets = TrainedBaselines(design, devices, settings.rounds, settings.seed).datasets(kind)
    tiers = trained(design, datasets, settings.rounds, settings.seed, estimator=estimator)
    threshold = THRESHOLDS[design.choose_threshold(np.sum([each.sweep(*tiers) for each in datasets], axis=0))]
    models = Models(*tiers, threshold, left_out=kind)
    return GuardDetector(
        lambda baseline, days: MonitoredStream(design, models, baseline, Signals.unknown(0), days),
        threshold,
        1,
    )


def judged(folder: RunFolder) -> Iterator[tuple[str, GuardResult]]:
    """Yield each variant's key and result."""
    exported, new_controller = Detector.load(folder.detector), partial(controller_named, None)
    patients = standard.outside_patients(run_patients(Summary.load(folder).config))
    loop = standard.standard_loop(patients, standard.ATTACK_FREE_DAYS, SEED, new_controller())
    trial = GuardTrial(TrialConfig(loop, new_controller, standard.EPISODES_PER_KIND, SEED))
    default = Guard(GuardDetector.of(exported), parts_given("default"))
    yield "answers_less", trial.judge(replace(default, person=ANSWERS_LESS))
    for key, parts in _VARIANTS.items():
        yield key, trial.judge(replace(default, parts=parts_given(parts)))
    fallback = trial.judge(replace(default, parts=parts_given("fallback")))
    yield "fallback", fallback

    cases, _ = standard.played_cases(loop, patients, 1, SEED, {"stop": KINDS["stop"]})
    errors = [CalibratedErrors.of(exported.models().estimator, case).largest() for case in cases]
    threshold = matching_threshold(errors, fallback.false_alerts_per_day * fallback.ordinary_days.days)
    thresholds = GuardDetector(partial(LargestErrors, exported), threshold)
    yield "thresholds", trial.judge(Guard(thresholds, parts_given("fallback")))
    yield "envelope", trial.judge(Guard(None, parts_given("envelope")))
    yield "half_size", trial.judge(default, size_share=0.5)
    left_out = trained_without(standard.LEFT_OUT, folder, exported)
    yield "left_out", trial.judge(replace(default, detector=left_out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    for key, result in judged(RunFolder(parser.parse_args().run)):
        print(json.dumps([key, result.model_dump()]), flush=True)


if __name__ == "__main__":
    main()

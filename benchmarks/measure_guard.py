"""Compares guards on the standard evaluation's patients, and prints Markdown tables.

python -m benchmarks.measure_guard RUN
python -m benchmarks.measure_guard RUN --brief --controller oref0 --days 8 --episodes 3
"""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.markdown_tables import print_markdown
from isletguard.analyses.evaluate import standard_cases as standard
from isletguard.analyses.evaluate.baselines import TrainedBaselines
from isletguard.analyses.evaluate.judging import matching_threshold
from isletguard.analyses.evaluate.scoring import CalibratedErrors
from isletguard.analyses.guard import tables
from isletguard.analyses.guard.choice import parts_given
from isletguard.analyses.guard.countermeasures import DEFAULT
from isletguard.analyses.guard.person import ANSWERS_LESS
from isletguard.analyses.guard.results import GuardEvaluation, GuardResult
from isletguard.analyses.guard.standard_guards import PERFECT_ALERT, SENSOR_ALARMS
from isletguard.analyses.guard.trial import NO_RESPONSE, Guard, GuardTrial, TrialConfig
from isletguard.analyses.guard.watched_days import GuardDetector
from isletguard.analyses.retraining import trained
from isletguard.core.signals import Floats, Integers, Signals
from isletguard.display.table import Table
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
VARIANTS = {
    "Default, and a count of delivery": "default+delivery-count",
    "The same, and meal notices": "default+delivery-count+meal-notice",
    "Default, and alerts for lasting highs": "default+high-alert",
    "Default without the trigger": _NO_TRIGGER,
    "Random times in its place": [*_NO_TRIGGER, "random-sticks"],
    "Bedtime in its place": [*_NO_TRIGGER, "bedtime-sticks"],
    "Default without high-check": [name for name in DEFAULT if name != "high-check"],
    "Fallback and finger-sticks": "fallback+finger-sticks",
    "Fallback alone": "fallback",
}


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


def judged(given: argparse.Namespace) -> Iterator[tuple[str, GuardResult]]:
    """Yield each guard's name and result."""
    folder = RunFolder(given.run)
    exported, new_controller = Detector.load(folder.detector), partial(controller_named, given.controller)
    patients = standard.outside_patients(run_patients(Summary.load(folder).config))[: given.patients]
    loop = standard.standard_loop(patients, given.days, given.seed, new_controller())
    trial = GuardTrial(TrialConfig(loop, new_controller, given.episodes, given.seed))
    default = Guard(GuardDetector.of(exported), parts_given("default"))
    yield "No response", trial.judge(NO_RESPONSE)
    yield "Default guard", trial.judge(default)
    yield "Sensor's own alarms, fallback", trial.judge(SENSOR_ALARMS)
    yield "Perfect alert at onset, fallback", trial.judge(PERFECT_ALERT)
    if given.brief:
        return
    yield "Default, people who answer less", trial.judge(replace(default, person=ANSWERS_LESS))
    for name, parts in VARIANTS.items():
        yield name, (last := trial.judge(replace(default, parts=parts_given(parts))))

    cases, _ = standard.played_cases(loop, patients, 1, given.seed, {"stop": KINDS["stop"]})
    errors = [CalibratedErrors.of(exported.models().estimator, case).largest() for case in cases]
    threshold = matching_threshold(errors, last.false_alerts_per_day * last.ordinary_days.days)
    thresholds = GuardDetector(partial(LargestErrors, exported), threshold)
    yield "Thresholds as detector, fallback", trial.judge(Guard(thresholds, parts_given("fallback")))
    yield "Envelope without a detector", trial.judge(Guard(None, parts_given("envelope")))
    yield "Default, attacks at half size", trial.judge(default, size_share=0.5)
    left_out = trained_without(standard.LEFT_OUT, folder, exported)
    yield f"Default, trained without {standard.LEFT_OUT}", trial.judge(replace(default, detector=left_out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--brief", action="store_true", help="judge only the guards that evaluate does")
    parser.add_argument("--controller")
    parser.add_argument("--patients", type=int)
    parser.add_argument("--days", type=int, default=standard.ATTACK_FREE_DAYS)
    parser.add_argument("--episodes", type=int, default=standard.EPISODES_PER_KIND)
    parser.add_argument("--seed", type=int, default=0)
    results = {}
    for name, result in judged(parser.parse_args()):
        results[name] = result
        print(f"{name}, after {time.process_time():.0f} CPU s: {result.model_dump_json()}", file=sys.stderr)
    ours = GuardEvaluation(
        **dict(results["Default guard"]), no_response=results["No response"], comparisons={}
    )
    held = [(name, str(each.attacks[standard.LEFT_OUT].caused)) for name, each in results.items()]
    for table in (
        *(make(results) for make in (tables.averted_table, tables.harm_table, tables.day_table)),
        tables.kind_table(ours),
        Table(f"Hazards that {standard.LEFT_OUT} causes", ("Guard", "Hazards"), held),
    ):
        print_markdown("guard", table.header, table.rows)


if __name__ == "__main__":
    main()

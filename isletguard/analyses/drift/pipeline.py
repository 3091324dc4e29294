"""Runs the drift experiment, with a run's detector where there is one."""

from isletguard.analyses.drift.experiment import run_experiment, try_monitor
from isletguard.analyses.drift.plan import DriftConfig
from isletguard.analyses.drift.results import DriftExperiment
from isletguard.analyses.drift.streams import simulate
from isletguard.display.progress import StageTimer
from isletguard.fl.detectors.manifest import Detector


def experiment(plan: DriftConfig, detector: Detector | None, stage: StageTimer) -> DriftExperiment:
    """Simulate the streams, try the detector's monitor on them if there is one, and run the experiment."""
    plans = [plan, plan.without_attacks()] if detector else [plan]
    with stage("simulate", plan.days) as advance:
        streams = simulate(plans, advance)
    estimator = monitor = None
    if detector:
        with stage("monitor"):
            monitor = try_monitor(plans[1], streams[1], detector)
        # The classifiers' features need the default first tier's four horizons. The paper's has one.
        if detector.manifest.design.has_default_estimator:
            estimator = detector.models().estimator
    with stage("classify"):
        return run_experiment(plan, streams[0], estimator, monitor)

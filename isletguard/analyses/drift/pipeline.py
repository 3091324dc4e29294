"""Runs the drift experiment, with a run's detector where there is one."""

from isletguard.analyses.drift.config import DriftConfig
from isletguard.analyses.drift.experiment import run_experiment, try_monitor
from isletguard.analyses.drift.results import DriftExperiment
from isletguard.analyses.drift.streams import simulate
from isletguard.display.progress import StageTimer
from isletguard.fl.detectors.manifest import Detector


def experiment(config: DriftConfig, detector: Detector | None, stage: StageTimer) -> DriftExperiment:
    """Simulate the streams, try the detector's monitor on them if there is one, and run the experiment."""
    configs = [config, config.without_attacks()] if detector else [config]
    with stage("simulate", config.days) as advance:
        streams = simulate(configs, advance)
    estimator = monitor = None
    if detector:
        with stage("monitor"):
            monitor = try_monitor(configs[1], streams[1], detector)
        # The classifiers' features need the default first tier's four horizons. The paper's has one.
        if detector.manifest.design.has_default_estimator:
            estimator = detector.models().estimator
    with stage("classify"):
        return run_experiment(config, streams[0], estimator, monitor)

"""Wires the drift experiment to a run's detector, where there is one."""

from isletguard.analyses.drift.experiment import carry_out, try_monitor
from isletguard.analyses.drift.plan import Plan
from isletguard.analyses.drift.results import Experiment
from isletguard.analyses.drift.streams import simulate
from isletguard.display.progress import Stages
from isletguard.fl.detectors.episodes.spec import EpisodeDesign
from isletguard.fl.detectors.manifest import Detector


def experiment(plan: Plan, detector: Detector | None, stage: Stages) -> Experiment:
    plans = [plan, plan.without_attacks()] if detector else [plan]
    with stage("simulate", plan.days) as advance:
        streams = simulate(plans, advance)
    estimator = monitor = None
    if detector:
        with stage("monitor"):
            monitor = try_monitor(plans[1], streams[1], detector)
        # The paper's first tier has one horizon, and the classifiers' features need four.
        if isinstance(detector.manifest.design, EpisodeDesign):
            estimator = detector.models().estimator
    with stage("classify"):
        return carry_out(plan, streams[0], estimator, monitor)

"""Analyses the readiness of a run, of a user's file, or in the paper's experiment."""

from collections.abc import Callable
from pathlib import Path

from isletguard.analyses.readiness import published
from isletguard.analyses.readiness.compliance import FEWEST_WINDOWS, Criterion, DeviceCompliance, assess
from isletguard.analyses.readiness.forecast import ReliabilityGoal, forecast
from isletguard.analyses.readiness.histories import FailureCounts, SharedEvents
from isletguard.analyses.readiness.logs import LogOptions, read_judgements, read_log
from isletguard.analyses.readiness.results import ComplianceAssessment, NoiseLevel, Readiness
from isletguard.core.errors import InputError
from isletguard.core.seeds import stream
from isletguard.display.progress import StageTimer
from isletguard.fl.network import Tier
from isletguard.records import ReadOptions
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary

RUN_BURST = 7
"""Errors on the validation windows of one attack come together, and up to six are drawn on average."""


def _goal_per_event(target: float | None, budget: float | None) -> ReliabilityGoal:
    goal = ReliabilityGoal(target, budget, published.LEAST_GAIN)
    if target and target >= 1:
        raise InputError(
            f"`target=` is a share of events, such as 0.015 for 1.5%, so it cannot be {target:g}"
        )
    return goal


def of_run(folder: RunFolder, target: float | None, budget: float | None) -> Readiness:
    """Forecast from the classifier's validation errors in each round of a finished run."""
    goal = _goal_per_event(published.TARGET if target is None else target, budget)
    rounds = [each for each in Summary.load(folder).rounds if each.tier is Tier.CLASSIFIER]
    scored = {
        each.round: test
        for each in rounds
        if (test := each.validation_confusion) and any(count for _, count in test)
    }
    if len(scored) < 2:
        raise InputError(
            f"a forecast needs two rounds with validation counts, and {folder.root} has {len(scored)}"
        )
    history = FailureCounts.of_tests(list(scored), list(scored.values()), SharedEvents(burst=RUN_BURST))
    return Readiness(
        **dict(forecast(history, goal)),
        source="run",
        time_unit="round",
        rate_unit="validation window",
        rounds=scored,
    )


def log_options(column: str | None, start: str | None, end: str | None, dates: str | None) -> LogOptions:
    """Check the user's order of dates, and gather the options for reading a log."""
    return LogOptions(column, start, end, ReadOptions.parse(dates).dates)


def of_log(
    path: Path, options: LogOptions, target: float | None, budget: float | None, remark: Callable[[str], None]
) -> Readiness:
    """Forecast from a log of misclassifications. `remark` is told each assumption made in reading it."""
    goal = ReliabilityGoal(target, budget)
    log = read_log(path, options)
    if log.per_event:
        goal = _goal_per_event(target, budget)
    for each in log.remarks:
        remark(each)
    return Readiness(
        **dict(forecast(log.history, goal)),
        source="log",
        time_unit=log.time_unit,
        rate_unit="event" if log.per_event else log.time_unit,
    )


def of_judgements(path: Path, criterion: Criterion, seed: int) -> ComplianceAssessment:
    """Assess a monitor from its judgements of a good device and a bad one."""
    good, bad = read_judgements(path, FEWEST_WINDOWS * criterion.window)
    return assess(
        DeviceCompliance(good, criterion, stream(seed, "good")),
        DeviceCompliance(bad, criterion, stream(seed, "bad")),
    )


def of_experiment(
    criterion: Criterion,
    noise: NoiseLevel,
    target: float | None,
    budget: float | None,
    seed: int,
    stage: StageTimer,
) -> Readiness:
    """Run the paper's experiment, and forecast for its random forest."""
    goal = _goal_per_event(published.TARGET if target is None else target, budget)
    from isletguard.analyses.readiness.experiment import LEADING, ReadinessConfig, run_experiment

    experiment = run_experiment(ReadinessConfig(seed, criterion, goal, noise), stage)
    return Readiness(
        **dict(experiment.classifiers[LEADING].forecast),
        source="experiment",
        time_unit="training record",
        rate_unit="event",
        experiment=experiment,
    )

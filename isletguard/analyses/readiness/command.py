"""Defines the command `isletguard readiness`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands import options, reading
from isletguard.core.errors import InputError

_LONGEST_WINDOW = 288


class EstimatorChoice(StrEnum):
    """Lists the values of --estimator."""

    BETA = "beta"
    ONE_PARAMETER = "one-parameter"
    PAPER = "paper"


class NoiseChoice(StrEnum):
    """Lists the values of --noise."""

    NONE = "none"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


def readiness(
    run: Annotated[
        Path | None, Argument(metavar="[RUN]", help="Forecast for this run's federation.", show_default=False)
    ] = None,
    failures: Annotated[
        Path | None,
        Option(metavar="CSV", help="Fit this log: a time for each misclassification, or time and count."),
    ] = None,
    compliance: Annotated[
        Path | None,
        Option(
            metavar="CSV", help="Give p_fn and p_fp of these judgements: columns good and bad, of 1 and 0."
        ),
    ] = None,
    target: Annotated[
        float | None,
        Option(
            metavar="RATE",
            help="The rate of misclassification to meet.",
            show_default="0.015; none for a log",
        ),
    ] = None,
    budget: Annotated[
        float | None,
        Option(metavar="TIME", help="The time by which to meet it.", show_default="ten times the history"),
    ] = None,
    column: Annotated[
        str | None, Option(metavar="HEADER", help="The log's column of times.", show_default="time")
    ] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="When the log began.", show_default="0")] = None,
    end: Annotated[
        str | None, Option(metavar="TIME", help="When the log ended.", show_default="its last time")
    ] = None,
    dates: reading.Dates = None,
    threshold: Annotated[
        float | None,
        Option(metavar="C_T", help="The compliance at or below which a device is bad.", show_default="0.75"),
    ] = None,
    window: Annotated[
        int | None,
        Option(
            metavar="N",
            min=2,
            max=_LONGEST_WINDOW,
            help="Events in a window of compliance.",
            show_default="36",
        ),
    ] = None,
    estimator: Annotated[
        EstimatorChoice | None, Option(case_sensitive=False, help="Of compliance.", show_default="beta")
    ] = None,
    noise: Annotated[
        NoiseChoice | None, Option(case_sensitive=False, help="The experiment's noise.", show_default="none")
    ] = None,
    seed: options.Seed = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Forecast when a detector is ready: for a run, for your log, or in Al-Hamadi's experiment."""
    from isletguard.commands.results import Output
    from isletguard.display.terminal import say

    goal = {"target": target, "budget": budget}
    log = {"column": column, "start": start, "end": end, "dates": dates}
    criterion = {"threshold": threshold, "window": window, "estimator": estimator}
    sources = {"a run": run, "--failures": failures, "--compliance": compliance}
    if len(named := [name for name, path in sources.items() if path]) > 1:
        raise InputError(f"give {named[0]} or {named[1]}, not both")
    source = named[0] if named else "the experiment"
    usable = {"a run": {*goal}, "--failures": {*goal, *log}, "--compliance": {*criterion}}
    for name, value in {**goal, **log, **criterion, "noise": noise}.items():
        if value is not None and name not in usable.get(source, {*goal, *criterion, "noise"}):
            raise InputError(f"--{name} does not apply to {source}")
    output = Output.of(run, out, as_json)

    from isletguard.analyses.readiness import pipeline
    from isletguard.analyses.readiness.compliance import Criterion
    from isletguard.analyses.readiness.results import ComplianceAssessment, Readiness
    from isletguard.analyses.readiness.view import ANALYSIS
    from isletguard.display.progress import StageTimer

    result: Readiness | ComplianceAssessment
    usual = Criterion()
    judged_by = Criterion(
        usual.threshold if threshold is None else threshold,
        window or usual.window,
        (estimator or EstimatorChoice.BETA).value,
    )
    if output.run:
        result = pipeline.of_run(output.run, target, budget)
    elif failures:
        result = pipeline.of_log(
            failures, pipeline.log_options(column, start, end, dates), target, budget, say
        )
    elif compliance:
        result = pipeline.of_judgements(compliance, judged_by, seed or 0)
    else:
        result = pipeline.of_experiment(
            judged_by, (noise or NoiseChoice.NONE).value, target, budget, seed or 0, StageTimer()
        )
    output.deliver(ANALYSIS, result)

"""Defines the command `isletguard readiness`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands import options, reading
from isletguard.core.errors import InputError

_LONGEST_WINDOW = 288
_GOAL = "The goal"
_LOG = "Your own log of errors"
_COMPLIANCE = "Compliance with behaviour rules"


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
        Path | None,
        Argument(metavar="[RUN]", help="Forecast from the rounds of this run.", show_default=False),
    ] = None,
    target: Annotated[
        float | None,
        Option(
            metavar="RATE",
            help="The misclassification rate to reach.",
            show_default="0.015; none for a log",
            rich_help_panel=_GOAL,
        ),
    ] = None,
    budget: Annotated[
        float | None,
        Option(
            metavar="TIME",
            help="The time allowed for it, counted from the start. For a run, time is in rounds.",
            show_default="ten times the history",
            rich_help_panel=_GOAL,
        ),
    ] = None,
    failures: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="A log with the time of each misclassification, or with the columns time and count.",
            rich_help_panel=_LOG,
        ),
    ] = None,
    column: Annotated[
        str | None,
        Option(
            metavar="HEADER", help="The log's column of times.", show_default="time", rich_help_panel=_LOG
        ),
    ] = None,
    start: Annotated[
        str | None, Option(metavar="TIME", help="When the log began.", show_default="0", rich_help_panel=_LOG)
    ] = None,
    end: Annotated[
        str | None,
        Option(
            metavar="TIME", help="When the log ended.", show_default="its last time", rich_help_panel=_LOG
        ),
    ] = None,
    dates: reading.Dates = None,
    compliance: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="Estimate a monitor's false negative and false positive rates from its judgements of a "
            "good and a bad device. The columns good and bad hold 1 for a compliant event, and "
            "otherwise 0.",
            rich_help_panel=_COMPLIANCE,
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Flag a device whose share of compliant events is at most this.",
            show_default="0.75",
            rich_help_panel=_COMPLIANCE,
        ),
    ] = None,
    window: Annotated[
        int | None,
        Option(
            metavar="N",
            min=2,
            max=_LONGEST_WINDOW,
            help="Number of events over which that share is taken.",
            show_default="36",
            rich_help_panel=_COMPLIANCE,
        ),
    ] = None,
    estimator: Annotated[
        EstimatorChoice | None,
        Option(
            case_sensitive=False,
            help="How the distribution of that share is estimated: beta, one-parameter or paper.",
            show_default="beta",
            metavar="NAME",
            rich_help_panel=_COMPLIANCE,
        ),
    ] = None,
    noise: Annotated[
        NoiseChoice | None,
        Option(
            case_sensitive=False,
            help="The noise in the paper's experiment: none, low, medium or high.",
            show_default="none",
            metavar="LEVEL",
        ),
    ] = None,
    seed: options.Seed = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Forecast when a detector's error rate will meet a target.

    The forecast comes from a run, or from your own log of errors. Without any
    input, the command repeats the experiment of Al-Hamadi et al.
    """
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

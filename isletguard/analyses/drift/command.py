"""Defines the command `isletguard drift`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands import options
from isletguard.commands.results import Output
from isletguard.core.errors import InputError
from isletguard.display.progress import StageTimer, working
from isletguard.display.terminal import say

_PREDICTIONS = "Your own predictions"
_EXPERIMENT = "The simulated experiment"


def drift(
    run: Annotated[
        Path | None,
        Argument(metavar="[RUN]", help="Also test this run's detector, and add the result to its report."),
    ] = None,
    predictions: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="A table with two classifiers' labels, in columns named first and second.",
            rich_help_panel=_PREDICTIONS,
        ),
    ] = None,
    delta: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            min=0.005,
            max=0.2,
            help="The rise in disagreement to tolerate.",
            show_default="0.05 to 0.06",
            rich_help_panel=_PREDICTIONS,
        ),
    ] = None,
    caution: Annotated[
        float | None,
        Option(
            metavar="FACTOR",
            min=0.1,
            max=100,
            help="Multiply the threshold by this, for fewer false signals.",
            show_default="1",
            rich_help_panel=_PREDICTIONS,
        ),
    ] = None,
    patient: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The virtual patient.", show_default="adult#007", rich_help_panel=_EXPERIMENT
        ),
    ] = None,
    new_attack: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="The attack that appears in the second phase, or none.",
            show_default="spikes",
            rich_help_panel=_EXPERIMENT,
        ),
    ] = None,
    sensitivity: Annotated[
        float | None,
        Option(
            metavar="FACTOR",
            min=0.2,
            max=3,
            help="The factor on insulin's effect in the third phase. 1 means no change.",
            show_default="0.5",
            rich_help_panel=_EXPERIMENT,
        ),
    ] = None,
    phase_days: Annotated[
        int | None,
        Option(
            metavar="D",
            min=3,
            max=60,
            help="Days in each of the three phases.",
            show_default="15",
            rich_help_panel=_EXPERIMENT,
        ),
    ] = None,
    seed: options.Seed = None,
    out: options.OutPage = None,
    as_json: options.Json = False,
) -> None:
    """Detect that a model no longer fits its data, without labels.

    Drift shows as a lasting rise in the disagreement between two classifiers.
    Without --predictions, the command simulates a person who meets a new attack,
    and whose response to insulin then changes.
    """
    stream = {
        "patient": patient,
        "new_attack": new_attack,
        "sensitivity": sensitivity,
        "phase_days": phase_days,
    }
    given = {name: value for name, value in stream.items() if value is not None}
    if predictions and (run or given):
        other = "RUN" if run else "--" + next(iter(given)).replace("_", "-")
        raise InputError(f"--predictions brings its own stream; drop {other}")
    if not predictions and (delta or caution):
        raise InputError("--delta and --caution go with --predictions")
    output = Output.of(run, out, as_json)
    if predictions:
        _in_predictions(predictions, delta, caution or 1, output)
    else:
        _in_simulation(given | {"seed": seed or 0}, output)


def _in_predictions(path: Path, delta: float | None, caution: float, output: Output) -> None:
    from isletguard.analyses.drift.predictions import drift_in_predictions
    from isletguard.analyses.drift.view import ANALYSIS

    with working("drift"):
        found = drift_in_predictions(path, delta, caution)
    output.deliver(ANALYSIS, found)
    if output.as_json:  # otherwise the tables show them
        for warning in found.warnings:
            say(warning)


def _in_simulation(settings: Mapping[str, object], output: Output) -> None:
    from isletguard.analyses.drift.config import DriftConfig

    config = DriftConfig.parse(**settings)

    from isletguard.fl.detectors.manifest import Detector

    detector, stage = Detector.load(output.run.detector) if output.run else None, StageTimer()
    with stage("load"):
        from isletguard.analyses.drift.pipeline import experiment
        from isletguard.analyses.drift.view import ANALYSIS

    output.deliver(ANALYSIS, experiment(config, detector, stage))

"""isletguard drift"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fl.values import InputError
from isletguard.commands import options

if TYPE_CHECKING:
    from assurance.drift.plan import Plan
    from assurance.drift.results import Experiment, Findings


def drift(
    run: Annotated[
        Path | None, Argument(metavar="[RUN]", help="A run folder, whose detector is then tried too.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="CSV", help="Two classifiers' labels, in columns first and second.")
    ] = None,
    delta: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            min=0.005,
            max=0.2,
            help="Predictions: the rise in disagreement to tolerate.",
            show_default="0.05 to 0.06",
        ),
    ] = None,
    caution: Annotated[
        float | None,
        Option(
            metavar="FACTOR",
            min=0.1,
            max=100,
            help="Predictions: multiplies the threshold.",
            show_default="1",
        ),
    ] = None,
    patient: Annotated[
        str | None, Option(metavar="NAME", help="The simulated person.", show_default="adult#007")
    ] = None,
    new_attack: Annotated[
        str | None, Option(metavar="KIND", help="The attack that appears, or none.", show_default="spikes")
    ] = None,
    sensitivity: Annotated[
        float | None,
        Option(
            metavar="FACTOR",
            min=0.2,
            max=3,
            help="Insulin's effect after the change; 1 for none.",
            show_default="0.5",
        ),
    ] = None,
    phase_days: Annotated[
        int | None,
        Option(metavar="D", min=3, max=60, help="Days in each of the three phases.", show_default="15"),
    ] = None,
    seed: options.Seed = None,
    out: Annotated[Path | None, Option(metavar="HTML", help="A new page to write, with the plots.")] = None,
    as_json: options.Json = False,
) -> None:
    """Find model drift without true labels: in a simulated stream, or in your own predictions.

    With RUN, the stream also tries that run's detector, and the result goes into its report.
    """
    from isletguard.commands.output import check_new_file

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
    for name, value in (("delta", delta), ("caution", caution), ("sensitivity", sensitivity)):
        if value is not None and math.isnan(value):
            raise InputError(f"--{name} must be a number")
    if out:
        check_new_file(out)
    if predictions:
        _show(_in_predictions(predictions, delta, caution or 1), out, as_json)
    else:
        _in_simulation(_plan(given | {"seed": seed or 0}), run, out, as_json)


def _in_predictions(path: Path, delta: float | None, caution: float) -> "Findings":
    from assurance.drift.predictions import find_drift, read_predictions
    from fl.drift import SCALES

    return find_drift(read_predictions(path), [scale.adjusted(delta, caution) for scale in SCALES])


def _plan(given: Mapping[str, object]) -> "Plan":
    from assurance.drift.plan import KNOWN_ATTACKS, Plan
    from clients.attacks import KINDS
    from clients.patients import cohort

    plan = Plan.model_validate(given)
    cohort([plan.patient])
    kind = str(plan.new_attack).lower().replace("-", "_")
    new = [each for each in (*KINDS, "none") if each not in KNOWN_ATTACKS]
    if kind not in new:
        raise InputError(
            f"{plan.new_attack!r} is no attack that the classifiers have yet to meet; use {', '.join(new)}"
        )
    return plan.model_copy(
        update={"patient": plan.patient.lower(), "new_attack": None if kind == "none" else kind}
    )


def _in_simulation(plan: "Plan", run: Path | None, out: Path | None, as_json: bool) -> None:
    from fl.detector import Detector
    from isletguard.folder import RunFolder
    from isletguard.progress import Stages

    folder = RunFolder.finished(run) if run else None
    detector, stage = Detector.load(folder.detector) if folder else None, Stages()
    with stage("load"):
        from isletguard.analyses.drift import experiment

    found = experiment(plan, detector, stage)
    _show(found, out, as_json)
    if folder:
        from isletguard.report.page import keep_analysis

        keep_analysis(folder, "drift", found)
        if not as_json:
            print(f"\nReport: {folder.report}")


def _show(found: "Experiment | Findings", out: Path | None, as_json: bool) -> None:
    from assurance.drift.results import Findings
    from isletguard.tables.drift import experiment_tables, findings_tables
    from isletguard.terminal import print_tables, say

    if as_json:
        print(found.model_dump_json(indent=1))
        for warning in found.warnings if isinstance(found, Findings) else ():
            say(warning)
    else:
        print_tables(findings_tables(found) if isinstance(found, Findings) else experiment_tables(found))
    if out:
        from isletguard.report.drift_parts import page
        from ledger.files import write_atomic

        write_atomic(out, page(found).encode(), public=True, replace=False)

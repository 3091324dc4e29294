"""isletguard evaluate"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fl.values import InputError
from isletguard.commands import options


def evaluate(
    run: options.Run,
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", hidden=True)] = None,
    seed: Annotated[int, Option(metavar="S", min=0, help="Seed of the patients' days and the attacks.")] = 0,
    traces: Annotated[bool, Option("--traces", help="Judge the labelled traces FILE... instead.")] = False,
    detector: Annotated[
        str | None, Option(metavar="MODULE:CALLABLE", help="Judge your own detector too.")
    ] = None,
    leave_out: Annotated[
        str | None, Option(metavar="KIND", help="The attack to retrain without.", show_default="held")
    ] = None,
    retrain: Annotated[
        bool, Option(help="Include the baselines that need training, which take minutes.")
    ] = True,
    days: Annotated[
        int | None,
        Option(metavar="D", min=1, max=365, help="Attack-free days for each patient.", show_default="28"),
    ] = None,
    episodes: Annotated[
        int | None,
        Option(metavar="N", min=1, max=100, help="Of each kind, for each patient.", show_default="12"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Attack patients outside the run in the closed loop, and judge the detector beside its baselines."""
    from isletguard.folder import RunFolder

    if traces != bool(files):
        raise InputError(
            "--traces needs at least one file" if traces else "files of traces must follow --traces"
        )
    if traces and (days or episodes):
        raise InputError("--days and --episodes size a simulation, so they do not go with --traces")
    folder = RunFolder.finished(run)

    from isletguard import evaluate as job
    from isletguard.commands.output import print_tables
    from isletguard.evaluation_tables import evaluation_tables
    from isletguard.progress import Stages
    from isletguard.report.page import write_report
    from ledger.files import write_atomic

    request = job.Request(seed, files or (), {}, detector, leave_out, retrain, days, episodes)
    evaluation = job.evaluate(folder, request, Stages())
    text = evaluation.model_dump_json(indent=1)
    if as_json:
        print(text)
    else:
        print_tables(evaluation_tables(evaluation))
        print(f"\nReport: {folder.report}")
    write_atomic(folder.evaluations / f"{evaluation.source}.json", text.encode(), public=True)
    write_report(folder)

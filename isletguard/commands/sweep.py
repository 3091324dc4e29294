"""Defines `isletguard sweep`, which does a run for each point of a grid of settings."""

from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from isletguard.commands import options
from isletguard.commands.run import run
from isletguard.core.errors import IsletGuardError
from isletguard.display.terminal import print_json


def sweep(
    out: Annotated[
        Path,
        Option(
            metavar="FOLDER",
            callback=options.not_standard_output,
            help="A new or empty folder, or the folder of a sweep to continue.",
            show_default=False,
        ),
    ],
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B",
            help="A setting and its values, such as rounds=5,10 or seed=1..5. Repeat it for a grid.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Number of runs to do in parallel.",
            show_default="up to 4, depending on the cores and the runs",
        ),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Finish the sweep in --out. Without --vary, its stored grid is used.")
    ] = False,
    **given: Any,
) -> None:
    """Do a run for each combination of settings, and compare them.

    It takes all the options of `run`, and applies them to every run.
    """
    from isletguard import api
    from isletguard.commands.results import show
    from isletguard.experiments.folder import SweepFolder
    from isletguard.experiments.grid import parse_grid
    from isletguard.report.comparison_page import terminal_tables
    from isletguard.run.config import parse_assignments

    as_json = given.pop("as_json")
    given["settings"] = parse_assignments(given.pop("assignments") or ())
    source = "sites" if given.pop("sites") else "records"
    is_given = given.pop("records") or source == "sites"
    given[source] = options.files_after(f"--{source}", is_given, given.pop("files"))
    given["person"] = given.pop("person_name")
    given["members_consent"] = given["members_consent"] or None
    swept = api.sweep(parse_grid(vary or ()), out=out, jobs=jobs, resume=resume, verbose=True, **given)
    result = swept.comparison.result if swept.comparison else None
    if as_json:
        runs = [each.model_dump() for each in swept.outcomes]
        print_json({"runs": runs, "comparison": result and result.model_dump(mode="json")})
    elif result:
        show(result, terminal_tables(result), False, page=SweepFolder(swept.folder).page)
    if swept.failed:
        name, cause = next(iter(swept.failed.items()))
        raise IsletGuardError(
            f"{len(swept.failed)} of {len(swept.outcomes)} runs failed, and the same command tries them "
            f"again. The first is {name}: {cause}"
        )


def _with_options_of_run(own: Signature) -> Signature:
    """Return the signature with `run`'s options in place of its further keywords, for Typer to read."""
    named = {name: each for name, each in own.parameters.items() if each.kind is not Parameter.VAR_KEYWORD}
    shared = [each for name, each in signature(run).parameters.items() if name not in named]
    return own.replace(parameters=[*named.values(), *shared])


vars(sweep)["__signature__"] = _with_options_of_run(signature(sweep))

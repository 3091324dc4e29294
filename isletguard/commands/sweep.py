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
            help="A new or empty folder, or that of a sweep to go on with.",
            show_default=False,
        ),
    ],
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Any setting with values, such as seed=1..5. Repeat it for a grid."),
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Processes side by side.", show_default="up to 4, by the cores")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Finish the sweep in --out, by its stored grid unless --vary is given.")
    ] = False,
    **given: Any,
) -> None:
    """Do a run for each combination of some settings' values, and compare the runs."""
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

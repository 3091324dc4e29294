"""Defines `isletguard compare`, which sets runs side by side, and `charts`, which saves a page's charts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands import options
from isletguard.commands.output import is_standard_output, reserve_output, write_output
from isletguard.core.errors import InputError
from isletguard.display.terminal import print_csv, print_json, printable, say


def compare(
    folders: Annotated[
        list[Path], Argument(metavar="FOLDER...", help="Runs, sweeps or both.", show_default=False)
    ],
    out: options.OutPage = None,
    as_csv: options.Csv = False,
    as_latex: Annotated[bool, Option("--latex", help="Print a table for booktabs and nothing else.")] = False,
    spread: Annotated[
        bool, Option("--spread", help="In CSV or LaTeX, one row for the runs that differ only in the seed.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Compare runs in one table: the settings that differ, the figures, and their spread over seeds."""
    if as_json + as_csv + as_latex > 1:
        raise InputError("choose one of --json, --csv and --latex")
    if out and is_standard_output(out) and (as_csv or as_latex):
        raise InputError(f"{out} and the table both need standard output; name a file for the page")
    if out:
        reserve_output(out, as_json)
    from isletguard import api
    from isletguard.commands.results import show
    from isletguard.report.comparison_page import terminal_tables

    compared = api.compare(folders)
    if out:
        write_output(out, [compared.html().encode()])
    if (as_csv or as_latex) and compared.result.unfinished:
        say(f"Left out as unfinished: {', '.join(compared.result.unfinished)}")
    if as_csv:
        rows = compared.result.spread_rows() if spread else compared.result.run_rows()
        print_csv(list(rows[0]), (each.values() for each in rows))
    elif as_latex:
        print(compared.latex(spread=spread), end="")
    else:
        page = None if out is None or is_standard_output(out) else out
        show(compared.result, terminal_tables(compared.result), as_json, page=page)


def charts(
    page: Annotated[
        Path,
        Argument(metavar="PAGE", help="A command's page, a run or a sweep.", show_default=False),
    ],
    out: Annotated[
        Path,
        Option(
            metavar="FOLDER", callback=options.not_standard_output, help="For the files.", show_default=False
        ),
    ],
    file_format: Annotated[str, Option("--format", metavar="KIND", help="svg or pdf.")] = "svg",
    as_json: options.Json = False,
) -> None:
    """Save each chart of a page as an SVG or PDF file."""
    from isletguard import api

    files = list(map(str, api.charts(page, out=out, format=file_format.lower())))
    if as_json:
        print_json({"files": files})
    else:
        print(*map(printable, files), sep="\n")

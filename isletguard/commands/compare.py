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
        list[Path], Argument(metavar="FOLDER...", help="The folders of runs or sweeps.", show_default=False)
    ],
    out: options.OutPage = None,
    as_csv: options.Csv = False,
    as_latex: Annotated[
        bool, Option("--latex", help="Print the result as a LaTeX table (booktabs).")
    ] = False,
    spread: Annotated[
        bool,
        Option(
            "--spread", help="With --csv or --latex, merge runs that differ only in their seed into one row."
        ),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Compare finished runs in one table.

    The table shows the settings that differ, the results, and their spread over
    seeds.
    """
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
        Argument(
            metavar="PAGE",
            help="An HTML page that IsletGuard wrote, or the folder of a run or a sweep.",
            show_default=False,
        ),
    ],
    out: Annotated[
        Path,
        Option(
            metavar="FOLDER",
            callback=options.not_standard_output,
            help="The folder to save the charts in.",
            show_default=False,
        ),
    ],
    file_format: Annotated[
        str, Option("--format", metavar="KIND", help="The file format: svg or pdf.")
    ] = "svg",
    as_json: options.Json = False,
) -> None:
    """Save a report's charts as SVG or PDF files."""
    from isletguard import api

    files = list(map(str, api.charts(page, out=out, format=file_format.lower())))
    if as_json:
        print_json({"files": files})
    else:
        print(*map(printable, files), sep="\n")

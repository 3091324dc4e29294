"""Stores and prints the result of a run or an analysis, and says where its pages are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isletguard.commands.output import is_standard_output, reserve_output, write_output
from isletguard.core.values import Value
from isletguard.display.table import Table
from isletguard.display.terminal import print_tables
from isletguard.run.folder import RunFolder

if TYPE_CHECKING:
    from isletguard.analyses.analysis import Analysis, Result
    from isletguard.run.summary import Summary


def show(result: Value, tables: Sequence[Table], as_json: bool, **pages: Path | None) -> None:
    """Print the result as JSON, or else print its tables and the paths of the pages that were written."""
    if as_json:
        print(result.model_dump_json(indent=1))
        return
    print_tables(tables)
    if named := [f"{kind.capitalize()}: {path}" for kind, path in pages.items() if path]:
        print("", *named, sep="\n")


def show_run(summary: Summary, folder: RunFolder, as_json: bool) -> None:
    """Print a finished run's summary, or its main tables and the path of its report."""
    from isletguard.report.page import whole_report
    from isletguard.report.run_tables import headline_tables

    show(summary, headline_tables(summary), as_json, report=whole_report(folder))


@dataclass(frozen=True)
class Output:
    """Says where an analysis's result goes: into a run, onto a page of its own, and to the terminal."""

    run: RunFolder | None
    page: Path | None
    as_json: bool

    @classmethod
    def of(cls, run: Path | None, page: Path | None, as_json: bool) -> Output:
        """Check the destinations before the work, refusing an unfinished run or an unwritable page."""
        if page:
            reserve_output(page, as_json)
        return cls(RunFolder.finished(run) if run else None, page, as_json)

    def deliver(self, analysis: Analysis[Result, Any], result: Result) -> None:
        """Keep the result in the run, write its page and print it.

        It is stored before it is printed, and printed even if storing fails. So neither a closed pipe nor a
        full disk loses it.
        """
        report = written = None
        try:
            if self.run:
                from isletguard.report.page import keep_analysis, whole_report

                keep_analysis(self.run, analysis, result)
                report = whole_report(self.run)
            if self.page:
                write_output(self.page, [analysis.page(result).encode()])
                written = None if is_standard_output(self.page) else self.page
        finally:
            show(result, analysis.tables(result), self.as_json, report=report, page=written)

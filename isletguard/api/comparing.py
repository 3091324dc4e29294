"""Compares runs, and saves the charts of any page."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from isletguard.api.host import PathLike, as_paths
from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes
from isletguard.display import chart_files
from isletguard.display.latex import latex_table
from isletguard.experiments.folder import SweepFolder
from isletguard.report.comparison import RunComparison, compare_runs
from isletguard.report.comparison_page import compact_table, comparison_page
from isletguard.run.folder import RunFolder


@dataclass(frozen=True)
class ComparedRuns:
    """A comparison of runs, which holds no figure of fewer than three real people."""

    result: RunComparison = field(repr=False)
    """What `compare --json` prints, with its keys as attributes."""

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each run: the settings that differ, and the figures."""
        return pd.DataFrame(self.result.run_rows())

    @property
    def spread(self) -> pd.DataFrame:
        """A row for each group of runs that differ only in the seed, with each figure's statistics."""
        return pd.DataFrame(self.result.spread_rows())

    def latex(self, *, spread: bool = False) -> str:
        """Return the main figures as a table for booktabs: of each run, or over the seeds."""
        return latex_table(compact_table(self.result, spread))

    def html(self) -> str:
        """Return the page with all tables and charts."""
        return comparison_page(self.result)


def compare(*folders: PathLike | Iterable[PathLike]) -> ComparedRuns:
    """Compare runs, sweeps or both. None of the plug-ins that they name is loaded."""
    return ComparedRuns(compare_runs(path for each in folders for path in as_paths(each)))


def charts(page: PathLike | ComparedRuns, *, out: PathLike, format: str = "svg") -> list[Path]:
    """Save each chart of a page as "svg" or "pdf" in the folder `out`, and return the files.

    A run stands for its report, and a sweep or a comparison for its page.
    """
    if isinstance(page, ComparedRuns):
        return chart_files.save_charts(page.html(), "the comparison", Path(out).expanduser(), format)
    path = Path(page).expanduser()
    if path.is_dir():
        pages = RunFolder(path).report, SweepFolder(path).page
        if not (found := [each for each in pages if os.path.lexists(each)]):
            raise InputError(f"{path} has no {pages[0].name} and no {pages[1].name}; name a page")
        path = found[0]
    text = read_bytes(path, chart_files.MAX_PAGE_BYTES, error=InputError).decode(errors="replace")
    return chart_files.save_charts(text.replace("\r\n", "\n"), str(path), Path(out).expanduser(), format)

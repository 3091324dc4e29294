"""Runs a grid of settings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from isletguard.api.comparing import ComparedRuns, compare
from isletguard.api.host import PathLike, as_path, hosted
from isletguard.api.people import RealDevices
from isletguard.api.runs import Run, open_run, table_of
from isletguard.core.errors import InputError
from isletguard.core.files import write_atomic
from isletguard.experiments import pipeline
from isletguard.experiments.folder import SweepFolder
from isletguard.experiments.pipeline import SweptRun
from isletguard.onchain.access import ChainAccess
from isletguard.pipeline.launching import RunRequest
from isletguard.records import ReadOptions


@dataclass(frozen=True)
class SweptGrid:
    """A sweep that has ended. It can stand wherever its folder's path can, and iterates its finished runs."""

    folder: Path
    outcomes: tuple[SweptRun, ...] = field(repr=False)
    comparison: ComparedRuns | None = field(repr=False)
    """Of the grid's finished runs, or None if there is none."""

    def __fspath__(self) -> str:
        return str(self.folder)

    def __iter__(self) -> Iterator[Run]:
        return (open_run(self.folder / each.name) for each in self.outcomes if each.error is None)

    @property
    def failed(self) -> dict[str, str]:
        """Why each run failed that did, by its name."""
        return {each.name: each.error for each in self.outcomes if each.error is not None}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each run of the grid: its name, its status and any error."""
        return table_of(self.outcomes)


def sweep(
    vary: Mapping[str, Iterable[object]] | None = None,
    *,
    out: PathLike,
    jobs: int | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    records: PathLike | Iterable[PathLike] = (),
    sites: PathLike | Iterable[PathLike] = (),
    skip_unusable: bool = False,
    dates: str | None = None,
    unit: str | None = None,
    zone: str | None = None,
    columns: Sequence[str] | None = None,
    person: str | None = None,
    rpc: str | None = None,
    deployment: PathLike | None = None,
    keystore: PathLike | None = None,
    budget: str | float | None = None,
    confirmations: int | None = None,
    ipfs: str | None = None,
    claim: bool = True,
    resume: bool = False,
    verbose: bool = False,
    **options: Any,
) -> SweptGrid:
    """Do a run for each combination of the values in `vary`, such as {"seed": [1, 2], "rounds": [5, 20]}.

    The other keywords are those of `run`, and `jobs` is the number of processes. A run that fails raises
    nothing, and is listed in `failed`. Called again, it does only the runs that are not finished.
    """
    folder = SweepFolder(Path(out).expanduser())
    if not isinstance(vary, Mapping | None):
        raise InputError("`vary=` must give a list of values for each setting, as in {'seed': [1, 2]}")
    if resume and not folder.plan.exists():
        raise InputError(f"no sweep was begun in {folder.root}; start one without `resume=True`")
    with hosted(verbose):
        read_options = ReadOptions.parse(dates, unit, zone, columns, person)
        real = RealDevices.find(records, sites, skip_unusable, read_options)
        ether = None if budget is None else str(budget)
        access = ChainAccess(rpc, as_path(deployment), as_path(keystore), ether, confirmations)
        asked = options, len(real.paths), claim, access
        request = RunRequest(None, as_path(config), *asked, "run", settings or {}, real.are_sites)
        outcomes = pipeline.sweep(folder, vary or {}, request, real.read(), ipfs, jobs)
        finished = [folder.root / each.name for each in outcomes if each.error is None]
        if comparison := compare(finished) if finished else None:
            write_atomic(folder.page, comparison.html().encode(), public=True)
    return SweptGrid(folder.root, tuple(outcomes), comparison)

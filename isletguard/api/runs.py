"""Starts, resumes and opens runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from isletguard.api.host import PathLike, as_path, hosted
from isletguard.api.people import RealDevices
from isletguard.core.values import Value
from isletguard.display.progress import StageTimer
from isletguard.onchain.access import ChainAccess
from isletguard.pipeline.launching import RunRequest, load_stopped_run, lock_run, plan_new_run
from isletguard.pipeline.pinning import open_ipfs, pin
from isletguard.records import ReadOptions
from isletguard.run.folder import RunFolder
from isletguard.run.settings import Settings
from isletguard.run.summary import Summary


@dataclass(frozen=True)
class Run:
    """A finished run. It can stand wherever its folder's path can."""

    folder: Path
    summary: Summary = field(repr=False)
    """The content of summary.json, with its keys as attributes."""

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def settings(self) -> Settings:
        return self.summary.config

    @property
    def report(self) -> Path:
        """The path of the page with the run's tables and charts."""
        return RunFolder(self.folder).report

    @property
    def rounds(self) -> pd.DataFrame:
        """A row for each round of each tier: its model's hash, its updates and its validation scores."""
        # Only rounds without counts leave this column, beside the dotted ones of the others.
        return table_of(self.summary.rounds).drop(columns="validation_confusion", errors="ignore")

    @property
    def devices(self) -> pd.DataFrame:
        """A row for each simulated device: its data, updates and earnings. Real devices get none."""
        table = table_of(self.summary.devices)
        by_reason = table.filter(like="refused.").fillna(0).astype(int)
        others = table.drop(columns=by_reason.columns)
        return others.assign(refused=by_reason.sum(axis=1).astype(int)).join(by_reason)

    @property
    def transactions(self) -> pd.DataFrame:
        """A row for each transaction, with its gas."""
        return table_of(self.summary.transactions)


def table_of(values: Iterable[Value]) -> pd.DataFrame:
    """Return a row for each value, in which nested fields have dotted names."""
    return pd.json_normalize([each.model_dump(mode="json") for each in values])


def open_run(folder: PathLike) -> Run:
    """Open a finished run. None of the plug-ins that it names is loaded."""
    finished = RunFolder.finished(Path(folder).expanduser())
    return Run(finished.root, Summary.load(finished))


def run(
    *,
    out: PathLike | None = None,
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
) -> Run:
    """Train the detector in a federation, record each round on a chain, and pay the devices.

    Any further keyword is a setting, such as `clients=8`, `learning_rate=0.01` or `strategy=MyStrategy`.
    `settings` takes them by dotted key. Both override the file `config`, and `settings` comes last.
    Each person in `records` is a device, and so is each path in `sites`, with all of its patients.
    """
    with hosted(verbose):
        read_options = ReadOptions.parse(dates, unit, zone, columns, person)
        real = RealDevices.find(records, sites, skip_unusable, read_options)
        ether = None if budget is None else str(budget)
        access = ChainAccess(rpc, as_path(deployment), as_path(keystore), ether, confirmations)
        root = as_path(out)
        asked = options, len(real.paths), claim, access
        request = RunRequest(root, as_path(config), *asked, "run", settings or {}, real.are_sites)
        plan, node = load_stopped_run(request) if resume else plan_new_run(request)
        kubo = open_ipfs(ipfs)
        patients = real.read()
        folder, stage = RunFolder(root) if resume and root else plan.begin(root), StageTimer()
        with lock_run(folder, access):
            with stage("load"):
                from isletguard.pipeline import local
            summary = local.run(plan, folder, stage, node, patients)
        if kubo:
            pin(folder, kubo)
    return Run(folder.root, summary)

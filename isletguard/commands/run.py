"""isletguard run"""

from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options


def run(
    clients: Annotated[int | None, Option(metavar="N", help="Simulated devices.", show_default="5")] = None,
    rounds: Annotated[
        int | None, Option(metavar="R", help="Rounds for each tier.", show_default="20")
    ] = None,
    seed: options.Seed = None,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="A new or empty folder.", show_default="runs/TIME")
    ] = None,
    config: options.Config = None,
    as_json: options.Json = False,
) -> None:
    """Train the detector in a federation, record each round on a chain, and pay the devices."""
    from isletguard.folder import RunFolder
    from isletguard.progress import Stages
    from isletguard.settings import read_settings

    settings = read_settings(config, clients=clients, rounds=rounds, seed=seed)
    folder, stage = RunFolder.create(out), Stages()
    with stage("load"):
        from isletguard import run as job
        from isletguard.commands.output import print_tables
        from isletguard.tables import headline_tables

    summary = job.run(settings, folder, stage)
    if as_json:
        print(summary.model_dump_json(indent=1))
    else:
        print_tables(headline_tables(summary))
        print(f"\nReport: {folder.report}")

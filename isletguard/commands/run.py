"""isletguard run"""

from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options, reading


def run(
    files: options.MoreFiles = None,
    clients: Annotated[int | None, Option(metavar="N", help="Simulated devices.", show_default="5")] = None,
    rounds: Annotated[
        int | None, Option(metavar="R", help="Rounds for each tier.", show_default="20")
    ] = None,
    seed: options.Seed = None,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="A new or empty folder.", show_default="runs/TIME")
    ] = None,
    config: options.Config = None,
    records: Annotated[
        bool, Option("--records", help="Train on real people: FILE... has a file or folder for each.")
    ] = False,
    dates: reading.Dates = None,
    unit: reading.Unit = None,
    zone: reading.Zone = None,
    columns: reading.Columns = None,
    rpc: options.Rpc = None,
    deployment: options.DeploymentFolder = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    ipfs: options.Ipfs = None,
    claim: Annotated[bool, Option(help="Claim the rewards, or leave them for `wallet claim`.")] = True,
    as_json: options.Json = False,
) -> None:
    """Train the detector in a federation, record each round on a chain, and pay the devices."""
    from isletguard.access import Access
    from isletguard.commands.output import print_tables, say
    from isletguard.commands.publish import open_ipfs, pin
    from isletguard.folder import RunFolder
    from isletguard.progress import Stages
    from isletguard.settings import read_settings
    from ledger.lock import locked

    paths = options.files_after("--records", records, files)
    settings = read_settings(config, len(paths), clients=clients, rounds=rounds, seed=seed)
    access, node = Access(rpc, deployment, keystore, budget), None
    if rpc is not None:
        from isletguard.connection import reach

        node = reach(access, settings, claim, say)
    kubo = open_ipfs(ipfs)
    residents = []
    if paths:
        from clients.population import from_record
        from isletguard.people import read_people

        people = read_people(paths, dates, unit, zone, columns)
        residents = [from_record(signals, name) for name, signals in people.items()]
    folder, stage = RunFolder.create(out), Stages()
    with stage("load"):
        from isletguard import run as job
        from isletguard.tables import headline_tables

    with locked(folder.lock):
        summary = job.run(settings, folder, stage, node, claim=claim, records=residents)
    if kubo:
        pin(folder, kubo)
    if as_json:
        print(summary.model_dump_json(indent=1))
    else:
        print_tables(headline_tables(summary))
        print(f"\nReport: {folder.report}")
    if not claim:
        say(f"To claim the notes: isletguard wallet claim {folder.root}{' --rpc URL' if node else ''}")

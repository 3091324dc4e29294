"""`isletguard publish`: puts a run's models on IPFS."""

from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.commands.output import name_of, output_file, reserve_output
from isletguard.core.errors import InputError
from isletguard.display.terminal import print_json, say
from isletguard.pipeline.pinning import open_ipfs, pin, select_files
from isletguard.run.folder import RunFolder


def publish(
    run: options.Run,
    ipfs: options.Ipfs = None,
    car: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the models to this new CAR file, for `ipfs dag import`."),
    ] = None,
    members_consent: options.MembersConsent = False,
    as_json: options.Json = False,
) -> None:
    """Publish a run's models on IPFS.

    Pin them on a node with --ipfs, or write them to an archive with --car.
    """
    folder = RunFolder.finished(run)
    if ipfs is None and car is None:
        raise InputError("name a node with --ipfs, or a file with --car")
    if car:
        reserve_output(car, as_json)
    kubo = open_ipfs(ipfs)
    selection = pin(folder, kubo, members_consent) if kubo else select_files(folder, members_consent)
    if car:
        with output_file(car) as file:
            selection.export_car(file)
        say(f"Wrote {len(selection.cids)} files to {name_of(car)}.")
    if as_json:
        print_json({"cids": selection.cids, "withheld": selection.withheld})

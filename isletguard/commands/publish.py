"""`isletguard publish`: puts a run's models on IPFS."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from isletguard.commands import options
from isletguard.commands.output import name_of, output_file, reserve_output
from isletguard.core.errors import InputError, StorageError
from isletguard.display.terminal import print_json, say
from isletguard.ledger.errors import LedgerError
from isletguard.run.folder import RunFolder

if TYPE_CHECKING:
    from isletguard.ledger.ipfs.kubo import Kubo
    from isletguard.onchain.publication import Selection


def publish(
    run: options.Run,
    ipfs: options.Ipfs = None,
    car: Annotated[Path | None, Option(metavar="FILE", help="A new file for `ipfs dag import`.")] = None,
    members_consent: options.MembersConsent = False,
    as_json: options.Json = False,
) -> None:
    """Pin a run's models to IPFS, or write them as a CAR file."""
    folder = RunFolder.finished(run)
    if ipfs is None and car is None:
        raise InputError("name a node with --ipfs, or a file with --car")
    if car:
        reserve_output(car, as_json)
    kubo = open_ipfs(ipfs)
    selection = pin(folder, kubo, members_consent) if kubo else _select(folder, members_consent)
    if car:
        with output_file(car) as file:
            selection.export_car(file)
        say(f"Wrote {len(selection.cids)} files to {name_of(car)}.")
    if as_json:
        print_json({"cids": selection.cids, "withheld": selection.withheld})


def open_ipfs(address: str | None) -> Kubo | None:
    """Connect to the node that --ipfs names, if it names one."""
    if address is None:
        return None
    from isletguard.ledger.ipfs.kubo import Kubo

    return Kubo(address)


def pin(folder: RunFolder, kubo: Kubo, members_consent: bool = False) -> Selection:
    """Pin a run's publishable files, and tell the user what was pinned and withheld."""
    selection = _select(folder, members_consent)
    try:
        selection.pin(kubo)
    except (LedgerError, StorageError) as error:
        raise LedgerError(f"{error} To pin the rest: isletguard publish {folder.root} --ipfs URL") from error
    say(f"Pinned {len(selection.cids)} files, each under the CID computed here.")
    return selection


def _select(folder: RunFolder, members_consent: bool) -> Selection:
    from isletguard.onchain.publication import MIN_DEVICES, select

    selection = select(folder, members_consent=members_consent)
    if selection.lacks_consent:
        say(
            f"Withheld all {len(selection.withheld)} trained files: a model of real people shows who took "
            "part. If every one of them agrees to that, run `isletguard publish` with --members-consent."
        )
    elif selection.withheld:
        say(
            f"Withheld {len(selection.withheld)} files: an aggregate of fewer than {MIN_DEVICES} devices, "
            "or what is exported from one, would expose a device's update."
        )
    return selection

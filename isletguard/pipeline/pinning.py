"""Pins a run's publishable files on an IPFS node, and says which were withheld."""

from __future__ import annotations

from typing import TYPE_CHECKING

from isletguard.core.errors import StorageError
from isletguard.display.terminal import say
from isletguard.ledger.errors import LedgerError
from isletguard.run.folder import RunFolder

if TYPE_CHECKING:
    from isletguard.ledger.ipfs.kubo import Kubo
    from isletguard.onchain.publication import Selection


def open_ipfs(address: str | None) -> Kubo | None:
    """Connect to the node that the address names, if there is one."""
    if address is None:
        return None
    from isletguard.ledger.ipfs.kubo import Kubo

    return Kubo(address)


def pin(folder: RunFolder, kubo: Kubo, members_consent: bool = False) -> Selection:
    """Pin a run's publishable files, and tell the user what was pinned and withheld."""
    selection = select_files(folder, members_consent)
    try:
        selection.pin(kubo)
    except (LedgerError, StorageError) as error:
        raise LedgerError(f"{error} To pin the rest: isletguard publish {folder.root} --ipfs URL") from error
    say(f"Pinned {len(selection.cids)} files, each under the CID computed here.")
    return selection


def select_files(folder: RunFolder, members_consent: bool) -> Selection:
    """Choose the files that may be published, and say why any are withheld."""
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

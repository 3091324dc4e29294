"""Finds and loads the deployments that `deploy` keeps in the working folder, and their providers' keys."""

import re
from itertools import count
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.display.terminal import say
from isletguard.ledger.chain.accounts import KEY_VARIABLE, own_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment, deploy
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.errors import LedgerError, NodeError
from isletguard.onchain.access import Payer
from isletguard.run.folder import LedgerFolder

DEPLOYMENTS = Path("deployments")


def stored_for(chain: Chain) -> list[LedgerFolder]:
    """List the finished deployments with this chain's id, newest first. The node may have lost some."""
    paths = [
        path for path in DEPLOYMENTS.glob("*") if re.fullmatch(rf"chain-{chain.chain_id}-\d+", path.name)
    ]
    paths.sort(key=lambda path: int(path.name.rpartition("-")[2]), reverse=True)
    return [folder for folder in map(LedgerFolder, paths) if folder.deployment.exists()]


def find(chain: Chain, payer: Payer | None = None) -> LedgerFolder | None:
    """Return the newest deployment that is on the node, and is the payer's if there is one."""
    for folder in stored_for(chain):
        deployment = load(folder)
        if deployment.is_on(chain) and (payer is None or payer.account.address == deployment.provider):
            return folder
    return None


def loss(chain: Chain) -> str | None:
    """Return a sentence for the user if deployments were made on this chain and the node has none of them."""
    folders = stored_for(chain)
    return _absence_message(chain, folders[0]) if folders and not find(chain) else None


def vacant(chain: Chain) -> LedgerFolder:
    """Return the first folder without a finished deployment, so that an interrupted one is resumed."""
    folders = (LedgerFolder(DEPLOYMENTS / f"chain-{chain.chain_id}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.deployment.exists())


def load(folder: LedgerFolder) -> Deployment:
    """Read a folder's deployment, or raise InputError."""
    if not folder.deployment.is_file():
        raise InputError(f"{folder.root} is neither a run nor a deployment: it has no public/deployment.json")
    return Deployment.load(folder.deployment)


def load_on(chain: Chain, folder: LedgerFolder, *, require_creations: bool = True) -> Deployment:
    """Read a folder's deployment, and check that the chain has exactly its contracts.

    Without `require_creations`, a node that cannot show how they were made is accepted.
    """
    deployment = load(folder)
    if chain.chain_id != deployment.chain_id or deployment.foreign_code(chain):
        if any(map(chain.code, deployment.contracts.values())) and chain.chain_id == deployment.chain_id:
            raise LedgerError(f"The contracts of {folder.root} are not those of this version of IsletGuard.")
        raise LedgerError(f"{_absence_message(chain, folder)} Use the node that has them, or deploy again.")
    try:
        deployment.check_creations(chain)
    except NodeError:
        if require_creations:
            raise
    return deployment


def _absence_message(chain: Chain, folder: LedgerFolder) -> str:
    return (
        f"{chain.name} does not have the contracts of {folder.root}: "
        "it was restarted with an empty chain, or is another chain."
    )


def sender(chain: Chain, payer: Payer | None, account: Path, journal: Path, lock: Path) -> Sender:
    """Return a sender with the payer's key, or else with the product's own in the file `account`."""
    if payer is None:
        return Sender(chain, own_account(account), journal, lock=lock, remark=say)
    paying = Sender(chain, payer.account, journal, payer.budget_wei, lock, say)
    paying.forget_spending()
    return paying


def provider_sender(
    chain: Chain, payer: Payer | None, key_folder: LedgerFolder, journal_in: LedgerFolder
) -> Sender:
    """Return the provider's sender, with its key from `key_folder` and its journal in `journal_in`."""
    return sender(
        chain, payer, key_folder.provider_account, journal_in.provider / "journal", key_folder.account_lock
    )


def check_provider(key_folder: LedgerFolder, deployment: Deployment, payer: Payer | None) -> None:
    """Refuse to go on unless the payer's key, or else the folder's, is the provider's."""
    if payer is None and not key_folder.provider_account.exists():
        raise InputError(
            f"{key_folder.root} does not hold the key of the provider {deployment.provider}; name the "
            f"folder that does with `deployment=`, or give the key in `keystore=` or {KEY_VARIABLE}"
        )
    address = (payer.account if payer else own_account(key_folder.provider_account)).address
    if address != deployment.provider:
        raise InputError(f"the key is that of {address}, but the provider is {deployment.provider}")


def deploy_into(folder: LedgerFolder, provider: Sender) -> Deployment:
    """Deploy the contracts, and save their addresses in the folder."""
    deployment, _ = deploy(provider)
    deployment.save(folder.deployment)
    return deployment

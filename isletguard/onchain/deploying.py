"""Deploys the contracts on a node for runs to share, unless they are there already."""

from dataclasses import dataclass
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.display.progress import working
from isletguard.display.terminal import say
from isletguard.ledger.chain.artifact import CONTRACTS_VERSION
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import CONTRACTS, Deployment, deploy_gas_limit
from isletguard.onchain import deployments
from isletguard.onchain.access import Payer
from isletguard.onchain.connection import check_funds_suffice, outdated
from isletguard.onchain.session import lock_folder
from isletguard.run.folder import LedgerFolder


@dataclass(frozen=True)
class SharedDeployment:
    """A deployment, the folder that keeps it, and whether it was found there and not just made."""

    deployment: Deployment
    folder: LedgerFolder
    reused: bool


def find_or_deploy(chain: Chain, payer: Payer | None = None, out: Path | None = None) -> SharedDeployment:
    """Return the deployment kept in `out`, or else in ./deployments, deploying first if there is none.

    Before anything is spent, it refuses a budget that may not suffice, and a folder that holds other files.
    """
    folder = LedgerFolder(out) if out else deployments.find(chain, payer) or deployments.vacant(chain)
    if folder.deployment.exists() and deployments.load(folder).version < CONTRACTS_VERSION:
        if out:
            say(f"{outdated(folder)} For new ones, name another folder as `out=`.")
        else:
            say(f"{outdated(folder)} Deploying anew; they stay as they are.")
            folder = deployments.vacant(chain)
    if folder.deployment.exists():
        return SharedDeployment(deployments.load_on(chain, folder), folder, reused=True)
    if payer:
        check_funds_suffice(chain, payer, sum(map(deploy_gas_limit, CONTRACTS)))
    if not out and (loss := deployments.loss(chain)):
        say(f"{loss} Deploying anew.")
    try:
        if folder.root.exists() and any(folder.root.iterdir()) and not folder.provider.is_dir():
            raise InputError(f"{folder.root} is already in use; name a new or empty folder as `out=`")
        folder.make_private(folder.provider, folder.relayer)
    except OSError as error:
        raise InputError(f"cannot write to {folder.root}: {error.strerror}") from error
    with lock_folder(folder), working("deploy"):
        provider = deployments.provider_sender(chain, payer, folder, folder)
        return SharedDeployment(deployments.deploy_into(folder, provider), folder, reused=False)

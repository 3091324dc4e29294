"""isletguard deploy"""

from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.core.errors import InputError
from isletguard.display.terminal import print_json, say


def deploy(
    rpc: Annotated[str, Option(metavar="URL", help="An Ethereum node.", show_default=False)],
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where to keep addresses and keys.", show_default="in ./deployments"),
    ] = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    as_json: options.Json = False,
) -> None:
    """Deploy the contracts for runs to share. Done again, it finds them and spends nothing."""
    from isletguard.display.progress import working
    from isletguard.ledger.chain.connection import Chain
    from isletguard.ledger.chain.deployment import CONTRACTS, deploy_gas_limit
    from isletguard.onchain import deployments
    from isletguard.onchain.access import ChainAccess
    from isletguard.onchain.connection import check_funds_suffice
    from isletguard.onchain.session import lock_folder
    from isletguard.run.folder import LedgerFolder

    chain = Chain.connect(rpc)
    payer = ChainAccess(rpc, None, keystore, budget).payer(chain)
    folder = LedgerFolder(out) if out else deployments.find(chain, payer) or deployments.vacant(chain)
    if reused := folder.deployment.exists():
        deployment = deployments.load_on(chain, folder)
    else:
        if payer:
            check_funds_suffice(chain, payer, sum(map(deploy_gas_limit, CONTRACTS)))
        if not out and (loss := deployments.loss(chain)):
            say(f"{loss} Deploying anew.")
        try:
            if folder.root.exists() and any(folder.root.iterdir()) and not folder.provider.is_dir():
                raise InputError(f"{folder.root} is already in use; name a new or empty folder as --out")
            folder.make_private(folder.provider, folder.relayer)
        except OSError as error:
            raise InputError(f"cannot write to {folder.root}: {error.strerror}") from error
        with lock_folder(folder), working("deploy"):
            deployment = deployments.deploy_into(
                folder, deployments.provider_sender(chain, payer, folder, folder)
            )

    if as_json:
        where = {"chain_id": deployment.chain_id, "provider": deployment.provider, "folder": str(folder.root)}
        print_json({"contracts": deployment.contracts, **where, "reused": reused})
        return
    print(f"{'Found' if reused else 'Deployed'} on chain {deployment.chain_id}, kept in {folder.root}")
    for name, address in {"Provider": deployment.provider, **deployment.contracts}.items():
        print(f"  {name:<16} {address}")

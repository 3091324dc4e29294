"""`isletguard deploy`: deploys the contracts for runs to share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.display.terminal import print_json


def deploy(
    rpc: Annotated[str, Option(metavar="URL", help="An Ethereum node.", show_default=False)],
    out: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            callback=options.not_standard_output,
            help="Where to keep addresses and keys.",
            show_default="in ./deployments",
        ),
    ] = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    as_json: options.Json = False,
) -> None:
    """Deploy the contracts for runs to share. Done again, it finds them and spends nothing."""
    from isletguard.ledger.chain.connection import Chain
    from isletguard.onchain.access import ChainAccess
    from isletguard.onchain.deploying import find_or_deploy

    chain = Chain.connect(rpc)
    payer = ChainAccess(rpc, None, keystore, budget).payer(chain)
    shared = find_or_deploy(chain, payer, out)
    deployment, folder, reused = shared.deployment, shared.folder, shared.reused
    if as_json:
        where = {"chain_id": deployment.chain_id, "provider": deployment.provider, "folder": str(folder.root)}
        print_json({"contracts": deployment.contracts, **where, "reused": reused})
        return
    print(f"{'Found' if reused else 'Deployed'} on chain {deployment.chain_id}, kept in {folder.root}")
    for name, address in {"Provider": deployment.provider, **deployment.contracts}.items():
        print(f"  {name:<16} {address}")

"""`isletguard deploy`: deploys the contracts for runs to share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from isletguard.commands import options
from isletguard.display.terminal import print_json, print_tables


def deploy(
    rpc: Annotated[str, Option(metavar="URL", help="The Ethereum node to deploy to.", show_default=False)],
    out: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            callback=options.not_standard_output,
            help="The folder for the contracts' addresses and the provider's keys.",
            show_default="in ./deployments",
        ),
    ] = None,
    keystore: options.Keystore = None,
    budget: options.Budget = None,
    confirmations: options.Confirmations = None,
    estimate: Annotated[
        bool,
        Option("--estimate", help="Only show what the deployment and a run would cost. This needs no key."),
    ] = False,
    clients: options.Clients = None,
    rounds: options.Rounds = None,
    gas_price: options.GasPrice = None,
    rate: options.Rate = None,
    currency: options.Currency = None,
    as_json: options.Json = False,
) -> None:
    """Deploy the contracts to an Ethereum node, such as Ganache.

    Later runs on that node share them. If they are already deployed, the command
    finds them and spends nothing. --clients and --rounds describe the run whose
    cost is estimated.
    """
    from isletguard.ledger.errors import NodeError
    from isletguard.onchain.access import ChainAccess
    from isletguard.onchain.deploying import find_or_deploy
    from isletguard.report import cost_tables

    prices = cost_tables.Prices(gas_price, rate, currency)
    settings = cost_tables.projected_settings(clients, rounds, None)
    access = ChainAccess(rpc, None, keystore, budget, confirmations)
    chain = access.connect()
    projection = cost_tables.projected_costs(settings, prices, chain.going_price_wei())
    if estimate:
        if as_json:
            print_json({"chain_id": chain.chain_id, "projection": projection.fields()})
        else:
            print_tables([projection.table()])
        return
    shared = find_or_deploy(chain, access.payer(chain), out)
    deployment, folder, reused = shared.deployment, shared.folder, shared.reused
    costs = {"projection": projection}
    with suppress(NodeError):  # The node may no longer have an old deployment's receipts.
        costs = {"cost": cost_tables.deployment_costs(deployment.receipts(chain), prices)} | costs
    if as_json:
        where = {"chain_id": deployment.chain_id, "provider": deployment.provider, "folder": str(folder.root)}
        priced = {name: each.fields() for name, each in costs.items()}
        print_json({"contracts": deployment.contracts, **where, "reused": reused, **priced})
        return
    print(f"{'Found' if reused else 'Deployed'} on chain {deployment.chain_id}, kept in {folder.root}")
    for name, address in {"Provider": deployment.provider, **deployment.contracts}.items():
        print(f"  {name:<16} {address}")
    print()
    print_tables([each.table() for each in costs.values()])

"""`isletguard gas`: shows what a run costs or would cost, and gas by operation and by ring size."""

from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands import options
from isletguard.commands.output import check_one_format
from isletguard.display.terminal import print_csv, print_json, print_tables


def gas(
    run: Annotated[
        Path | None, Argument(metavar="[RUN]", help="The folder of a finished run.", show_default=False)
    ] = None,
    ring_sizes: Annotated[
        list[int] | None,
        Option(
            "--ring-size",
            metavar="N",
            help="Measure the gas of claims in a pool of this many notes. Repeatable.",
        ),
    ] = None,
    clients: options.Clients = None,
    rounds: options.Rounds = None,
    pool_size: Annotated[
        int | None,
        Option(metavar="N", help="Estimate for pools of this many notes.", show_default="as `run` chooses"),
    ] = None,
    gas_price: options.GasPrice = None,
    rate: options.Rate = None,
    currency: options.Currency = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Show the gas that a run used, or estimate what one would use.

    Name a run to add up its transactions. Give --clients, --rounds or --pool-size
    for an estimate. With no arguments, the command measures the gas of claims.
    """
    from isletguard.display.progress import StageTimer, working
    from isletguard.ledger import ring_gas, ring_gas_record
    from isletguard.ledger.chain.gas import PAPER_GAS_PRICE_WEI
    from isletguard.report import cost_tables, gas_tables
    from isletguard.report.run_tables import gas_per_update_note
    from isletguard.run.folder import RunFolder
    from isletguard.run.summary import Summary

    check_one_format(as_json, as_csv)
    prices = cost_tables.Prices(gas_price, rate, currency)
    summary = Summary.load(RunFolder.finished(run)) if run else None
    price_wei = prices.gas_price_wei(PAPER_GAS_PRICE_WEI)
    operations = gas_tables.run_rows(summary) if summary else []
    if gas_price is not None:
        operations = [row.at_price(price_wei) for row in operations]
    costs = {"cost": cost_tables.run_costs(summary, prices)} if summary else {}
    if (clients, rounds, pool_size) != (None, None, None) or (not run and prices != cost_tables.Prices()):
        settings = cost_tables.projected_settings(
            clients, rounds, pool_size, summary.config if summary else None
        )
        with working("project"):
            costs["projection"] = cost_tables.projected_costs(settings, prices)
    if costs and not ring_sizes:
        rings, note = ring_gas_record.load(), gas_tables.SHIPPED_NOTE
    else:
        sizes, rings, note = sorted(set(ring_sizes or ring_gas.RING_SIZES)), [], gas_tables.MEASURED_NOTE
        with StageTimer()("measure", len(sizes)) as advance:
            for ring in ring_gas.measure(sizes):
                rings.append(ring)
                advance()
    groups = {
        "operations": operations,
        "paper": gas_tables.paper_rows(price_wei),
        "rings": [row.at_price(price_wei) for row in gas_tables.ring_rows(rings)],
    }
    if as_json:
        tables = {name: list(map(asdict, rows)) for name, rows in groups.items()}
        print_json(tables | {"rings_source": note} | {name: each.fields() for name, each in costs.items()})
    elif as_csv and ("projection" in costs or prices != cost_tables.Prices()):
        print_csv(
            ["table", "part", "gas", "ether", "money"],
            [
                (name, row.item, row.gas, row.wei / 10**18, prices.in_currency(row.wei))
                for name, each in costs.items()
                for row in each.rows
            ],
        )
    elif as_csv:
        header = ["table", *(field.name for field in fields(gas_tables.GasRow))]
        print_csv(header, [(name, *astuple(row)) for name, rows in groups.items() for row in rows])
    else:
        priced = gas_tables.price_note(price_wei)
        paid = "Ether is as paid." if gas_price is None else priced
        own = [gas_tables.run_table(operations, f"{paid} {gas_per_update_note(summary)}")] if summary else []
        beside = [
            gas_tables.paper_table(price_wei),
            gas_tables.ring_table(groups["rings"], f"{priced} {note}"),
        ]
        print_tables([*own, *beside, *(each.table() for each in costs.values())])

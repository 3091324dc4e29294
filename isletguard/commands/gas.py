"""`isletguard gas`: shows gas by operation and by ring size."""

from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isletguard.commands import options
from isletguard.commands.output import check_one_format
from isletguard.display.terminal import print_csv, print_json, print_tables


def gas(
    run: Annotated[Path | None, Argument(metavar="[RUN]", help="A run folder.", show_default=False)] = None,
    ring_sizes: Annotated[
        list[int] | None,
        Option("--ring-size", metavar="N", min=2, max=64, help="Measure claims in a ring of this size."),
    ] = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """Gas and ether by operation, beside the paper's. Without a run, measure claims by ring size."""
    from isletguard.display.progress import StageTimer
    from isletguard.ledger import ring_gas, ring_gas_record
    from isletguard.report import gas_tables
    from isletguard.run.folder import RunFolder
    from isletguard.run.summary import Summary

    check_one_format(as_json, as_csv)
    operations = gas_tables.run_rows(Summary.load(RunFolder.finished(run))) if run else []
    if run and not ring_sizes:
        rings, note = ring_gas_record.load(), gas_tables.SHIPPED_NOTE
    else:
        sizes, rings, note = sorted(set(ring_sizes or ring_gas.RING_SIZES)), [], gas_tables.MEASURED_NOTE
        with StageTimer()("measure", len(sizes)) as advance:
            for ring in ring_gas.measure(sizes):
                rings.append(ring)
                advance()
    groups = {
        "operations": operations,
        "paper": gas_tables.paper_rows(),
        "rings": gas_tables.ring_rows(rings),
    }
    if as_json:
        print_json({name: list(map(asdict, rows)) for name, rows in groups.items()} | {"rings_source": note})
    elif as_csv:
        header = ["table", *(field.name for field in fields(gas_tables.GasRow))]
        print_csv(header, [(name, *astuple(row)) for name, rows in groups.items() for row in rows])
    else:
        own = [gas_tables.run_table(operations)] if run else []
        print_tables([*own, gas_tables.paper_table(), gas_tables.ring_table(groups["rings"], note)])

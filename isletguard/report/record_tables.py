"""Tabulates a run's identifiers, models and transactions, for an auditor."""

from isletguard.display.table import Table
from isletguard.run.summary import Summary


def identifiers_table(summary: Summary) -> Table:
    """Tabulate what names the run, its exported detector, and its accounts and contracts."""
    detector, ledger = summary.detector, summary.ledger
    values = {
        "Run": summary.run_id,
        "Random seed": str(summary.config.seed),
        "Design of the detector": summary.config.detector.design,
        "CID of the exported detector": detector.cid,
        **{f"Size of the {tier}": f"{size:,} bytes" for tier, size in detector.bytes.items()},
        "Alert threshold, in log-odds": "" if detector.threshold is None else f"{detector.threshold:.1f}",
        "Chain": "built-in test chain" if ledger.embedded else str(ledger.chain_id),
        "Provider's account": ledger.provider,
        "Helper's account": summary.helper or "",
        **{f"Contract {name}": address for name, address in ledger.contracts.items()},
    }
    return Table("Identifiers", ("Item", "Value"), [row for row in values.items() if row[1]])


def models_table(summary: Summary) -> Table:
    """Tabulate each round's updates, validation loss and model."""
    rows = [
        (
            each.tier,
            *(f"{count:,}" for count in (each.round, each.accepted, each.refused, each.absent)),
            "" if each.validation_loss is None else f"{each.validation_loss:.4f}",
            each.model_cid or f"SHA-256 {each.model_sha256}",
        )
        for each in summary.rounds
    ]
    updates = ("Updates accepted", "Updates refused", "Devices absent")
    return Table("Models", ("Tier", "Round", *updates, "Validation loss", "CID or hash"), rows)


def transactions_table(summary: Summary) -> Table:
    """Tabulate each transaction's block, gas and hash."""
    rows = [
        (each.operation, str(each.block), f"{each.gas_used:,}", each.hash) for each in summary.transactions
    ]
    return Table("Transactions", ("Operation", "Block", "Gas", "Hash"), rows)

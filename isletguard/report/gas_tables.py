"""Tabulates gas: a run's by operation, a claim's by ring size, and Rahmadika et al.'s Table VIII."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from isletguard.display.table import Table, ether
from isletguard.ledger.chain.gas import (
    PAPER_GAS,
    PAPER_GAS_PRICE_WEI,
    SEMAPHORE_GAS,
    TORNADO_GAS,
    OperationGas,
    by_operation,
)
from isletguard.ledger.ring_gas import RingGas
from isletguard.report.run_tables import receipts
from isletguard.run.summary import Summary

MEASURED_NOTE = "Measured now: every claim of one pool of each size, on the embedded chain."
SHIPPED_NOTE = (
    "Not from this run: a measurement of the same contract on the embedded chain, shipped with IsletGuard. "
    "The gas command, given no run, repeats it."
)
OTHERS_NOTE = (
    "These are shares of a batch; a claim that is sent alone costs more. For one proof in a transaction of "
    f"its own, Semaphore states {SEMAPHORE_GAS:,} gas without a payout (its V4 benchmarks page), and Tornado "
    f"{TORNADO_GAS:,} (the README of tornado-core). Both need a trusted set-up, and allow far larger sets."
)
_COLUMNS = ("Min gas", "Mean gas", "Max gas", "Min ether", "Mean ether", "Max ether")


@dataclass(frozen=True)
class GasRow:
    """Holds the least, mean and greatest cost of one operation, in gas and in ether."""

    operation: str
    ring_size: int | None
    count: int | None
    min_gas: int
    mean_gas: float
    max_gas: int
    min_ether: float
    mean_ether: float
    max_ether: float

    @classmethod
    def of(cls, gas: OperationGas, ring_size: int | None = None) -> Self:
        """Convert the totals of one operation's receipts to a row."""
        ethers = (wei / 10**18 for wei in (gas.min_wei, gas.total_wei / gas.count, gas.max_wei))
        return cls(gas.operation, ring_size, gas.count, gas.min_gas, gas.mean_gas, gas.max_gas, *ethers)

    def at_price(self, price_wei: int) -> Self:
        """Return the row with its ether at this price of gas."""
        least, mean, most = (gas * price_wei / 10**18 for gas in (self.min_gas, self.mean_gas, self.max_gas))
        return replace(self, min_ether=least, mean_ether=mean, max_ether=most)

    def cells(self) -> tuple[str, ...]:
        """Format the three figures of gas, then the three of ether."""
        gas, ethers = (
            (self.min_gas, self.mean_gas, self.max_gas),
            (self.min_ether, self.mean_ether, self.max_ether),
        )
        return (*(f"{each:,.0f}" for each in gas), *(ether(each * 10**18) for each in ethers))


def run_rows(summary: Summary) -> list[GasRow]:
    """Return a row for each operation that the run sent."""
    ring_sizes = {each.operation: each.ring_size for each in summary.transactions}
    return [GasRow.of(row, ring_sizes[row.operation]) for row in by_operation(receipts(summary))]


def ring_rows(rings: Iterable[RingGas]) -> list[GasRow]:
    """Return a row for the claims of each ring size."""
    return [GasRow.of(ring.claims, ring.ring_size) for ring in rings]


def paper_rows(price_wei: int = PAPER_GAS_PRICE_WEI) -> list[GasRow]:
    """Return the rows of the paper's Table VIII, by default at the paper's gas price."""
    return [
        GasRow(name, None, None, *gas, *(each * price_wei / 10**18 for each in gas))
        for name, gas in PAPER_GAS.items()
    ]


def price_note(price_wei: int) -> str:
    """Say at which price of gas a table's ether is stated."""
    return f"Ether is at {price_wei / 10**9:,.6g} gwei."


def run_table(rows: Iterable[GasRow], note: str) -> Table:
    """Tabulate a run's gas by operation."""
    cells = [(row.operation, f"{row.count:,}", *row.cells()) for row in rows]
    return Table("This run, from its receipts", ("Operation", "Count", *_COLUMNS), cells, note)


def ring_table(rows: Iterable[GasRow], note: str) -> Table:
    """Tabulate a claim's gas by ring size. The note says where the figures come from."""
    return Table(
        "A claim, by ring size",
        ("Ring", *_COLUMNS),
        [(str(row.ring_size), *row.cells()) for row in rows],
        f"{note} {OTHERS_NOTE}",
    )


def paper_table(price_wei: int = PAPER_GAS_PRICE_WEI) -> Table:
    """Tabulate the paper's Table VIII."""
    note = (
        "From Rahmadika et al. PET is a patient's transaction and GVR the reward to it, "
        "for two patients. The paper pays both for each update, and shows no ring verified on the chain. "
        "IsletGuard pays rewards once for a run, so its gas for each update depends on the number of rounds."
    )
    rows = [(row.operation, *row.cells()) for row in paper_rows(price_wei)]
    return Table("The paper's Table VIII", ("Operation", *_COLUMNS), rows, f"{price_note(price_wei)} {note}")

"""Receipts, and their gas and ether by operation."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

PAPER_GAS_PRICE_WEI = 20 * 10**9
"""The price in Rahmadika et al., which development chains are paid too."""

SEMAPHORE_GAS = 288_798
"""To validate a proof, with no payout, by the benchmarks page of Semaphore V4. We have not measured it."""

TORNADO_GAS = 301_233
"""To withdraw, by the README of tornado-core. We have not measured it."""

PAPER_GAS = {
    "PET1": (91_468, 100_717, 125_721),
    "PET2": (100_615, 110_789, 138_293),
    "GVR1": (61_141, 62_846, 65_754),
    "GVR2": (61_752, 63_474, 66_411),
}
"""Their Table VIII: minimum, mean and maximum of two patients' transactions and of the rewards to them."""


@dataclass(frozen=True)
class Receipt:
    """A successful transaction, with the name of its operation and what it cost."""

    operation: str
    hash: str
    gas_used: int
    gas_price_wei: int
    block: int
    ring_size: int | None = None
    contract_address: str | None = None

    @property
    def cost_wei(self) -> int:
        return self.gas_used * self.gas_price_wei


@dataclass(frozen=True)
class OperationGas:
    """The gas and wei of all transactions of one operation."""

    operation: str
    count: int
    min_gas: int
    mean_gas: float
    max_gas: int
    total_gas: int
    min_wei: int
    max_wei: int
    total_wei: int


def by_operation(receipts: Iterable[Receipt]) -> list[OperationGas]:
    """Return one row for each operation, in the order of first appearance."""
    groups = defaultdict(list)
    for receipt in receipts:
        groups[receipt.operation].append(receipt)
    return [_row(operation, group) for operation, group in groups.items()]


def running_gas(receipts: Iterable[Receipt]) -> int:
    """Sum all gas but the deployment's, which runs can share."""
    return sum(receipt.gas_used for receipt in receipts if receipt.operation != "deploy")


def _row(operation: str, receipts: list[Receipt]) -> OperationGas:
    gas = [receipt.gas_used for receipt in receipts]
    wei = [receipt.cost_wei for receipt in receipts]
    return OperationGas(
        operation, len(gas), min(gas), sum(gas) / len(gas), max(gas), sum(gas), min(wei), max(wei), sum(wei)
    )

"""What a node reports of blocks, logs and transactions, as values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from isletguard.ledger.chain.gas import Receipt


@dataclass(frozen=True)
class Block:
    """What the ledger reads of a block."""

    number: int
    hash: str
    timestamp: int
    gas_limit: int
    base_fee_wei: int | None
    mix_hash: str | None
    transactions: tuple[str, ...]


@dataclass(frozen=True)
class EventLog:
    """An event that a contract emitted, not yet decoded."""

    topics: tuple[bytes, ...]
    data: bytes
    block: int
    transaction: str


@dataclass(frozen=True)
class TransactionResult:
    """Whether a mined transaction succeeded, and what it cost."""

    succeeded: bool
    gas_used: int
    gas_price_wei: int
    block: int
    contract_address: str | None
    block_hash: str
    l1_fee_wei: int = 0
    """What an OP Stack chain charges besides the gas."""

    def receipt(self, operation: str, transaction: str, ring_size: int | None) -> Receipt:
        """Return this result as the receipt of a named operation."""
        return Receipt(
            operation,
            transaction,
            self.gas_used,
            self.gas_price_wei,
            self.block,
            ring_size,
            self.contract_address,
        )


@dataclass(frozen=True)
class Transaction:
    """A transaction's sender, recipient and calldata."""

    sender: str
    to: str | None
    data: bytes
    fields: Mapping[str, Any]
    """All of it, as the node gave it."""

"""Journals a sender's signed transactions on disk, one file for each operation, so that retries are safe."""

from pathlib import Path
from typing import Self

from eth_hash.auto import keccak

from isletguard.core.values import Document, Value
from isletguard.ledger.chain.results import TransactionResult
from isletguard.ledger.chain.signed import SignedTransaction


class Attempt(Value):
    """One signed transaction for a call."""

    raw: str
    """The signed transaction, in hexadecimal."""
    nonce: int
    gas: int
    gas_price_wei: int
    """The most that it pays for each gas."""
    value_wei: int

    @classmethod
    def of(cls, raw: bytes) -> Self:
        """Describe a signed transaction."""
        sent = SignedTransaction.decode(raw)
        price_wei = sent.fees.max_wei
        return cls(
            raw=raw.hex(), nonce=sent.nonce, gas=sent.gas, gas_price_wei=price_wei, value_wei=sent.value_wei
        )

    @property
    def transaction(self) -> SignedTransaction:
        return SignedTransaction.decode(bytes.fromhex(self.raw))

    @property
    def hash(self) -> str:
        return "0x" + keccak(bytes.fromhex(self.raw)).hex()

    @property
    def max_wei(self) -> int:
        return self.gas * self.gas_price_wei + self.value_wei


class Entry(Document):
    """A call, with every transaction that was signed for it."""

    format: str = "isletguard-journal/1"
    operation: str
    ring_size: int | None
    attempts: tuple[Attempt, ...]
    """At most one can succeed: a later one has the same nonce, or follows the failure of all before it."""
    confirmed: tuple[str, TransactionResult] | None = None
    """The hash and result of the attempt that was last confirmed. Journals of 0.2.0 do not have it."""


class Journal:
    """A folder of entries, each under a key that identifies its call."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    def key(name: bytes) -> str:
        """Return the key of the call with this name."""
        return keccak(name).hex()[:40]

    def get(self, key: str) -> Entry | None:
        """Return the entry under a key, if there is one."""
        path = self.folder / f"{key}.json"
        return Entry.read(path) if path.exists() else None

    def put(self, key: str, entry: Entry) -> None:
        """Write an entry durably."""
        entry.write(self.folder / f"{key}.json")

    def entries(self) -> dict[str, Entry]:
        """Return all entries by key, in the order of their last nonces."""
        found = ((path.stem, Entry.read(path)) for path in self.folder.glob("*.json"))
        return dict(sorted(found, key=lambda each: each[1].attempts[-1].nonce))

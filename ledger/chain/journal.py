"""Journals a sender's signed transactions on disk, one file for each operation, so that retries are safe."""

from pathlib import Path

from eth_hash.auto import keccak

from isletguard.core.values import Document, Value


class Attempt(Value):
    """One signed transaction for a call."""

    raw: str
    """The signed transaction, in hexadecimal."""
    nonce: int
    gas: int
    gas_price_wei: int
    value_wei: int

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


class Journal:
    """A folder of entries, each under a name that identifies its call."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: bytes) -> Entry | None:
        """Return the entry under a name, if there is one."""
        path = self._path(name)
        return Entry.read(path) if path.exists() else None

    def put(self, name: bytes, entry: Entry) -> None:
        """Write an entry durably."""
        entry.write(self._path(name))

    def entries(self) -> list[Entry]:
        """Return all entries, in the order of their last nonces."""
        return sorted(map(Entry.read, self.folder.glob("*.json")), key=lambda entry: entry.attempts[-1].nonce)

    def _path(self, name: bytes) -> Path:
        return self.folder / f"{keccak(name).hex()[:40]}.json"

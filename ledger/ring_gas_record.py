"""Stores the measurement of gas by ring size that ships with the contracts, since taking it is slow."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from isletguard.core.values import Document
from isletguard.ledger.chain.artifact import artifact
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.ring_gas import RingGas

PATH = Path(__file__).with_name("ring_gas.json")


class _RingGasFile(Document):
    format: str = "isletguard-ring-gas/1"
    code_sha256: str
    """The hash of the RewardPools bytecode that was measured."""
    rings: tuple[RingGas, ...]


def load() -> list[RingGas]:
    """Return the shipped measurement. One that was taken of other bytecode is refused."""
    record = _RingGasFile.read(PATH)
    if record.code_sha256 != _code_sha256():
        raise LedgerError(f"{PATH.name} is of other contracts. Run benchmarks/measure_ring_gas.py.")
    return list(record.rings)


def save(rings: Iterable[RingGas]) -> None:
    """Replace the shipped measurement."""
    _RingGasFile(code_sha256=_code_sha256(), rings=tuple(rings)).write(PATH, public=True)


def _code_sha256() -> str:
    return hashlib.sha256(artifact("RewardPools").bytecode).hexdigest()

"""The measurement of gas by ring size that ships with the contracts, since taking it is slow."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from isletguard.core.files import read_document, write_document
from isletguard.ledger.chain.artifact import artifact
from isletguard.ledger.chain.gas import OperationGas
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.ring_gas import RingGas

FORMAT = "isletguard-ring-gas/1"
PATH = Path(__file__).with_name("ring_gas.json")
TOLERANCE = 0.005
"""Zero bytes in calldata are cheaper, and their number in a signature is chance."""


def load() -> list[RingGas]:
    with read_document(PATH, FORMAT) as fields:
        if fields["code_sha256"] != _code_sha256():
            raise LedgerError(f"{PATH.name} is of other contracts. Run benchmarks/measure_ring_gas.py.")
        return [
            RingGas(ring["ring_size"], ring["fund_gas"], OperationGas(**ring["claims"]))
            for ring in fields["rings"]
        ]


def save(rings: Iterable[RingGas]) -> None:
    fields = {"code_sha256": _code_sha256(), "rings": list(map(asdict, rings))}
    write_document(PATH, FORMAT, fields, public=True)


def agree(one: RingGas, other: RingGas) -> bool:
    figures = [
        (ring.ring_size, ring.fund_gas, ring.claims.min_gas, ring.claims.mean_gas, ring.claims.max_gas)
        for ring in (one, other)
    ]
    return all(abs(first - second) <= TOLERANCE * first for first, second in zip(*figures, strict=True))


def _code_sha256() -> str:
    return hashlib.sha256(artifact("RewardPools").bytecode).hexdigest()

"""The round registry: which model, made from which updates, each round of a run produced."""

from dataclasses import dataclass
from typing import Literal, get_args

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment, check_run_id
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.ledger.errors import LedgerError

RecordKind = Literal["estimator", "classifier", "detector"]
TIERS: tuple[RecordKind, ...] = get_args(RecordKind)
"""A tier's number on the chain is its index here. "detector" is for the exported files."""

RECORD_GAS_LIMIT = 70_000


@dataclass(frozen=True)
class Record:
    """What the provider commits to for a round: the model's hash and the Merkle root of its updates."""

    run_id: bytes
    tier: str
    """One of TIERS."""
    round: int
    model_sha256: bytes
    root: bytes = EMPTY_ROOT

    def __post_init__(self) -> None:
        check_run_id(self.run_id)
        if self.tier not in TIERS:
            raise LedgerError(f"The tier must be one of {', '.join(TIERS)}, not {self.tier!r}.")
        if not 0 <= self.round < 2**32:
            raise LedgerError(f"A round must be from 0 to 2^32 − 1, not {self.round}.")
        if len(self.model_sha256) != 32 or len(self.root) != 32:
            raise LedgerError("A model's hash and a root must have 32 bytes each.")


@dataclass(frozen=True)
class MinedRecord:
    """A record, with the transaction and the block that hold it."""

    record: Record
    transaction: str
    block: int


class Registry:
    """Writes and checks records in the RoundRegistry contract."""

    def __init__(self, chain: Chain, deployment: Deployment) -> None:
        self.contract = deployment.contract(chain, "RoundRegistry")
        # A record can never change, so each is looked up once.
        self._confirmed: set[Record] = set()

    def record(self, provider: Sender, record: Record) -> Receipt:
        """Write a record. Repeating it returns its receipt, and another for the same round is refused."""
        return self.contract.send(
            provider, "record_round", "record", _arguments(record), gas=RECORD_GAS_LIMIT
        )

    def holds(self, record: Record) -> bool:
        """Return whether the chain has exactly this model and root for the round. It needs no account."""
        if record not in self._confirmed and self.contract.read("holds", *_arguments(record))[0]:
            self._confirmed.add(record)
        return record in self._confirmed

    def records(self, run_id: bytes) -> list[MinedRecord]:
        """Return a run's records in the order of the chain."""
        check_run_id(run_id)
        return [
            MinedRecord(Record(run_id, TIERS[tier], *rest), log.transaction, log.block)
            for log, (tier, *rest) in self.contract.events("RoundRecorded", run_id)
            if tier < len(TIERS)
        ]


def _arguments(record: Record) -> tuple[bytes, int, int, bytes, bytes]:
    return record.run_id, TIERS.index(record.tier), record.round, record.model_sha256, record.root

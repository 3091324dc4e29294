"""The round registry: which model, made from which updates, each round of a run produced."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Literal, get_args

from coincurve import PrivateKey, PublicKey
from eth_account.signers.local import LocalAccount
from pydantic import Field

from isletguard.core.values import Value
from isletguard.ledger.chain.connection import NOBODY, Address, Chain, checksum
from isletguard.ledger.chain.contract import Contract
from isletguard.ledger.chain.deployment import Deployment, check_run_id
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto.curve import ORDER, address_of, hash_words, tag
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.ledger.errors import LedgerError, LedgerInputError

RecordKind = Literal["estimator", "classifier", "detector"]
TIERS: tuple[RecordKind, ...] = get_args(RecordKind)
"""A tier's number on the chain is its index here. "detector" is for the exported files."""

RECORD_GAS_LIMIT = 70_000
COUNTERSIGNED_GAS_LIMIT = 100_000
MAX_ROUND = 2**16 - 2
_HASH_BYTES = 25
_RECENT_BLOCKS = 256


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
        if not 0 <= self.round <= MAX_ROUND:
            raise LedgerError(f"A round must be from 0 to {MAX_ROUND:,}, not {self.round}.")
        if len(self.model_sha256) != 32 or len(self.root) != 32:
            raise LedgerError("A model's hash and a root must have 32 bytes each.")


@dataclass(frozen=True)
class MinedRecord:
    """A record, with the transaction and the block that hold it."""

    record: Record
    transaction: str
    block: int


class Countersignature(Value):
    """The helper's signature of a record, without which the chain takes no record of a private run."""

    helper: Address
    signature: bytes = Field(min_length=65, max_length=65)
    """ECDSA's r and s, and the recovery id, which is 0 or 1."""

    def covers(self, deployment: Deployment, record: Record) -> bool:
        """Return whether the helper signed this record for this deployment, by the contract's rules."""
        if int.from_bytes(self.signature[32:64]) > ORDER // 2 or self.signature[64] > 1:
            return False
        try:
            key = PublicKey.from_signature_and_message(self.signature, _message(deployment, record), None)
        except ValueError:
            return False
        return checksum(address_of(key)) == self.helper


def countersign(helper: LocalAccount, deployment: Deployment, record: Record) -> Countersignature:
    """Sign a record as the helper. It takes neither ether nor a node, and repeating it gives the same."""
    signature = PrivateKey(bytes(helper.key)).sign_recoverable(_message(deployment, record), hasher=None)
    return Countersignature(helper=helper.address, signature=signature)


def check_takes_helper(version: int) -> None:
    """Refuse private training on contracts of a version that cannot demand the helper's signature."""
    if version == 1:
        raise LedgerInputError(
            "These contracts are of an earlier release, and cannot demand the helper's signature that "
            "private training needs. Make new ones with `isletguard deploy`, or drop `deployment=`."
        )


class Registry:
    """Writes and checks records in the RoundRegistry contract."""

    def __init__(self, chain: Chain, deployment: Deployment) -> None:
        self.contract = deployment.contract(chain, "RoundRegistry")
        self._deployment, self._creations_checked = deployment, False
        # Only a reorganisation can change a record, so each is looked up once.
        self._confirmed: set[Record] = set()
        self._helpers: set[tuple[bytes, str]] = set()

    def record(
        self,
        provider: Sender,
        record: Record,
        countersignature: Countersignature | None = None,
        *,
        operation: str = "record_round",
    ) -> Receipt:
        """Write a record. Repeating it returns its receipt, and a tier's rounds must increase.

        If a run's first record is countersigned, all of its records must be, by the same helper.
        """
        if countersignature:
            check_takes_helper(self._deployment.version)
        gas = COUNTERSIGNED_GAS_LIMIT if countersignature else RECORD_GAS_LIMIT
        return self.contract.send(provider, operation, *record_call(record, countersignature), gas=gas)

    def helper_of(self, run_id: bytes) -> str | None:
        """Return the helper who countersigned all of a run's records, or None if it has none."""
        if self._deployment.version == 1:
            return None
        helper = checksum(self.contract.read("helperOf", run_id)[0])
        return None if helper == NOBODY else helper

    def countersignature_of(self, mined: MinedRecord) -> Countersignature | None:
        """Read the countersignature back from a record's transaction, or return None if it has none."""
        if self._deployment.version == 1:
            return None
        if (arguments := self.contract.arguments_of(mined.transaction, "recordCountersigned")) is None:
            return None
        helper, r, s, v = arguments[-1]
        return Countersignature(helper=helper, signature=r + s + bytes([(v - 27) % 256]))

    def holds(self, record: Record, helper: str | None = None) -> bool:
        """Return whether the chain has exactly this model and root for the round. It needs no account.

        With the address of a `helper`, that helper must have countersigned the run. Contracts that other
        init code made are refused, since their storage proves nothing.
        """
        if helper is not None and (record.run_id, helper) not in self._helpers:
            if self.helper_of(record.run_id) != checksum(helper):
                return False
            self._helpers.add((record.run_id, helper))
        if record in self._confirmed:
            return True
        if self._deployment.version == 1:
            proven = [record] if self.contract.read("holds", *_arguments(record))[0] else []
        else:
            proven = self._proven_records(record.run_id)
        if not self._creations_checked:
            self._deployment.check_creations(self.contract.chain)
            self._creations_checked = True
        self._check_order(proven)
        self._confirmed.update(proven)
        return record in self._confirmed

    def records(self, run_id: bytes) -> list[MinedRecord]:
        """Return a run's records in the order of the chain."""
        check_run_id(run_id)
        records = _records_in(self.contract, run_id)
        self._check_order(mined.record for mined in records)
        return records

    def _check_order(self, records: Iterable[Record]) -> None:
        """Refuse rounds that do not increase within a tier. Version 1 took each round once, in any order."""
        if self._deployment.version == 1:
            records = sorted(records, key=lambda record: record.round)
        last: dict[str, int] = {}
        for record in records:
            if record.round <= last.get(record.tier, -1):
                raise LedgerError(
                    f"{self.contract.chain.name} has a record of {record.tier} round {record.round} after "
                    f"one of round {last[record.tier]}, which IsletGuard's contract never accepts."
                )
            last[record.tier] = record.round

    def _proven_records(self, run_id: bytes) -> list[Record]:
        """Return the run's records, once they give the running hash that the contract stores.

        It looks ever further back, since a shared deployment may be far older than the run.
        """
        (stored,) = self.contract.read("runningHash", run_id)
        last_block, blocks = self.contract.chain.block_number(), _RECENT_BLOCKS
        while True:
            first_block = max(last_block - blocks, self.contract.first_block)
            recent = replace(self.contract, first_block=first_block)
            records = [mined.record for mined in _records_in(recent, run_id)]
            # The provider may have recorded more since the hash was read.
            hashes = list(accumulate(records, _next_hash, initial=bytes(_HASH_BYTES)))
            if stored in hashes:
                return records[: hashes.index(stored)]
            if first_block == self.contract.first_block:
                raise LedgerError(
                    f"{self.contract.chain.name} gives records of this run that do not match the contract's "
                    "hash of them: its logs are behind, incomplete or false. Try again, or use another node."
                )
            blocks *= 8


def record_call(record: Record, countersignature: Countersignature | None) -> tuple[str, tuple[Any, ...]]:
    """Return the name and the arguments of the contract's function that writes a record."""
    if countersignature is None:
        return "record", _arguments(record)
    signature = countersignature.signature
    signed = countersignature.helper, signature[:32], signature[32:64], 27 + signature[64]
    return "recordCountersigned", (*_arguments(record), signed)


def _message(deployment: Deployment, record: Record) -> bytes:
    contract, run_id = int(deployment.contracts["RoundRegistry"], 16), record.run_id.ljust(32, b"\0")
    return hash_words(tag("record"), deployment.chain_id, contract, run_id, *_arguments(record)[1:])


def _records_in(contract: Contract, run_id: bytes) -> list[MinedRecord]:
    return [
        MinedRecord(Record(run_id, TIERS[tier], *rest), log.transaction, log.block)
        for log, (tier, *rest) in contract.events("RoundRecorded", run_id)
        if tier < len(TIERS)
    ]


def _next_hash(running_hash: bytes, record: Record) -> bytes:
    return hash_words(running_hash.ljust(32, b"\0"), *_arguments(record)[1:])[:_HASH_BYTES]


def _arguments(record: Record) -> tuple[bytes, int, int, bytes, bytes]:
    return record.run_id, TIERS.index(record.tier), record.round, record.model_sha256, record.root

"""What a provider commits to about pay: its terms before training, and the allocation before funding.

Both are records of the round registry, under an id of their own. Each device's part is a salted leaf, so the
chain shows no name, key, count or number of notes.
"""

import hashlib
import struct
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from isletguard.core.values import Value
from isletguard.ledger.chain.deployment import RUN_ID_BYTES
from isletguard.ledger.crypto import merkle
from isletguard.ledger.crypto.curve import hash_words, tag
from isletguard.ledger.registry import TIERS, Record

COMMIT_PAY = "commit_pay"
PAY_RECORDS = 2
_Word = Annotated[bytes, Field(min_length=32, max_length=32)]


class PayTerms(Value):
    """The public terms of a run's pay."""

    rule: str = Field(pattern=r"^[\w.:<>-]+$", max_length=401)
    seed: NonNegativeInt
    pool_size: PositiveInt
    note_wei: PositiveInt
    fee_wei: NonNegativeInt
    notes: PositiveInt | None
    """None if the number follows from how many devices earn something."""


class PayTotals(Value):
    """The sums from which each device's share follows. Only members learn them."""

    notes: PositiveInt
    weight: PositiveFloat | None
    """None with fewer than three earners, of whom one could work out the other's count."""
    raised: NonNegativeInt
    """How many devices had a share under one note, and were given one at the others' cost."""
    salt: _Word


class LeafProof(Value):
    """Shows that a salted leaf is under a root."""

    salt: _Word
    siblings: tuple[_Word, ...] = Field(max_length=64)


class PayStatement(Value):
    """Tells one device what it is due, with the proofs that the chain commits to that."""

    run_id: bytes = Field(min_length=RUN_ID_BYTES, max_length=RUN_ID_BYTES)
    terms: PayTerms
    totals: PayTotals
    weight: NonNegativeFloat
    notes: int = Field(ge=0, lt=2**32)
    enrolled: LeafProof
    allocated: LeafProof

    def records(self, name: str, meta_address: str) -> tuple[Record, Record]:
        """Return the two records that the chain holds if this statement is true, and is for that device."""
        enrolled = payee_leaf(name, meta_address, self.enrolled.salt)
        allocated = share_leaf(name, meta_address, self.weight, self.notes, self.allocated.salt)
        return (
            terms_record(self.run_id, self.terms, merkle.root_above(enrolled, self.enrolled.siblings)),
            allocation_record(
                self.run_id, self.totals, merkle.root_above(allocated, self.allocated.siblings)
            ),
        )


def pay_id(run_id: bytes) -> bytes:
    """Return the id under which the registry holds a run's commitments to its pay."""
    return hash_words(tag("pay"), run_id.ljust(32, b"\0"))[:RUN_ID_BYTES]


def terms_record(run_id: bytes, terms: PayTerms, payees_root: bytes) -> Record:
    """Return the record that fixes a run's terms and payees."""
    return Record(pay_id(run_id), TIERS[0], 0, _sha256(terms.model_dump_json().encode()), payees_root)


def allocation_record(run_id: bytes, totals: PayTotals, shares_root: bytes) -> Record:
    """Return the record that fixes each device's weight and notes."""
    packed = totals.salt + struct.pack(">QdQ", totals.notes, totals.weight or 0, totals.raised)
    return Record(pay_id(run_id), TIERS[0], 1, _sha256(packed), shares_root)


def payee_leaf(name: str, meta_address: str, salt: bytes) -> bytes:
    """Return the leaf that binds a device's name to the keys at which it is paid."""
    return merkle.commitment(_sha256(f"{name} {meta_address}".encode()), 0, salt)


def share_leaf(name: str, meta_address: str, weight: float, notes: int, salt: bytes) -> bytes:
    """Return the leaf that holds a device's weight and its number of notes."""
    content = f"{name} {meta_address}".encode() + struct.pack(">d", weight)
    return merkle.commitment(_sha256(content), notes, salt)


def _sha256(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()

"""Pools of notes and claims on them, as values: what is funded, and what a claim signs.

A note is a fixed amount of ether under a one-time key. A pool is a set of equal notes, and the ring in which
each of them is claimed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property

from isletguard.ledger.chain.gas import PAPER_GAS_PRICE_WEI
from isletguard.ledger.crypto import curve, ring
from isletguard.ledger.crypto.curve import hash_words, tag
from isletguard.ledger.crypto.ring import Signature, Statement
from isletguard.ledger.crypto.stealth import Announcement, MetaAddress, announce
from isletguard.ledger.errors import LedgerInputError

MIN_POOL_SIZE, MAX_POOL_SIZE = 2, 64
DEFAULT_NOTE_WEI = 5 * 10**16
YEAR_S = 365 * 24 * 3600


def claim_gas_limit(ring_size: int) -> int:
    """Return enough gas for a pool's last and dearest claim, paid to a new account."""
    return 100_000 + 14_000 * ring_size


@dataclass(frozen=True)
class RewardTerms:
    """The size of a pool, and the value, fee and lifetime of its notes."""

    pool_size: int = 16
    note_wei: int = DEFAULT_NOTE_WEI
    relayer_gas_price_wei: int = PAPER_GAS_PRICE_WEI
    """The price up to which the fee covers a claim's gas."""
    lifetime_s: int = YEAR_S
    """How long after funding the provider may take back what is unclaimed."""

    def __post_init__(self) -> None:
        if not MIN_POOL_SIZE <= self.pool_size <= MAX_POOL_SIZE:
            raise LedgerInputError(
                f"A pool holds {MIN_POOL_SIZE} to {MAX_POOL_SIZE} notes, not {self.pool_size}."
            )
        if not 0 <= self.fee_wei < self.note_wei < 2**96:
            raise LedgerInputError(
                f"A note must be worth more than the relayer's fee of {self.fee_wei} wei and less than "
                f"2^96 wei, not {self.note_wei}."
            )
        if not 0 < self.lifetime_s < 2**32:
            raise LedgerInputError(
                f"A pool's lifetime must be from 1 to 2^32 − 1 seconds, not {self.lifetime_s}."
            )

    @property
    def fee_wei(self) -> int:
        return claim_gas_limit(self.pool_size) * self.relayer_gas_price_wei


@dataclass(frozen=True)
class PoolName:
    """What identifies a pool: its chain, contract, run, and index in that run."""

    chain_id: int
    contract: str
    run_id: bytes
    index: int

    @property
    def label(self) -> str:
        """A short name for messages and tables."""
        return f"{self.run_id[:4].hex()}/{self.index}"

    @cached_property
    def id(self) -> bytes:
        """The pool's id in the contract."""
        return hash_words(self.run_id.ljust(32, b"\0"), self.index)

    @cached_property
    def scope(self) -> bytes:
        """The scope of its ring signatures, in which a key has one key image."""
        return hash_words(tag("pool"), self.chain_id, int(self.contract, 16), self.id)


@dataclass(frozen=True)
class Pool:
    """A funded pool: its terms, and the announcement of each note."""

    name: PoolName
    note_wei: int
    fee_wei: int
    deadline: int
    """Unix time."""
    notes: tuple[Announcement, ...]

    @property
    def keys(self) -> tuple[int, ...]:
        return tuple(note.key for note in self.notes)

    @property
    def deadline_day(self) -> date:
        """The deadline's day in UTC."""
        return datetime.fromtimestamp(self.deadline, UTC).date()

    def statement(self, recipient: str, relayer: str) -> Statement:
        """Return what a claim signs."""
        scope, parties = self.name.scope, (int(recipient, 16), int(relayer, 16))
        message = hash_words(tag("claim"), scope, hash_words(*self.keys), *parties, self.fee_wei)
        return Statement(message, scope, self.keys)


@dataclass(frozen=True)
class Claim:
    """A request to pay one note of a pool. It is all that a relayer learns, and all of it becomes public."""

    pool_id: bytes
    recipient: str
    signature: Signature


def draw_notes(name: PoolName, payees: Sequence[MetaAddress]) -> tuple[Announcement, ...]:
    """Draw a note for each payee, in the order of their keys. The ephemeral secrets are forgotten."""
    return tuple(sorted((_draw_note(name.scope, payee) for payee in payees), key=lambda note: note.key))


def fits_pool(scope: bytes, key: int) -> bool:
    """Return whether the contract takes a key: its first base candidate must be a point, as half are."""
    return curve.is_point(key) and curve.is_point(ring.base_candidate(scope, key, 0))


def _draw_note(scope: bytes, payee: MetaAddress) -> Announcement:
    while True:
        note = announce(payee, curve.random_scalar())
        if fits_pool(scope, note.key):
            return note

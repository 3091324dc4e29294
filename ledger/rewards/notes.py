"""Pools of notes and claims on them, as values: what is funded, and what a claim signs.

A note is a fixed amount of ether under a one-time key. A pool is a set of equal notes, and the ring in which
each of them is claimed.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import count

from isletguard.ledger.chain.artifact import CONTRACTS_VERSION
from isletguard.ledger.chain.gas import PAPER_GAS_PRICE_WEI
from isletguard.ledger.crypto import curve, ring, triptych
from isletguard.ledger.crypto.curve import hash_words, tag
from isletguard.ledger.crypto.ring import Signature, Statement
from isletguard.ledger.crypto.stealth import Announcement, MetaAddress, announce
from isletguard.ledger.crypto.triptych import TriptychProof, TriptychStatement
from isletguard.ledger.errors import LedgerInputError
from isletguard.ledger.rewards.allocation import spread
from isletguard.ledger.rewards.costs import claim_gas_limit, fee_gas

MIN_POOL_SIZE, MAX_POOL_SIZE = 2, 256
MAX_V1_POOL_SIZE = 64
DEFAULT_NOTE_WEI = 5 * 10**16
YEAR_S = 365 * 24 * 3600
MIN_RECIPIENT = 0x10000
"""The contract pays no lower address: those are zero and the precompiles."""

_FEE_LIMIT_WEI = 2**72


@dataclass(frozen=True)
class RewardTerms:
    """The size of a pool, and the value, fee and lifetime of its notes."""

    pool_size: int = 16
    note_wei: int = DEFAULT_NOTE_WEI
    relayer_gas_price_wei: int = PAPER_GAS_PRICE_WEI
    """The price up to which the fee covers a claim's share of a batch's gas."""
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
        return self.fee_wei_on(CONTRACTS_VERSION)

    def fee_wei_on(self, version: int) -> int:
        """Return a claim's fee on contracts of this version."""
        return fee_gas(self.pool_size, version) * self.relayer_gas_price_wei


@dataclass(frozen=True)
class PoolName:
    """What identifies a pool: its chain, contract, run, and index in that run."""

    chain_id: int
    contract: str
    run_id: bytes
    index: int
    version: int = CONTRACTS_VERSION
    """That of the contract. Version 1 takes one bLSAG claim a transaction, and 2 Triptych batches."""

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
    """The least that a claim leaves its relayer."""
    deadline: int
    """Unix time."""
    notes: tuple[Announcement, ...]

    @cached_property
    def keys(self) -> tuple[int, ...]:
        return tuple(note.key for note in self.notes)

    @property
    def deadline_day(self) -> date:
        """The deadline's day in UTC."""
        return datetime.fromtimestamp(self.deadline, UTC).date()

    @property
    def max_fee_wei(self) -> int:
        """The highest fee that a wallet signs: nine tenths of a note. Version 1 takes only the pool's."""
        if self.name.version == 1:
            return self.fee_wei
        return max(self.fee_wei, min(self.note_wei * 9 // 10, _FEE_LIMIT_WEI))

    @property
    def lone_fee_wei(self) -> int:
        """The fee at which one claim pays for a transaction of its own, up to `max_fee_wei`."""
        size = len(self.notes)
        return min(self.fee_wei * claim_gas_limit(size) // fee_gas(size), self.max_fee_wei)

    def statement(self, recipient: str, relayer: str, fee_wei: int | None = None) -> TriptychStatement:
        """Return what a claim signs. By default its fee is the pool's."""
        scope, terms = self.name.scope, (self.note_wei, self.fee_wei)
        context = hash_words(tag("triptych-claim"), scope, self._ring_hash, *terms, int(relayer, 16))
        fee_wei = self.fee_wei if fee_wei is None else fee_wei
        return TriptychStatement(context, scope, self.keys, fee_wei << 160 | int(recipient, 16))

    def statement_v1(self, recipient: str, relayer: str) -> Statement:
        """Return what a claim signs for a contract of version 1."""
        scope, parties = self.name.scope, (int(recipient, 16), int(relayer, 16))
        message = hash_words(tag("claim"), scope, self._ring_hash, *parties, self.fee_wei)
        return Statement(message, scope, self.keys)

    def image_x(self, secret: int) -> int:
        """Return the x of the key image that each claim of the note with this secret reveals."""
        image_of = ring.key_image if self.name.version == 1 else triptych.linking_tag
        return image_of(self.name.scope, secret).point()[0]

    def sign(self, secret: int, recipient: str, relayer: str, fee_wei: int | None = None) -> "Claim":
        """Sign a claim of the note with this secret, which only the account `relayer` can send."""
        if self.name.version == 1:
            return Claim(self.name.id, recipient, ring.sign(self.statement_v1(recipient, relayer), secret))
        proof = triptych.sign(self.statement(recipient, relayer, fee_wei), secret)
        return Claim(self.name.id, recipient, proof, None if fee_wei == self.fee_wei else fee_wei)

    def fee_of(self, claim: "Claim") -> int:
        """Return what a claim on this pool leaves its relayer."""
        return self.fee_wei if claim.fee_wei is None else claim.fee_wei

    def accepts(self, claim: "Claim", relayer: str) -> bool:
        """Return whether a claim's signature is valid for this pool and relayer."""
        signature = claim.signature
        if isinstance(signature, TriptychProof):
            statement = self.statement(claim.recipient, relayer, claim.fee_wei)
            return self.name.version > 1 and triptych.verify(statement, signature)
        is_v1 = self.name.version == 1 and claim.fee_wei is None
        return is_v1 and ring.verify(self.statement_v1(claim.recipient, relayer), signature)

    @cached_property
    def _ring_hash(self) -> bytes:
        return hash_words(*self.keys)


@dataclass(frozen=True)
class Claim:
    """A request to pay one note of a pool. It is all that a relayer learns, and all of it becomes public."""

    pool_id: bytes
    recipient: str
    signature: TriptychProof | Signature
    """bLSAG is for contracts of version 1."""
    fee_wei: int | None = None
    """The fee that it signs, if that is not the pool's."""


def window_hash(images_x: Iterable[int]) -> bytes:
    """Return the hash by which a relayer names, on the chain, the claims on a pool that it sends together."""
    return hash_words(tag("window"), *sorted(images_x))


def payees_by_pool(
    notes: Mapping[str, int], payees: Mapping[str, MetaAddress], pool_size: int
) -> list[list[MetaAddress]]:
    """Return each pool's payees, one entry a note, given each device's number of notes."""
    owners = {str(payees[name]): payees[name] for name in notes}
    counts: Counter[str] = Counter()
    for name, number in notes.items():
        counts[str(payees[name])] += number
    return [[owners[owner] for owner in pool] for pool in spread(counts, pool_size)]


def draw_notes(
    name: PoolName, payees: Sequence[MetaAddress], secret: int | None = None
) -> tuple[Announcement, ...]:
    """Draw a note for each payee, in the order of their keys.

    Whoever has the `secret` can draw them again, and so check whose they are. By default it is forgotten.
    """
    secret = secret or curve.random_scalar()
    notes = (_draw_note(name, payee, secret, place) for place, payee in enumerate(payees))
    return tuple(sorted(notes, key=lambda note: note.key))


def fits_pool(name: PoolName, key: int) -> bool:
    """Return whether the contract takes a key. In version 1 its first base candidate must be a point too."""
    if name.version == 1 and ring.base_attempt(name.scope, key):
        return False
    return curve.is_point(key)


def _draw_note(name: PoolName, payee: MetaAddress, secret: int, place: int) -> Announcement:
    ephemerals = (curve.derive_scalar("note", secret, name.scope, place, attempt) for attempt in count())
    return next(note for each in ephemerals if fits_pool(name, (note := announce(payee, each)).key))

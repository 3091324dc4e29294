"""Calls the reward contract: funds and refunds pools, and reads its whole history from the chain."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from typing import Any

from isletguard.ledger.chain.connection import Chain, checksum
from isletguard.ledger.chain.deployment import RUN_ID_BYTES, Deployment, check_run_id
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.results import EventLog
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto import triptych
from isletguard.ledger.crypto.ring import Signature, signature_from_abi
from isletguard.ledger.crypto.stealth import Announcement, MetaAddress
from isletguard.ledger.crypto.triptych import TriptychProof
from isletguard.ledger.errors import LedgerError, LedgerInputError
from isletguard.ledger.incidents.reports import FiledReport, Incidents
from isletguard.ledger.rewards import allocation
from isletguard.ledger.rewards.allocation import Anonymity
from isletguard.ledger.rewards.costs import fund_gas_limit
from isletguard.ledger.rewards.notes import (
    MAX_V1_POOL_SIZE,
    Pool,
    PoolName,
    RewardTerms,
    draw_notes,
    payees_by_pool,
)

_REFUND_GAS_LIMIT = 130_000
_FORWARD_GAS_LIMIT = 300_000


@dataclass(frozen=True)
class Payout:
    """A claim that the contract paid."""

    pool_id: bytes
    image_x: int
    recipient: str
    relayer: str
    fee_wei: int
    window: bytes | None
    """The relayer's `window_hash` of the claims that it sent together. Version 1 has none."""
    transaction: str
    block: int


@dataclass(frozen=True)
class Totals:
    """Where the funded ether has gone."""

    funded_wei: int
    paid_wei: int
    """It includes what is credited to recipients that refused their payment."""
    fees_wei: int
    refunded_wei: int
    unclaimed_wei: int
    """This is read from the contract's storage, while the others are summed from its events."""

    @property
    def balances(self) -> bool:
        """Whether every funded wei is accounted for."""
        return self.funded_wei == self.paid_wei + self.fees_wei + self.refunded_wei + self.unclaimed_wei


@dataclass(frozen=True)
class PoolHistory:
    """All of the contract's events. Wallets search this, since a narrower query would reveal who asks."""

    pools: tuple[Pool, ...]
    payouts: tuple[Payout, ...]
    refunded_wei: Mapping[bytes, int]
    """By pool id."""
    reports: tuple[FiledReport, ...]
    """Incident reports, whose rewards go to keys of their epoch."""

    @cached_property
    def payout_by_image(self) -> Mapping[int, Payout]:
        return {payout.image_x: payout for payout in self.payouts}

    @cached_property
    def pool_by_id(self) -> Mapping[bytes, Pool]:
        return {pool.name.id: pool for pool in self.pools}


@dataclass(frozen=True)
class Funding:
    """The provider's private record of how a run's rewards were funded."""

    notes: Mapping[str, int]
    """By device."""
    anonymity: tuple[Anonymity, ...]
    """By pool."""
    receipts: tuple[Receipt, ...]


def check_fundable(terms: RewardTerms, version: int) -> None:
    """Refuse terms that contracts of this version cannot fund."""
    if version > 1:
        return
    if terms.pool_size > MAX_V1_POOL_SIZE:
        raise LedgerInputError(
            f"The contracts of IsletGuard 0.2.0 take pools of at most {MAX_V1_POOL_SIZE} notes, not "
            f"{terms.pool_size}. Choose a smaller pool, or deploy again."
        )
    if terms.note_wei <= (fee_wei := terms.fee_wei_on(1)):
        raise LedgerInputError(
            f"On the contracts of IsletGuard 0.2.0, a note must be worth more than the relayer's fee of "
            f"{fee_wei} wei, not {terms.note_wei}."
        )


def _payouts(
    log: EventLog, pool_id: bytes, relayer: str, window: bytes, words: Sequence[int]
) -> list[Payout]:
    payouts = []
    for first_word, image_x in zip(words[::2], words[1::2], strict=True):
        fee_wei, recipient = divmod(first_word % 2**triptych.PAYLOAD_BITS, 2**160)
        parties = checksum(recipient.to_bytes(20)), checksum(relayer)
        payouts.append(Payout(pool_id, image_x, *parties, fee_wei, window, log.transaction, log.block))
    return payouts


def _payouts_v1(events: Sequence[tuple[EventLog, Any]], pools: Sequence[Pool]) -> tuple[Payout, ...]:
    fees_wei = {pool.name.id: pool.fee_wei for pool in pools}
    return tuple(
        Payout(
            pool, x, checksum(recipient), checksum(relayer), fees_wei[pool], None, log.transaction, log.block
        )
        for log, (pool, x, recipient, relayer) in events
    )


class RewardPools:
    """The RewardPools contract of one deployment."""

    def __init__(self, chain: Chain, deployment: Deployment) -> None:
        self.chain = chain
        self.contract = deployment.contract(chain, "RewardPools")
        self.version = deployment.version
        # A batch's calldata is read once for all its claims.
        self._claim_arguments = lru_cache(1)(lambda sent: self.contract.arguments_of(sent, "claim"))
        self._incidents = Incidents(chain, deployment)

    def name(self, run_id: bytes, index: int) -> PoolName:
        """Return the name of a run's pool with this index, from which its id follows."""
        check_run_id(run_id)
        return PoolName(self.chain.chain_id, self.contract.address, run_id, index, self.version)

    def reward(
        self,
        provider: Sender,
        run_id: bytes,
        notes: Mapping[str, int],
        payees: Mapping[str, MetaAddress],
        terms: RewardTerms,
        secret: int | None = None,
    ) -> Funding:
        """Fund so many notes for each device, spread evenly over pools. Repeating it pays nothing more.

        The notes must fill whole pools. `secret` is that of `draw_notes`.
        """
        if any(count < 0 for count in notes.values()):
            raise LedgerError("No device can be given a negative number of notes.")
        notes = {name: count for name, count in notes.items() if count}
        if unknown := sorted(notes.keys() - payees.keys()):
            raise LedgerError(f"No stealth meta-address is enrolled for {', '.join(unknown)}.")
        pools = payees_by_pool(notes, payees, terms.pool_size)
        receipts = tuple(
            self.fund(provider, run_id, index, pool, terms, secret) for index, pool in enumerate(pools)
        )
        return Funding(notes, tuple(map(allocation.anonymity, pools)), receipts)

    def fund(
        self,
        provider: Sender,
        run_id: bytes,
        index: int,
        payees: Sequence[MetaAddress],
        terms: RewardTerms,
        secret: int | None = None,
    ) -> Receipt:
        """Fund one pool, with a note for each entry of `payees`. Repeating it returns the first receipt."""
        name = self.name(run_id, index)
        intent = " ".join([name.id.hex(), *map(str, astuple(terms)), *sorted(map(str, payees))])
        return self.fund_notes(provider, name, draw_notes(name, payees, secret), terms, intent.encode())

    def fund_notes(
        self,
        provider: Sender,
        name: PoolName,
        notes: Sequence[Announcement],
        terms: RewardTerms,
        intent: bytes | None = None,
    ) -> Receipt:
        """Fund one pool with notes that the caller drew, given in the order of their keys."""
        if len(notes) != terms.pool_size:
            raise LedgerError(f"A pool of {terms.pool_size} cannot be funded with {len(notes)} notes.")
        check_fundable(terms, self.version)
        keys = [note.key for note in notes]
        fee_wei = terms.fee_wei_on(self.version)
        announcements = b"".join(note.ephemeral + bytes([note.view_tag]) for note in notes)
        return self.contract.send(
            provider,
            "fund_pool",
            "fund",
            (name.run_id, name.index, terms.note_wei, fee_wei, terms.lifetime_s, keys, announcements),
            gas=fund_gas_limit(len(notes), self.version),
            value_wei=len(notes) * terms.note_wei,
            intent=intent,
        )

    def refund(self, provider: Sender, run_id: bytes, index: int) -> Receipt:
        """Take back what is unclaimed in a pool after its deadline, and close it."""
        pool_id = self.name(run_id, index).id
        self.chain.catch_up()
        return self.contract.send(provider, "refund", "refund", (pool_id,), gas=_REFUND_GAS_LIMIT)

    def forward(self, sender: Sender, recipient: str) -> Receipt:
        """Pay a recipient what was credited to it when it refused a payment. Any account may send this."""
        intent = f"{recipient.lower()} {len(self.contract.events('CreditForwarded'))}".encode()
        return self.contract.send(
            sender, "forward", "forward", (recipient,), gas=_FORWARD_GAS_LIMIT, intent=intent
        )

    def pools(self) -> tuple[Pool, ...]:
        """Return every pool that was funded, by any run."""
        pools = []
        for log, (index, note_wei, fee_wei, deadline, keys, packed) in self.contract.events("PoolFunded"):
            parts = [packed[at : at + 34] for at in range(0, len(packed), 34)]
            notes = tuple(
                Announcement(key, part[:33], part[33]) for key, part in zip(keys, parts, strict=True)
            )
            pools.append(
                Pool(self.name(log.topics[1][:RUN_ID_BYTES], index), note_wei, fee_wei, deadline, notes)
            )
        return tuple(pools)

    def history(self) -> PoolHistory:
        """Read all pools, claims, refunds and incident reports from the chain's events."""
        # Pools are read last, so that every claim and refund has its pool on a chain that moves on.
        refunds = {pool_id: amount_wei for _, (pool_id, amount_wei) in self.contract.events("PoolRefunded")}
        claimed = self.contract.events("NoteClaimed" if self.version == 1 else "NotesClaimed")
        pools = self.pools()
        if self.version == 1:
            payouts = _payouts_v1(claimed, pools)
        else:
            payouts = tuple(payout for log, values in claimed for payout in _payouts(log, *values))
        return PoolHistory(pools, payouts, refunds, self._incidents.reports())

    def signature_of(self, payout: Payout) -> TriptychProof | Signature | None:
        """Return a claim's ring signature from its transaction, or None if that does not show it.

        Nodes omit the calls that contracts make, and a payee can make a second claim inside the first.
        """
        arguments = self._claim_arguments(payout.transaction)
        if arguments is None or arguments[0] != payout.pool_id:
            return None
        if self.version == 1:
            signature = signature_from_abi(arguments[3])
            return signature if signature.image_x == payout.image_x else None
        words, length = arguments[2], triptych.proof_words(len(arguments[1]))
        starts = (at for at in range(0, len(words), length) if words[at + 1] == payout.image_x)
        # Of two claims with one tag, the first is the one that was paid.
        start = next(starts, None)
        return None if start is None else TriptychProof.from_words(words[start : start + length])[0]

    def totals(self, run_id: bytes | None = None) -> Totals:
        """Sum the amounts of one run or of the whole contract, whose balance must cover the unclaimed."""
        history = self.history()
        pools = {pool.name.id: pool for pool in history.pools if run_id in (None, pool.name.run_id)}
        payouts = [payout for payout in history.payouts if payout.pool_id in pools]
        return Totals(
            funded_wei=sum(pool.note_wei * len(pool.notes) for pool in pools.values()),
            paid_wei=sum(pools[payout.pool_id].note_wei - payout.fee_wei for payout in payouts),
            fees_wei=sum(payout.fee_wei for payout in payouts),
            refunded_wei=sum(history.refunded_wei.get(pool_id, 0) for pool_id in pools),
            unclaimed_wei=sum(map(self.unclaimed_wei, pools)),
        )

    def unclaimed_wei(self, pool_id: bytes) -> int:
        """Return what a pool still holds."""
        return self.contract.read("unclaimedWei", pool_id)[0]

    def credited_wei(self) -> int:
        """Return what the contract owes to recipients that refused their payments."""
        if self.version == 1:
            return 0
        recipients = {recipient for _, (recipient, _) in self.contract.events("PaymentCredited")}
        return sum(self.contract.read("creditWei", recipient)[0] for recipient in recipients)

    def balance_wei(self) -> int:
        """Return what the whole contract holds."""
        return self.chain.balance_wei(self.contract.address)

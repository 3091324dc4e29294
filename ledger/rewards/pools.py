"""Calls the reward contract: funds and refunds pools, and reads its whole history from the chain."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

from isletguard.ledger.chain.connection import Chain, checksum
from isletguard.ledger.chain.deployment import RUN_ID_BYTES, Deployment, check_run_id
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto.ring import Signature, signature_from_abi
from isletguard.ledger.crypto.stealth import Announcement, MetaAddress
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.incidents.reports import FiledReport, Incidents
from isletguard.ledger.rewards import allocation
from isletguard.ledger.rewards.allocation import Anonymity
from isletguard.ledger.rewards.notes import Pool, PoolName, RewardTerms, draw_notes

_REFUND_GAS_LIMIT = 130_000


def fund_gas_limit(pool_size: int) -> int:
    """Return the gas limit for funding one pool."""
    return 120_000 + 17_000 * pool_size


@dataclass(frozen=True)
class Payout:
    """A claim that the contract paid."""

    pool_id: bytes
    image_x: int
    recipient: str
    relayer: str
    transaction: str
    block: int


@dataclass(frozen=True)
class Totals:
    """Where the funded ether has gone."""

    funded_wei: int
    paid_wei: int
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


class RewardPools:
    """The RewardPools contract of one deployment."""

    def __init__(self, chain: Chain, deployment: Deployment) -> None:
        self.chain = chain
        self.contract = deployment.contract(chain, "RewardPools")
        self._incidents = Incidents(chain, deployment)

    def name(self, run_id: bytes, index: int) -> PoolName:
        """Return the name of a run's pool with this index, from which its id follows."""
        check_run_id(run_id)
        return PoolName(self.chain.chain_id, self.contract.address, run_id, index)

    def reward(
        self,
        provider: Sender,
        run_id: bytes,
        notes: Mapping[str, int],
        payees: Mapping[str, MetaAddress],
        terms: RewardTerms,
    ) -> Funding:
        """Fund so many notes for each device, spread evenly over pools. Repeating it pays nothing more.

        The notes must fill whole pools.
        """
        if any(count < 0 for count in notes.values()):
            raise LedgerError("No device can be given a negative number of notes.")
        notes = {name: count for name, count in notes.items() if count}
        if unknown := sorted(notes.keys() - payees.keys()):
            raise LedgerError(f"No stealth meta-address is enrolled for {', '.join(unknown)}.")
        owners = {str(payees[name]): payees[name] for name in notes}
        counts: Counter[str] = Counter()
        for name, count in notes.items():
            counts[str(payees[name])] += count
        pools = allocation.spread(counts, terms.pool_size)
        receipts = tuple(
            self.fund(provider, run_id, index, [owners[owner] for owner in pool], terms)
            for index, pool in enumerate(pools)
        )
        return Funding(notes, tuple(map(allocation.anonymity, pools)), receipts)

    def fund(
        self, provider: Sender, run_id: bytes, index: int, payees: Sequence[MetaAddress], terms: RewardTerms
    ) -> Receipt:
        """Fund one pool, with a note for each entry of `payees`. Repeating it returns the first receipt."""
        name = self.name(run_id, index)
        intent = " ".join([name.id.hex(), *map(str, astuple(terms)), *sorted(map(str, payees))])
        return self.fund_notes(provider, name, draw_notes(name, payees), terms, intent.encode())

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
        keys = [note.key for note in notes]
        announcements = b"".join(note.ephemeral + bytes([note.view_tag]) for note in notes)
        return self.contract.send(
            provider,
            "fund_pool",
            "fund",
            (name.run_id, name.index, terms.note_wei, terms.fee_wei, terms.lifetime_s, keys, announcements),
            gas=fund_gas_limit(len(notes)),
            value_wei=len(notes) * terms.note_wei,
            intent=intent,
        )

    def refund(self, provider: Sender, run_id: bytes, index: int) -> Receipt:
        """Take back what is unclaimed in a pool after its deadline, and close it."""
        pool_id = self.name(run_id, index).id
        self.chain.catch_up()
        return self.contract.send(provider, "refund", "refund", (pool_id,), gas=_REFUND_GAS_LIMIT)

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
        payouts = tuple(
            Payout(pool_id, image_x, checksum(recipient), checksum(relayer), log.transaction, log.block)
            for log, (pool_id, image_x, recipient, relayer) in self.contract.events("NoteClaimed")
        )
        return PoolHistory(self.pools(), payouts, refunds, self._incidents.reports())

    def signature_of(self, payout: Payout) -> Signature | None:
        """Return a claim's ring signature from its transaction, or None if that does not show it.

        Nodes omit the calls that contracts make.
        """
        arguments = self.contract.arguments_of(payout.transaction, "claim")
        if arguments is None:
            return None
        # A recipient can make a second claim inside the first, whose calldata is then all that there is.
        signature = signature_from_abi(arguments[3])
        return signature if (arguments[0], signature.image_x) == (payout.pool_id, payout.image_x) else None

    def totals(self, run_id: bytes | None = None) -> Totals:
        """Sum the amounts of one run or of the whole contract, whose balance must cover the unclaimed."""
        history = self.history()
        pools = {pool.name.id: pool for pool in history.pools if run_id in (None, pool.name.run_id)}
        paying = [pools[payout.pool_id] for payout in history.payouts if payout.pool_id in pools]
        return Totals(
            funded_wei=sum(pool.note_wei * len(pool.notes) for pool in pools.values()),
            paid_wei=sum(pool.note_wei - pool.fee_wei for pool in paying),
            fees_wei=sum(pool.fee_wei for pool in paying),
            refunded_wei=sum(history.refunded_wei.get(pool_id, 0) for pool_id in pools),
            unclaimed_wei=sum(map(self.unclaimed_wei, pools)),
        )

    def unclaimed_wei(self, pool_id: bytes) -> int:
        """Return what a pool still holds."""
        return self.contract.read("unclaimedWei", pool_id)[0]

    def balance_wei(self) -> int:
        """Return what the whole contract holds."""
        return self.chain.balance_wei(self.contract.address)

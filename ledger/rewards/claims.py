"""Chooses the notes that go into a claim window, and refuses claims that would identify their owner."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from isletguard.core.errors import InputError
from isletguard.ledger.chain.connection import ether
from isletguard.ledger.rewards.allocation import anonymity
from isletguard.ledger.rewards.notes import Claim, Pool
from isletguard.ledger.rewards.pools import PoolHistory
from isletguard.ledger.rewards.wallet import Note, Wallet


@dataclass(frozen=True)
class ClaimPlan:
    """The notes to claim, with remarks for the user on their anonymity."""

    notes: tuple[Note, ...]
    remarks: tuple[str, ...]
    anonymous: bool = True
    whole_pools: tuple[bytes, ...] = ()
    """The ids of pools with all their notes in this window."""
    fees_wei: Mapping[bytes, int] = field(default_factory=dict)
    """By pool id, the fee to sign where the claims are too few for the pool's own to cover their gas."""

    def sign(self, relayer: str) -> list[Claim]:
        """Sign a claim for each note, which only the account `relayer` can send."""
        return [note.claim(relayer, self.fees_wei.get(note.pool.name.id)) for note in self.notes]


def plan_claims(wallets: Mapping[str, Wallet], history: PoolHistory, *, without_anonymity: bool) -> ClaimPlan:
    """Choose the rewards for training that several wallets claim together.

    A pool where only one wallet would claim is left alone, unless `without_anonymity`.
    """
    owned: dict[Pool, list[tuple[str, Note]]] = defaultdict(list)
    for_reports = 0
    for name, wallet in wallets.items():
        for note in _unclaimed(wallet, history):
            if note.for_report:
                for_reports += 1
            else:
                owned[note.pool].append((name, note))
    anonymities = {pool: anonymity([name for name, _ in notes]) for pool, notes in owned.items()}
    taken = [pool for pool, owners in anonymities.items() if owners.is_anonymous or without_anonymity]
    if owned and not taken:
        raise InputError(
            "one wallet alone would claim from each pool, with no anonymity; "
            "claim together with other wallets, or pass `without_anonymity=True`"
        )
    remarks = []
    for pool, owners in anonymities.items():
        if owners.is_anonymous:
            remark = f"{owners.devices} wallets; a best guess is right {owners.largest_share:.0%} of the time"
        else:
            remark = "one wallet, no anonymity" + ("" if pool in taken else "; left unclaimed")
        remarks.append(f"Pool {pool.name.label}: {remark}.")
    return ClaimPlan(
        notes=tuple(note for pool in taken for _, note in owned[pool]),
        remarks=(*remarks, *_left_for_reports(for_reports)),
        anonymous=all(anonymities[pool].is_anonymous for pool in taken),
        whole_pools=tuple(pool.name.id for pool in taken if anonymities[pool].notes == len(pool.notes)),
    )


def plan_report_claims(wallets: Mapping[str, Wallet], history: PoolHistory) -> ClaimPlan:
    """Choose one reward for an incident report from each wallet.

    Alone, such a claim names its report and not the member. Beside the same wallet's other claims it would
    tie the report to a device, or to another report.
    """
    rewards = [[note for note in _unclaimed(each, history) if note.for_report] for each in wallets.values()]
    notes = tuple(own[0] for own in rewards if own)
    left = sum(map(len, rewards)) - len(notes)
    return ClaimPlan(notes, (f"Rewards for reports, left for another time: {left}.",) if left else ())


def plan_handover(wallets: Mapping[str, Wallet], history: PoolHistory, *, reports: bool) -> ClaimPlan:
    """Choose the notes to sign for a relayer.

    Their anonymity depends on what else it sends, which is unknown here. Once half of a pool is paid, its
    window is taken to be over, and the claims sign a fee that pays for a batch of their own.
    """
    if reports:
        plan = plan_report_claims(wallets, history)
        return _with_fees(plan, {note.pool: 1 for note in plan.notes})
    notes = [note for wallet in wallets.values() for note in _unclaimed(wallet, history)]
    for_training = tuple(note for note in notes if not note.for_report)
    plan = ClaimPlan(for_training, _left_for_reports(len(notes) - len(for_training)))
    paid = Counter(payout.pool_id for payout in history.payouts)
    late = {}
    for pool, own in _count_by_pool(for_training).items():
        left = len(pool.notes) - paid[pool.name.id]
        if left <= paid[pool.name.id]:
            # Where other late owners may join, a fee by its own number of notes would tell each owner apart.
            late[pool] = own if own == left else 1
    return _with_fees(plan, late)


def plan_own_claims(
    wallets: Mapping[str, Wallet],
    history: PoolHistory,
    *,
    on_node: bool,
    own_key: bool,
    reports: bool = False,
    without_anonymity: bool = False,
) -> ClaimPlan:
    """Choose the notes to claim for wallets whose owner sends the claims too, with no third-party relayer.

    `on_node` is false on the embedded chain, and `own_key` is true if the user's own key pays. A sending
    account that identifies the owner is refused, unless `without_anonymity`. With `reports`, rewards for
    incident reports are claimed in place of those for training.
    """
    # On a node, even the folder's own account would tie a report's reward to all else that it has sent.
    names_owner = own_key or (reports and on_node)
    if names_owner and not without_anonymity:
        raise InputError(
            "claims sent from your own account name you; "
            "write them for a relayer with `wallet sign`, or pass `without_anonymity=True`"
        )
    if reports:
        plan = plan_report_claims(wallets, history)
    else:
        plan = plan_claims(wallets, history, without_anonymity=without_anonymity)
    if names_owner:
        remark = "Sent from your own account, which names you: no anonymity."
        plan = replace(plan, remarks=(remark,), anonymous=False, whole_pools=())
    # A higher fee would only move the owner's ether from a fresh address to the account that names them.
    return plan if own_key else _with_fees(plan, _count_by_pool(plan.notes))


def _count_by_pool(notes: Iterable[Note]) -> Counter[Pool]:
    return Counter(note.pool for note in notes)


def _with_fees(plan: ClaimPlan, batch_sizes: Mapping[Pool, int]) -> ClaimPlan:
    """Raise the fee on each pool whose batch is too small for the pool's own, and say so."""
    fees_wei = {pool: pool.fee_for_batch(size) for pool, size in batch_sizes.items()}
    raised = {pool: fee_wei for pool, fee_wei in fees_wei.items() if fee_wei > pool.fee_wei}
    remarks = (
        f"Pool {pool.name.label}: few claims share the gas, so each pays a fee of {ether(fee_wei)} in place "
        f"of {ether(pool.fee_wei)}."
        for pool, fee_wei in raised.items()
    )
    by_id = {pool.name.id: fee_wei for pool, fee_wei in raised.items()}
    return replace(plan, remarks=(*plan.remarks, *remarks), fees_wei=by_id)


def _left_for_reports(count: int) -> tuple[str, ...]:
    remark = f"Rewards for reports, left unclaimed: {count}. Use `reports=True`, at another time."
    return (remark,) if count else ()


def _unclaimed(wallet: Wallet, history: PoolHistory) -> list[Note]:
    return [note for note in wallet.scan(history) if note.state == "unclaimed"]

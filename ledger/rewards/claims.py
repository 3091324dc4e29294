"""Chooses the notes that go into a claim window, and refuses claims that would identify their owner."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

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
    fee_wei: int | None = None
    """The fee that the owner chose, in place of each pool's."""

    def sign(self, relayer: str) -> list[Claim]:
        """Sign a claim for each note, which only the account `relayer` can send."""
        return [note.claim(relayer, self.fee_wei) for note in self.notes]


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


def plan_handover(
    wallets: Mapping[str, Wallet], history: PoolHistory, *, reports: bool, fee_wei: int | None = None
) -> ClaimPlan:
    """Choose the notes to sign for a relayer, each at its pool's fee unless the owner names `fee_wei`.

    Their anonymity depends on what else it sends, which is unknown here. Nothing on the chain raises the
    fee, since a relayer can arrange what the chain shows and would keep the difference.
    """
    if reports:
        plan = plan_report_claims(wallets, history)
    else:
        notes = [note for wallet in wallets.values() for note in _unclaimed(wallet, history)]
        for_training = tuple(note for note in notes if not note.for_report)
        plan = ClaimPlan(for_training, _left_for_reports(len(notes) - len(for_training)))
    pools = dict.fromkeys(note.pool for note in plan.notes)
    if fee_wei is None:
        paid = Counter(payout.pool_id for payout in history.payouts)
        late = (pool for pool in pools if reports or 2 * paid[pool.name.id] >= len(pool.notes))
        remarks = [_late_remark(pool) for pool in late if pool.lone_fee_wei > pool.fee_wei]
    else:
        for pool in pools:
            _check_fee(pool, fee_wei)
        remarks = [
            f"Pool {pool.name.label}: each claim pays {ether(fee_wei)} in place of {ether(pool.fee_wei)}. "
            "The fee is public, and sets your claims apart from the others."
            for pool in pools
            if fee_wei > pool.fee_wei
        ]
    return replace(plan, remarks=(*plan.remarks, *remarks), fee_wei=fee_wei)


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
    return plan


def _late_remark(pool: Pool) -> str:
    return (
        f"Pool {pool.name.label}: few claims may share the gas, so a relayer may decline the fee of "
        f"{ether(pool.fee_wei)}. If it does, sign again with `fee=`; a claim sent alone needs at most "
        f"{ether(pool.lone_fee_wei)}."
    )


def _check_fee(pool: Pool, fee_wei: int) -> None:
    if pool.fee_wei <= fee_wei <= pool.max_fee_wei:
        return
    if pool.fee_wei == pool.max_fee_wei:
        raise InputError(
            f"pool {pool.name.label} takes only its own fee of {ether(pool.fee_wei)}; drop `fee=`"
        )
    raise InputError(
        f"`fee=` must be from {ether(pool.fee_wei)} to {ether(pool.max_fee_wei)} for pool "
        f"{pool.name.label}, not {ether(fee_wei)}"
    )


def _left_for_reports(count: int) -> tuple[str, ...]:
    remark = f"Rewards for reports, left unclaimed: {count}. Use `reports=True`, at another time."
    return (remark,) if count else ()


def _unclaimed(wallet: Wallet, history: PoolHistory) -> list[Note]:
    return [note for note in wallet.scan(history) if note.state == "unclaimed"]

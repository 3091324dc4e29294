"""Which notes go into a claim window after a run, and what cover they have there."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from isletguard.core.errors import InputError
from isletguard.ledger.rewards.allocation import anonymity
from isletguard.ledger.rewards.notes import Pool
from isletguard.ledger.rewards.pools import PoolHistory
from isletguard.ledger.rewards.wallet import Note, Wallet


@dataclass(frozen=True)
class ClaimPlan:
    notes: tuple[Note, ...]
    remarks: tuple[str, ...]
    anonymous: bool = True
    whole_pools: tuple[bytes, ...] = ()
    """The ids of pools with all their notes in this window."""


def plan_claims(wallets: Mapping[str, Wallet], history: PoolHistory, *, without_anonymity: bool) -> ClaimPlan:
    """The rewards for training. A pool where only one wallet would claim is left alone, unless allowed."""
    owned: dict[Pool, list[tuple[str, Note]]] = defaultdict(list)
    for_reports = 0
    for name, wallet in wallets.items():
        for note in _unclaimed(wallet, history):
            if note.for_report:
                for_reports += 1
            else:
                owned[note.pool].append((name, note))
    covers = {pool: anonymity([name for name, _ in notes]) for pool, notes in owned.items()}
    taken = [pool for pool, cover in covers.items() if cover.is_anonymous or without_anonymity]
    if owned and not taken:
        raise InputError(
            "one wallet alone would claim from each pool, with no anonymity; "
            "claim together with other wallets, or pass --without-anonymity"
        )
    remarks = []
    for pool, cover in covers.items():
        if cover.is_anonymous:
            remark = f"{cover.devices} wallets; a best guess is right {cover.largest_share:.0%} of the time"
        else:
            remark = "one wallet, no anonymity" + ("" if pool in taken else "; left unclaimed")
        remarks.append(f"Pool {pool.name.label}: {remark}.")
    return ClaimPlan(
        notes=tuple(note for pool in taken for _, note in owned[pool]),
        remarks=(*remarks, *_left_for_reports(for_reports)),
        anonymous=all(covers[pool].is_anonymous for pool in taken),
        whole_pools=tuple(pool.name.id for pool in taken if covers[pool].notes == len(pool.notes)),
    )


def plan_report_claims(wallets: Mapping[str, Wallet], history: PoolHistory) -> ClaimPlan:
    """One reward for a report from each wallet.

    Alone, such a claim names its report and not the member. Beside the same wallet's other claims it would
    tie the report to a device, or to another report.
    """
    rewards = [[note for note in _unclaimed(each, history) if note.for_report] for each in wallets.values()]
    notes = tuple(own[0] for own in rewards if own)
    left = sum(map(len, rewards)) - len(notes)
    return ClaimPlan(notes, (f"Rewards for reports, left for another time: {left}.",) if left else ())


def plan_handover(wallets: Mapping[str, Wallet], history: PoolHistory, *, reports: bool) -> ClaimPlan:
    """The notes to sign for a relayer. Their cover depends on what else it sends, which is unknown here."""
    if reports:
        return plan_report_claims(wallets, history)
    notes = [note for wallet in wallets.values() for note in _unclaimed(wallet, history)]
    for_training = tuple(note for note in notes if not note.for_report)
    return ClaimPlan(for_training, _left_for_reports(len(notes) - len(for_training)))


def from_own_account(plan: ClaimPlan) -> ClaimPlan:
    """The same notes, with nothing said of a cover that the sender's address takes away."""
    remark = "Sent from your own account, which names you: no anonymity."
    return replace(plan, remarks=(remark,), anonymous=False, whole_pools=())


def _left_for_reports(count: int) -> tuple[str, ...]:
    remark = f"Rewards for reports, left unclaimed: {count}. Use --reports, at another time."
    return (remark,) if count else ()


def _unclaimed(wallet: Wallet, history: PoolHistory) -> list[Note]:
    return [note for note in wallet.scan(history) if note.state == "unclaimed"]

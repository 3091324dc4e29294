"""Chooses the notes that go into a claim window, and refuses claims that would identify their owner."""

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
    """The notes to claim, with remarks for the user on their anonymity."""

    notes: tuple[Note, ...]
    remarks: tuple[str, ...]
    anonymous: bool = True
    whole_pools: tuple[bytes, ...] = ()
    """The ids of pools with all their notes in this window."""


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

    Their anonymity depends on what else it sends, which is unknown here.
    """
    if reports:
        return plan_report_claims(wallets, history)
    notes = [note for wallet in wallets.values() for note in _unclaimed(wallet, history)]
    for_training = tuple(note for note in notes if not note.for_report)
    return ClaimPlan(for_training, _left_for_reports(len(notes) - len(for_training)))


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
    if not names_owner:
        return plan
    remark = "Sent from your own account, which names you: no anonymity."
    return replace(plan, remarks=(remark,), anonymous=False, whole_pools=())


def _left_for_reports(count: int) -> tuple[str, ...]:
    remark = f"Rewards for reports, left unclaimed: {count}. Use `reports=True`, at another time."
    return (remark,) if count else ()


def _unclaimed(wallet: Wallet, history: PoolHistory) -> list[Note]:
    return [note for note in wallet.scan(history) if note.state == "unclaimed"]

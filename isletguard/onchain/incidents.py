"""Incident reports on an open folder: a member signs and files, and the provider admits, reads and pays."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.core.locks import locked
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.incidents.encryption import Incident, ReportKey
from isletguard.ledger.incidents.inbox import Received, ReportPayments, read_reports
from isletguard.ledger.incidents.reports import SignedReport
from isletguard.ledger.incidents.signed_rings import keep_to_one_ring
from isletguard.ledger.incidents.signing import write_report
from isletguard.ledger.ipfs.kubo import Kubo
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.rewards.notes import RewardTerms
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.onchain.session import Session


@dataclass(frozen=True)
class ReportRewards:
    """How many of all filed reports are paid, wait for a full pool, or cannot be read."""

    answered: int
    waiting: int
    unreadable: int
    receipts: tuple[Receipt, ...]
    """One for each pool that was just funded."""


def add_members(session: Session, keys: Iterable[int]) -> None:
    """Add the keys that are not members yet, after publishing the provider's key for reports if need be."""
    provider, incidents = session.provider(), session.incidents
    if not incidents.has_key():
        incidents.publish_key(provider, ReportKey.load_or_create(session.key_folder.report_key))
    # By value, so that the public order of joining does not say which device has which key.
    for key in sorted(set(keys).difference(incidents.members.member_list().current)):
        incidents.members.add(provider, key)


def exclude_members(session: Session, keys: Iterable[int]) -> None:
    """Exclude members permanently. If any key was never a member, nobody is excluded."""
    provider, members, chosen = session.provider(), session.incidents.members, set(keys)
    member_list = members.member_list()
    if strangers := chosen.difference(member_list.added):
        raise InputError(f"{min(strangers):#066x} is not a member; `members list` shows who is")
    for key in sorted(chosen - member_list.excluded):
        members.exclude(provider, key)


def sign_report(
    session: Session, wallet_file: Path, incident: Incident, others: Iterable[int] | None = None
) -> SignedReport:
    """Encrypt and ring-sign a report, as `write_report` does, for the member whose wallet this is.

    It refuses a second report on one day (UTC), and a second ring, which would expose the signer.
    """
    history, wallet = session.pools.history(), Wallet.load(wallet_file)
    report = write_report(session.incidents, wallet, incident, others)
    if any(filed.epoch.number == report.epoch for filed in wallet.reports(history)):
        raise InputError("this member has filed a report today (UTC); the next can follow tomorrow")
    keep_to_one_ring(wallet_file, session.incidents.epoch(report.epoch), report.keys)
    return report


def check_own_filing(*, on_node: bool, without_anonymity: bool) -> None:
    """Refuse to let members send their own report to a node, unless `without_anonymity`.

    Only an embedded chain has one relayer for all. A node sees this folder's account, or the user's key.
    """
    if on_node and not without_anonymity:
        raise InputError(
            "a report sent from your own account names you; "
            "write it for a relayer with `out=FILE`, or pass `without_anonymity=True`"
        )


def own_filing_is_anonymous(session: Session) -> bool:
    """Return whether a report that its member files is sent from an account that all members share."""
    return session.chain.is_embedded


def file_own_report(
    session: Session, report: SignedReport, kubo: Kubo | None = None, *, without_anonymity: bool = False
) -> Receipt:
    """File a member's report with no third-party relayer, if `check_own_filing` allows it."""
    check_own_filing(on_node=not own_filing_is_anonymous(session), without_anonymity=without_anonymity)
    return session.file_report(session.relayer(), report, kubo)


def receive_reports(session: Session, ipfs: str | None = None) -> list[Received]:
    """Decrypt every filed report. Those not in the folder are fetched from the IPFS node at `ipfs`."""
    if not session.incidents.has_key():
        return []
    if not session.key_folder.report_key.exists():
        raise InputError(
            f"{session.key_folder.root} does not hold the provider's key for reports; see `deployment=`"
        )
    kubo, store = None if ipfs is None else Kubo(ipfs), ContentStore(session.key_folder.sealed_reports)

    def fetch(cid: str) -> bytes:
        return kubo.get(cid) if kubo and not store.path(cid).exists() else store.get(cid)

    return read_reports(session.incidents, ReportKey.load(session.key_folder.report_key), fetch)


def reward_reports(
    session: Session, terms: RewardTerms, ipfs: str | None = None, *, fill: bool = False
) -> ReportRewards:
    """Pay each readable report once, with a note in a full pool.

    With `fill`, the provider's own notes fill the last pool. They add no anonymity.
    """
    provider, received = session.provider(), receive_reports(session, ipfs)
    private = session.key_folder.provider
    # Runs that share the deployment share this file.
    with locked(private / ".answers.lock"):
        payments = ReportPayments(private / "answers.json")
        filler = Wallet.load_or_create(private / "wallet.json").meta_address if fill else None
        receipts = payments.pay(session.pools, provider, received, terms, filler)
        waiting = len(payments.waiting(received))
    unreadable = sum(each.content is None for each in received)
    return ReportRewards(len(received) - unreadable - waiting, waiting, unreadable, tuple(receipts))

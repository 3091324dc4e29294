"""A member's side of an incident report: choose the ring, encrypt and sign."""

import hashlib
from collections.abc import Iterable

from isletguard.ledger.crypto import ring
from isletguard.ledger.errors import LedgerInputError, RefusedError
from isletguard.ledger.incidents.encryption import Incident, ReportContent, seal
from isletguard.ledger.incidents.reports import Incidents, SignedReport
from isletguard.ledger.rewards.wallet import Wallet


def write_report(
    incidents: Incidents, wallet: Wallet, incident: Incident, others: Iterable[int] | None = None
) -> SignedReport:
    """Encrypt and sign a report, to hand to a relayer.

    The ring is the member's fixed group, or the member and `others`. Choosing others is less safe: the rings
    of reports that are known to share an author can be intersected.
    """
    member_list = incidents.members.member_list()
    member = wallet.member_key
    keys = member_list.group_of(member) if others is None else tuple(sorted({member, *others}))
    try:
        member_list.check_ring(keys)
    except RefusedError as refusal:
        raise LedgerInputError(str(refusal)) from refusal
    epoch = incidents.epoch()
    content = ReportContent(incident, wallet.report_keys(epoch).meta_address)
    sealed = seal(content, incidents.encryption_key(), epoch.scope)
    statement = epoch.statement(keys, hashlib.sha256(sealed).digest())
    return SignedReport(sealed, epoch.number, keys, ring.sign(statement, wallet.member_secret))

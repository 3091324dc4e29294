"""Fixes at enrolment who takes part: each device's name, stealth keys and largest sample count."""

import statistics
from collections import Counter
from collections.abc import Collection

from isletguard.core.errors import FederationError
from isletguard.core.values import Value
from isletguard.fl.messages import Enrolment
from isletguard.fl.network import Tier
from isletguard.ledger.crypto.stealth import MetaAddress
from isletguard.ledger.errors import LedgerError

MEDIAN_MULTIPLE = 3


class Roster(Value):
    """A run's members, with their sample counts capped.

    They are in the order of their names, which unlike node ids are the same in every run.
    """

    members: tuple[Enrolment, ...]

    def payees(self) -> dict[str, MetaAddress]:
        """Return each member's stealth meta-address, by name."""
        return {member.name: _payee(member) for member in self.members}


def admit(enrolments: Collection[Enrolment]) -> Roster:
    """Make the roster, with each sample count capped at MEDIAN_MULTIPLE times the median.

    Two devices of one name, or one with unusable stealth keys, stop the run.
    """
    names = Counter(enrolment.name.lower() for enrolment in enrolments)
    if repeated := sorted(name for name, count in names.items() if count > 1):
        raise FederationError(f"more than one node enrolled as {', '.join(repeated)}")
    caps = {
        tier: int(MEDIAN_MULTIPLE * statistics.median(each.samples[tier] for each in enrolments))
        for tier in Tier
    }
    members = [
        Enrolment(
            name=each.name,
            meta_address=str(_payee(each)),
            samples={tier: min(each.samples[tier], caps[tier]) for tier in Tier},
        )
        for each in enrolments
    ]
    return Roster(members=tuple(sorted(members, key=lambda member: member.name)))


def _payee(enrolment: Enrolment) -> MetaAddress:
    try:
        return MetaAddress.parse(enrolment.meta_address)
    except LedgerError as error:
        raise FederationError(f"{enrolment.name} enrolled with unusable stealth keys: {error}") from error

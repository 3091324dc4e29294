"""Who takes part: each node's name, stealth keys and largest sample count, fixed at enrolment."""

import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from fl.messages import Enrolment
from fl.network import Tier
from ledger.errors import LedgerError
from ledger.stealth import MetaAddress
from server.errors import FederationError

MEDIAN_MULTIPLE = 3


@dataclass(frozen=True)
class Member:
    node_id: int
    name: str
    payee: MetaAddress
    most_samples: Mapping[Tier, int]


def admit(enrolments: Mapping[int, Enrolment]) -> tuple[Member, ...]:
    """The members in the order of their names, which unlike node ids are the same in every run."""
    names = Counter(enrolment.name for enrolment in enrolments.values())
    if repeated := sorted(name for name, count in names.items() if count > 1):
        raise FederationError(f"more than one node enrolled as {', '.join(repeated)}")
    caps = {
        tier: int(MEDIAN_MULTIPLE * statistics.median(each.samples[tier] for each in enrolments.values()))
        for tier in Tier
    }
    members = [
        Member(node_id, each.name, _payee(each), {tier: min(each.samples[tier], caps[tier]) for tier in Tier})
        for node_id, each in enrolments.items()
    ]
    return tuple(sorted(members, key=lambda member: member.name))


def _payee(enrolment: Enrolment) -> MetaAddress:
    try:
        return MetaAddress.parse(enrolment.meta_address)
    except LedgerError as error:
        raise FederationError(f"{enrolment.name} enrolled with unusable stealth keys: {error}") from error

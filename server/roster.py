"""Fixes at enrolment who takes part: each device's name, stealth keys, and weight or largest count."""

import re
import statistics
from collections import Counter
from collections.abc import Collection, Mapping

from pydantic import Field

from isletguard.core.errors import FederationError, InputError
from isletguard.core.values import Value
from isletguard.fl.messages import Enrolment
from isletguard.fl.network import Tier
from isletguard.ledger.crypto.stealth import MetaAddress
from isletguard.ledger.errors import LedgerError

MEDIAN_MULTIPLE = 3
MAX_WEIGHT = 100


class Roster(Value):
    """A run's members, with their sample counts capped.

    They are in the order of their names, which unlike node ids are the same in every run.
    """

    members: tuple[Enrolment, ...]
    weights: dict[str, int] = Field(default_factory=dict)
    """By name, if the provider gives them. Each then takes the place of its member's counts."""

    def payees(self) -> dict[str, MetaAddress]:
        """Return each member's stealth meta-address, by name."""
        return {member.name: _payee(member) for member in self.members}


def parse_weights(text: str) -> tuple[int, ...]:
    """Read weights that are written like 3,1,1."""
    if re.fullmatch(r" *[0-9]{1,3} *(, *[0-9]{1,3} *)*", text):
        weights = tuple(map(int, text.split(",")))
        if all(1 <= each <= MAX_WEIGHT for each in weights):
            return weights
    raise InputError(f"weights are whole numbers from 1 to {MAX_WEIGHT}, like 3,1,1, not {text[:40]!r}")


def admit(enrolments: Collection[Enrolment], weights: Mapping[str, int] | None = None) -> Roster:
    """Make the roster, with the `weights`, or else with counts capped at MEDIAN_MULTIPLE times the median.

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
            samples={
                tier: weights[each.name] if weights else min(each.samples[tier], caps[tier]) for tier in Tier
            },
            patients=each.patients,
        )
        for each in enrolments
    ]
    return Roster(members=tuple(sorted(members, key=lambda member: member.name)), weights=dict(weights or {}))


def _payee(enrolment: Enrolment) -> MetaAddress:
    try:
        return MetaAddress.parse(enrolment.meta_address)
    except LedgerError as error:
        raise FederationError(f"{enrolment.name} enrolled with unusable stealth keys: {error}") from error

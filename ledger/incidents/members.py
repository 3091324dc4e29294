"""The registry of members who may file incident reports, and the fixed groups that they sign with."""

from dataclasses import dataclass

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.errors import LedgerError, LedgerInputError, RefusedError

MIN_RING, MAX_RING = 3, 32
GROUP_SIZE = 8
_GAS_LIMIT = 80_000


@dataclass(frozen=True)
class MemberList:
    """The keys that were ever added as members, and those that were excluded since."""

    added: tuple[int, ...]
    """Every key ever added, oldest first."""
    excluded: frozenset[int]

    @property
    def current(self) -> tuple[int, ...]:
        return tuple(key for key in self.added if key not in self.excluded)

    def groups(self) -> list[tuple[int, ...]]:
        """Partition the current members into groups, so that a ring is the same whoever in it signs.

        Members are grouped in the order of joining, and the excluded keep their positions, so that a change
        disturbs only its own group. A group of too few joins the next, or the last one the one before.
        """
        groups: list[list[int]] = []
        for start in range(0, len(self.added), GROUP_SIZE):
            if not groups or len(groups[-1]) >= MIN_RING:
                groups.append([])
            groups[-1] += [key for key in self.added[start : start + GROUP_SIZE] if key not in self.excluded]
        if len(groups) > 1 and len(groups[-1]) < MIN_RING:
            groups[-2:] = [groups[-2] + groups[-1]]
        return [tuple(sorted(group)) for group in groups if group]

    def group_of(self, key: int) -> tuple[int, ...]:
        """Return the group that a current member signs with."""
        for group in self.groups():
            if key in group:
                return group
        raise LedgerInputError(f"{key:#066x} is not a current member. Ask the provider to add it.")

    def check_ring(self, keys: tuple[int, ...]) -> None:
        """Refuse a ring that the contract would refuse for its size, members or order."""
        if not MIN_RING <= len(keys) <= MAX_RING:
            raise RefusedError(
                f"A ring needs {MIN_RING} to {MAX_RING} members, not {len(keys)}. Choose the ring "
                "again, or wait for more members."
            )
        if strangers := sorted(set(keys).difference(self.current)):
            raise RefusedError(f"{strangers[0]:#066x} is not a current member. Choose the ring again.")
        if list(keys) != sorted(set(keys)):
            raise RefusedError("A ring's keys must be in increasing order, each once.")


class Members:
    """Adds, excludes and lists the members of the IncidentReports contract."""

    def __init__(self, chain: Chain, deployment: Deployment) -> None:
        self.contract = deployment.contract(chain, "IncidentReports")

    def add(self, provider: Sender, key: int) -> Receipt:
        """Add a member. A key that was excluded cannot join again."""
        # The journal would answer with the receipt of the first addition, as if this one had worked.
        if key in self._excluded():
            raise LedgerError(
                f"{key:#066x} was excluded for good. Its owner needs a new wallet to join again."
            )
        return self.contract.send(provider, "add_member", "add", (key,), gas=_GAS_LIMIT)

    def exclude(self, provider: Sender, key: int) -> Receipt:
        """Remove a member permanently."""
        return self.contract.send(provider, "exclude_member", "exclude", (key,), gas=_GAS_LIMIT)

    def member_list(self) -> MemberList:
        """Read the members from the contract's events."""
        added = tuple(key for _, (key,) in self.contract.events("MemberAdded"))
        return MemberList(added, self._excluded())

    def _excluded(self) -> frozenset[int]:
        return frozenset(key for _, (key,) in self.contract.events("MemberExcluded"))

"""Decides how many reward notes each device earns. The ledger then funds them, in `ledger.rewards`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from isletguard.core.errors import FederationError
from isletguard.ledger.rewards.allocation import allocate, pool_count

AcceptedUpdates = Sequence[Mapping[str, int]]
"""For each finished round, the sample count of each device whose update was accepted."""

RewardRule = Callable[[AcceptedUpdates, int], Mapping[str, int]]
"""From a run's accepted updates and the pool size to the number of notes for each device.

The notes must fill whole pools and stay within `max_notes`; `allocate` ensures both for any weights. A rule
must be deterministic, since a resumed run asks it again.
"""


def by_samples(rounds: AcceptedUpdates, pool_size: int) -> dict[str, int]:
    """Share the notes out in proportion to each device's accepted samples over all rounds."""
    return allocate(sum(map(Counter, rounds), Counter[str]()), pool_size)


def max_notes(devices: int, pool_size: int) -> int:
    """Return the most notes that a run may fund. Its budget is checked against this before it starts."""
    return pool_count(devices, pool_size) * pool_size


def award_notes(rule: RewardRule, rounds: AcceptedUpdates, devices: int, pool_size: int) -> Mapping[str, int]:
    """Apply the rule, and refuse a result that the run has not budgeted for."""
    notes, limit = rule(rounds, pool_size), max_notes(devices, pool_size)
    if (total := sum(notes.values())) > limit:
        raise FederationError(f"the reward rule gives {total} notes, but the run has budgeted for {limit}")
    return notes

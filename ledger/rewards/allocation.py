"""Shares out whole pools of notes, spreads them over the pools, and measures each pool's anonymity."""

import heapq
import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from isletguard.ledger.errors import LedgerError

MEAN_NOTES_PER_DEVICE = 3


@dataclass(frozen=True)
class Anonymity:
    """What the provider can tell of who made a claim, if all of a pool is claimed in one window."""

    notes: int
    devices: int
    largest_share: float
    """The chance that the provider's best guess is right."""
    effective_devices: float
    """The number of equally likely devices with the same entropy."""

    @property
    def is_anonymous(self) -> bool:
        return self.devices > 1


def pool_count(devices: int, pool_size: int) -> int:
    """Return how many pools hold MEAN_NOTES_PER_DEVICE notes for each device."""
    return math.ceil(MEAN_NOTES_PER_DEVICE * devices / pool_size)


def max_notes(devices: int, pool_size: int) -> int:
    """Return the number of notes that a run funds if so many devices earn something."""
    return pool_count(devices, pool_size) * pool_size


def allocate(weights: Mapping[str, float], pool_size: int, total: int | None = None) -> dict[str, int]:
    """Return each device's notes, in proportion to its weight. They are `total`, or else fill whole pools.

    Any device with a weight gets at least one note. Each is within one note of its exact share, except those
    that give up notes to pay for that minimum.
    """
    if pool_size < 1 or any(weight < 0 for weight in weights.values()):
        raise LedgerError("The pool size must be positive, and no weight negative.")
    earners = {name: Fraction(weight) for name, weight in sorted(weights.items()) if weight > 0}
    total = total or max_notes(len(earners), pool_size)
    if total < len(earners):
        raise LedgerError(f"{total} notes are too few for {len(earners)} devices.")
    all_weights = sum(earners.values())
    shares = {name: total * weight / all_weights for name, weight in earners.items()}
    notes = {name: max(1, math.floor(share)) for name, share in shares.items()}

    # Give to whoever is furthest under their share, or take from whoever is least under it.
    missing = total - sum(notes.values())
    change = 1 if missing > 0 else -1
    queue = sorted((change * (notes[name] - shares[name]), name) for name in notes)
    while missing:
        distance, name = heapq.heappop(queue)
        if notes[name] + change > 0:
            notes[name] += change
            missing -= change
            heapq.heappush(queue, (distance + 1, name))
    return notes


def spread(notes: Mapping[str, int], pool_size: int) -> list[tuple[str, ...]]:
    """Return each pool's owners, one entry a note. An owner's counts in two pools differ by at most one."""
    owners = [name for name, count in sorted(notes.items()) for _ in range(count)]
    if pool_size < 1 or len(owners) % pool_size:
        raise LedgerError(f"{len(owners)} notes do not fill pools of {pool_size}.")
    pools = len(owners) // pool_size
    return [tuple(owners[index::pools]) for index in range(pools)]


def anonymity(owners: Sequence[Hashable]) -> Anonymity:
    """Measure the anonymity of a pool, given the owner of each of its notes."""
    if not owners:
        raise LedgerError("A pool without notes has no anonymity to measure.")
    shares = [count / len(owners) for count in Counter(owners).values()]
    entropy = -sum(share * math.log(share) for share in shares)
    return Anonymity(len(owners), len(shares), max(shares), math.exp(entropy))

"""Chooses whose scores go into each of a series of sums, so that no combination of the sums isolates one.

Scores change little between rounds, and their counts not at all. A sum without one member would give that
member's away. So members are only ever added in groups of at least FEWEST_MEMBERS, each whole or not at all.
"""

from collections.abc import Sequence, Set

from isletguard.fl.private.terms import FEWEST_MEMBERS

Group = tuple[str, ...]


def regroup(groups: Sequence[Group], present: Set[str]) -> tuple[list[Group], list[Group]]:
    """Return the groups to add up now, and those to leave out. `groups` are those of the earlier sums."""
    added, left_out = [], []
    for group in groups:
        here = tuple(name for name in group if name in present)
        if here != group:
            here = here[: len(group) - FEWEST_MEMBERS]
        if len(here) < FEWEST_MEMBERS:
            here = ()
        added.append(here)
        left_out.append(tuple(name for name in group if name not in here))
    newcomers = tuple(sorted(present - {name for group in groups for name in group}))
    if len(newcomers) >= FEWEST_MEMBERS:
        added.append(newcomers)
    return list(filter(None, added)), list(filter(None, left_out))

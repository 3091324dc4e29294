"""Draws the devices that a round asks, and those of them that drop out.

The draws follow from the run's seed, so that a resumed run and an audit can repeat them.
"""

from collections.abc import Collection

import numpy as np

from isletguard.core.seeds import stream
from isletguard.fl.network import Tier
from isletguard.server.strategies import AggregationPolicy

DROPPED_OUT = "dropped out, as the setting dropout simulates"


def sample(policy: AggregationPolicy, members: Collection[str], tier: Tier, round_: int) -> list[str]:
    """Return the members whom a round asks: a uniform sample without replacement, in the order of names."""
    names = sorted(members)
    drawn = stream(policy.seed, "sample", tier, round_).permutation(len(names))[: policy.asked]
    return [names[index] for index in sorted(drawn)]


def dropouts(policy: AggregationPolicy, asked: Collection[str], tier: Tier, round_: int) -> set[str]:
    """Return the asked devices that fail to answer: each by chance, but never so many that the run stops."""
    draws = stream(policy.seed, "dropout", tier, round_).random(len(asked))
    names, most = sorted(asked), max(len(asked) - policy.quorum_of(len(asked)), 0)
    return {names[index] for index in np.argsort(draws)[:most] if draws[index] < policy.dropout}

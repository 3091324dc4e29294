"""Draws the devices that a round asks, those of them that drop out, and those that test the detector.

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
    return _drawn(members, policy.asked, stream(policy.seed, "sample", tier, round_))


def scorers(policy: AggregationPolicy, members: Collection[str]) -> list[str]:
    """Return the members who choose the threshold and test the detector, whether or not they trained it."""
    return _drawn(members, policy.test_devices, stream(policy.seed, "scorers"))


def dropouts(policy: AggregationPolicy, asked: Collection[str], tier: Tier, round_: int) -> set[str]:
    """Return the asked devices that fail to answer: each by chance, but never so many that the run stops."""
    draws = stream(policy.seed, "dropout", tier, round_).random(len(asked))
    names, most = sorted(asked), max(len(asked) - policy.quorum_of(len(asked)), 0)
    return {names[index] for index in np.argsort(draws)[:most] if draws[index] < policy.dropout}


def _drawn(members: Collection[str], count: int, rng: np.random.Generator) -> list[str]:
    names = sorted(members)
    return [names[index] for index in sorted(rng.permutation(len(names))[:count])]

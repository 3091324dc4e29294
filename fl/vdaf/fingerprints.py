"""Keyed fingerprints, by which members see that no aggregator has altered a sum.

The fingerprint of a vector is its inner product with a random key, as in the message authentication codes of
SPDZ (Damgård et al., CRYPTO 2012). It is linear, so it is shared and summed as the vector's last element.
Members know the key, and each aggregator only a share of it.
"""

from isletguard.fl.vdaf.field import FIELD64, Vec
from isletguard.fl.vdaf.xof import Xof

KEY = "fingerprint"
"""The name of the key among the shared vectors of an update's VDAF."""


def key_share(seed: bytes, dimension: int) -> Vec:
    """Expand one aggregator's secret seed into its share of the key."""
    return Xof(seed, b"isletguard-fingerprint/1").next_vec(FIELD64, dimension)


def fingerprint(vector: Vec, key: Vec) -> Vec:
    """Return the fingerprint of a vector, as a vector of one element."""
    return FIELD64.sum(FIELD64.mul(vector, key))


def matches(values: Vec, key: Vec) -> bool:
    """Say whether the last of the values is the fingerprint of the others."""
    return len(values) == len(key) + 1 and bool(fingerprint(values[:-1], key)[0] == values[-1])

"""Independent random streams from one seed. Never use them for secrets."""

import hashlib

import numpy as np


def stream(seed: int, *labels: str | int) -> np.random.Generator:
    """Return a generator that depends on the seed and the labels alone, not on what was drawn elsewhere."""
    digest = hashlib.sha256(repr((seed, *map(str, labels))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))

"""Independent random streams from one seed. Never use them for secrets."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import numpy as np

_globals_lock = RLock()


def stream(seed: int, *labels: str | int) -> np.random.Generator:
    """Return a generator that depends on the seed and the labels alone, not on what was drawn elsewhere."""
    digest = hashlib.sha256(repr((seed, *map(str, labels))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


@contextmanager
def seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators of `random` and NumPy for the block, and restore them afterwards.

    Code that is not ours draws from them. Threads take turns, so that no draw depends on their order.
    """
    with _globals_lock:
        states = random.getstate(), np.random.get_state()
        random.seed(rng.bytes(32))
        np.random.seed(rng.integers(2**32, size=8, dtype=np.uint32))
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])

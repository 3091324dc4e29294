"""PINE's wraparound checks (Rothblum et al., arXiv:2311.10237): random projections of an update are small."""

import numpy as np

from isletguard.fl.vdaf.field import FIELD64, Vec
from isletguard.fl.vdaf.statement import MAX_LENGTH
from isletguard.fl.vdaf.xof import Xof

CHECKS = 100
BOUND = 16 * MAX_LENGTH
"""A projection passes from 1 − BOUND to BOUND."""

# The four entries that each byte gives, lowest bits first: 00 is −1, 11 is 1, and the others are 0.
_ENTRIES = np.array([-1, 0, 0, 1], np.float32)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]
# A block fits the processor's cache, and a float32 holds the sum of its bytes exactly.
_BLOCK = 1024


def project(update: Vec, xof: Xof) -> Vec:
    """Return the inner products of an update, or of a share of one, with CHECKS random vectors."""
    limbs = np.ascontiguousarray(update, "<u8").view(np.uint8).reshape(-1, 8).astype(np.float32)
    sums = np.zeros((8, CHECKS))
    for start in range(0, len(limbs), _BLOCK):
        block = limbs[start : start + _BLOCK]
        stream = np.frombuffer(xof.next(len(block) * CHECKS // 4), np.uint8)
        sums += block.T @ _ENTRIES.take(stream, axis=0).reshape(-1, CHECKS)
    return FIELD64.from_limbs(sums.astype(np.int64), 8)

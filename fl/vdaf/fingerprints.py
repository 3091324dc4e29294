"""Fingerprints of updates, by which an auditor checks a sum without seeing an update (Freivalds' check).

A fingerprint is the inner products of an update with two random vectors, each plus a random padding element.
It is linear, so the fingerprints of updates add up to that of their sum, and so do those of shares.
"""

import numpy as np

from isletguard.fl.vdaf.field import FIELD64, Vec
from isletguard.fl.vdaf.update_circuit import PADDING
from isletguard.fl.vdaf.xof import Xof

FINGERPRINT_LENGTH = PADDING // 2


def padded(output: Vec, *, reuse: bool = False) -> Vec:
    """Return an update with the padding of its first use, or with that of its one reuse."""
    first, second = output[-PADDING:].reshape(2, FINGERPRINT_LENGTH)
    return np.concatenate([output[:-PADDING], second if reuse else first])


def fingerprint(vectors: Vec, seed: bytes) -> Vec:
    """Return the fingerprint of a padded vector, or of each row of a matrix.

    The seed must be unknown until the sums are fixed. A padding hides the update under one seed only.
    """
    rows = np.atleast_2d(vectors)
    updates, padding = rows[:, :-FINGERPRINT_LENGTH], rows[:, -FINGERPRINT_LENGTH:]
    random = Xof(seed, b"isletguard-fingerprint/1").next_vec(FIELD64, FINGERPRINT_LENGTH * updates.shape[1])
    products = FIELD64.matmul(updates, random.reshape(-1, FINGERPRINT_LENGTH))
    return FIELD64.add(products, padding).reshape(*vectors.shape[:-1], FINGERPRINT_LENGTH)

"""Salted commitments to a round's updates, and the Merkle tree over them (the shape of RFC 6962)."""

import hashlib
import secrets
from collections.abc import Sequence
from functools import reduce

from isletguard.ledger.errors import LedgerError

EMPTY_ROOT = bytes(32)
"""The root of a record that no update went into: an initial model, or the exported detector."""


def new_salt() -> bytes:
    """Draw a secret salt for one commitment."""
    return secrets.token_bytes(32)


def commitment(update_sha256: bytes, samples: int, salt: bytes) -> bytes:
    """Return the leaf for an update. The salt keeps a neighbour's proof from revealing it or its count."""
    if len(update_sha256) != 32 or len(salt) != 32:
        raise LedgerError("An update's hash and its salt must have 32 bytes each.")
    if not 0 <= samples < 2**64:
        raise LedgerError(f"A sample count must be from 0 to 2^64 − 1, not {samples}.")
    return hashlib.sha256(b"\x00" + salt + update_sha256 + samples.to_bytes(8)).digest()


def root(leaves: Sequence[bytes]) -> bytes:
    """Return the Merkle root of the leaves, or EMPTY_ROOT if there are none."""
    return _levels(leaves)[-1][0] if leaves else EMPTY_ROOT


def proofs(leaves: Sequence[bytes]) -> list[tuple[bytes, ...]]:
    """Return each leaf's inclusion proof: its siblings from the bottom up."""
    levels = _levels(leaves)
    return [_path(levels, index) for index in range(len(leaves))]


def verify(expected_root: bytes, leaf: bytes, siblings: Sequence[bytes]) -> bool:
    """Return whether `leaf`, which the caller made with `commitment`, is under the root."""
    return root_above(leaf, siblings) == expected_root and all(len(sibling) == 32 for sibling in siblings)


def root_above(leaf: bytes, siblings: Sequence[bytes]) -> bytes:
    """Return the root that a leaf and its inclusion proof give."""
    return reduce(_join, siblings, leaf)


def _join(one: bytes, other: bytes) -> bytes:
    # Sorted, unlike RFC 6962, so that a proof needs no position.
    return hashlib.sha256(b"\x01" + min(one, other) + max(one, other)).digest()


def _levels(leaves: Sequence[bytes]) -> list[list[bytes]]:
    levels = [list(leaves)]
    while len(level := levels[-1]) > 1:
        joined = [_join(level[at], level[at + 1]) for at in range(0, len(level) - 1, 2)]
        levels.append(joined + level[2 * len(joined) :])
    return levels


def _path(levels: list[list[bytes]], index: int) -> tuple[bytes, ...]:
    positions = ((level, (index >> height) ^ 1) for height, level in enumerate(levels))
    return tuple(level[sibling] for level, sibling in positions if sibling < len(level))

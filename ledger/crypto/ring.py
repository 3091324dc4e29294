"""bLSAG linkable ring signatures, in the form that `contracts/Ring.sol` verifies.

The scheme is that of Liu, Wei and Wong with Back's key image: one base for each key. It stands for
eq. 11 and 13 of Rahmadika et al. Signing does not run in constant time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from coincurve import PublicKey

from isletguard.ledger.crypto import curve
from isletguard.ledger.crypto.curve import FIELD, ORDER, add, hash_words, times, times_generator
from isletguard.ledger.errors import LedgerError


class RingStep(NamedTuple):
    """One ring member's part of a signature."""

    ratio: int
    """The member's response divided by its challenge."""
    witness_x: int
    """The x of ratio · base."""
    slope: int
    """Of the line from the key image to that point."""


class Signature(NamedTuple):
    """A ring signature with its key image. It is a tuple, to be passed to the contracts as it stands."""

    image_x: int
    image_y: int
    challenge: int
    steps: tuple[RingStep, ...]


@dataclass(frozen=True)
class Statement:
    """What is signed: that the owner of one of `keys` says `message`.

    A key has one key image in a `scope`.
    """

    message: bytes
    scope: bytes
    keys: tuple[int, ...]


def base_candidate(scope: bytes, key: int, attempt: int) -> int:
    """Hash a key to a number that may be the x of its base point."""
    return int.from_bytes(hash_words(scope, key, attempt))


def base_attempt(scope: bytes, key: int) -> int:
    """Return the number of the first base candidate that is a point."""
    return next(attempt for attempt in count() if curve.is_point(base_candidate(scope, key, attempt)))


def base(scope: bytes, key: int) -> PublicKey:
    """Hash a key to the curve: its base is the first candidate that is a point."""
    return curve.lift(base_candidate(scope, key, base_attempt(scope, key)))


def key_image(scope: bytes, secret: int) -> PublicKey:
    """Return the point that every signature by this secret in this scope reveals."""
    key, secret = curve.x_only(secret)
    return times(secret, base(scope, key))


def sign(statement: Statement, secret: int, draw: Callable[[], int] = curve.random_scalar) -> Signature:
    """Sign a statement with the secret of one of its keys.

    `draw` gives the nonce, then a ratio for each key. Unless it is uniform and secret, it exposes the signer.
    """
    keys = statement.keys
    key, secret = curve.x_only(secret)
    if key not in keys:
        raise LedgerError("The signer's key is not in the ring.")
    signer = keys.index(key)
    bases = [base(statement.scope, member) for member in keys]
    image = times(secret, bases[signer])
    digest = hash_words(statement.message, *image.point())

    nonce = draw()
    ratios = [draw() for _ in keys]
    challenges = [0] * len(keys)
    challenge = _challenge(digest, times_generator(nonce), times(nonce, bases[signer]))
    for at in [*range(signer + 1, len(keys)), *range(signer)]:
        challenges[at] = challenge
        challenge = _advance(digest, challenge, ratios[at], keys[at], times(ratios[at], bases[at]), image)
    challenges[signer] = challenge
    # The response nonce − challenge · secret closes the ring.
    ratios[signer] = (nonce * pow(challenge, -1, ORDER) - secret) % ORDER

    steps = tuple(
        _step(ratio, times(ratio, point), image) for ratio, point in zip(ratios, bases, strict=True)
    )
    return Signature(*image.point(), challenges[0], steps)


def verify(statement: Statement, signature: Signature) -> bool:
    """Return whether the contracts would accept the signature."""
    if not statement.keys or len(signature.steps) != len(statement.keys):
        return False
    try:
        image = PublicKey(b"\x04" + signature.image_x.to_bytes(32) + signature.image_y.to_bytes(32))
        digest = hash_words(statement.message, *image.point())
        challenge = signature.challenge
        for key, step in zip(statement.keys, signature.steps, strict=True):
            witness = times(step.ratio, base(statement.scope, key))
            if step != _step(step.ratio, witness, image):
                return False
            challenge = _advance(digest, challenge, step.ratio, key, witness, image)
    except (ValueError, OverflowError):  # a scalar or point out of range, or the point at infinity
        return False
    return challenge == signature.challenge


def signature_from_abi(fields: Sequence) -> Signature:
    """Return the signature in decoded calldata."""
    image_x, image_y, challenge, steps = fields
    return Signature(image_x, image_y, challenge, tuple(RingStep(*step) for step in steps))


def _advance(
    digest: bytes, challenge: int, ratio: int, key: int, witness: PublicKey, image: PublicKey
) -> int:
    left = times(challenge, curve.lift(key).add(ratio.to_bytes(32)))
    right = times(challenge, add(image, witness))
    return _challenge(digest, left, right)


def _challenge(digest: bytes, left: PublicKey, right: PublicKey) -> int:
    return int.from_bytes(hash_words(digest, curve.address_of(left), curve.address_of(right))) % ORDER


def _step(ratio: int, witness: PublicKey, image: PublicKey) -> RingStep:
    (x, y), (image_x, image_y) = witness.point(), image.point()
    return RingStep(ratio, x, (y - image_y) * pow(x - image_x, -1, FIELD) % FIELD)

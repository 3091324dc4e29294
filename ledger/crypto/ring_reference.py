"""A plain bLSAG verifier on `ecdsa`, for audits. It shares no arithmetic with the signer or the contract."""

from itertools import count

from ecdsa import SECP256k1
from ecdsa.ellipticcurve import INFINITY, PointJacobi
from eth_hash.auto import keccak

from isletguard.ledger.crypto.ring import Signature, Statement

CURVE, G, N = SECP256k1.curve, SECP256k1.generator, int(SECP256k1.order)
P = int(CURVE.p())


def verify(statement: Statement, signature: Signature) -> bool:
    """Return whether the signature is valid, with the witnesses that the contract checks."""
    image_x, image_y, c, steps = signature
    if not steps or len(steps) != len(statement.keys) or not 0 < c < N:
        return False
    if not (0 <= image_x < P and 0 <= image_y < P and CURVE.contains_point(image_x, image_y)):
        return False
    image = PointJacobi(CURVE, image_x, image_y, 1, N)
    digest = keccak(statement.message + _word(image_x) + _word(image_y))

    for key, (ratio, witness_x, slope) in zip(statement.keys, steps, strict=True):
        member, base = _lift(key), _base(statement.scope, key)
        if member is None or not 0 < ratio < N:
            return False
        s = ratio * c % N
        left = G * s + member * c
        right = base.mul_add(s, image, c)
        if INFINITY in (left, right):
            return False
        c = int.from_bytes(keccak(digest + _address_word(left) + _address_word(right))) % N

        # bLSAG has no use for the witness, but the contract refuses a false one.
        witness = (base * ratio).to_affine()
        on_line = (image_y + slope * (witness_x - image_x)) % P == witness.y()
        if witness_x != witness.x() or witness_x == image_x or not 0 <= slope < P or not on_line:
            return False
    return c == signature.challenge


def _lift(x: int) -> PointJacobi | None:
    y = pow(x**3 + 7, (P + 1) // 4, P)
    if not 0 < x < N or not CURVE.contains_point(x, y):
        return None
    return PointJacobi(CURVE, x, P - y if y % 2 else y, 1, N)


def _base(scope: bytes, key: int) -> PointJacobi:
    candidates = (_lift(int.from_bytes(keccak(scope + _word(key) + _word(n)))) for n in count())
    return next(point for point in candidates if point is not None)


def _word(value: int) -> bytes:
    return int(value).to_bytes(32)


def _address_word(point: PointJacobi) -> bytes:
    return bytes(12) + keccak(_word(point.x()) + _word(point.y()))[12:]

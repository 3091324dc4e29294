"""A plain Triptych verifier on `ecdsa`, for audits. It shares no arithmetic with the signer or the contract.

It checks the four equations of Noether and Goodell's Figure 2 for one proof, as they are written there, with
no weights and no witnesses.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import count

from ecdsa import SECP256k1
from ecdsa.ellipticcurve import INFINITY, PointJacobi
from eth_hash.auto import keccak

from isletguard.ledger.crypto.triptych import TriptychProof, TriptychStatement

CURVE, G, N = SECP256k1.curve, SECP256k1.generator, int(SECP256k1.order)
P = int(CURVE.p())
_GENERATORS = keccak(b"isletguard/1/triptych-generator")


def verify(statement: TriptychStatement, proof: TriptychProof) -> bool:
    """Return whether the proof is valid, and in the one encoding that the contract takes."""
    keys = statement.keys
    n = next(n for n in count(2) if n * n >= len(keys))
    if not keys or n > 16 or not 0 <= statement.payload < 2**240:
        return False
    if len(proof.responses) != 2 * n + 1 or not all(0 < each < N for each in proof.responses):
        return False
    points = [point for point in map(_decompress, proof.points) if point is not None]
    members = [point for point in map(_fixed_point, keys) if point is not None]
    if not len(points) == len(proof.points) == 9 or len(members) != len(keys):
        return False
    members += members[-1:] * (n * n - len(keys))

    head = statement.payload + sum(int(point.y()) % 2 * 2 ** (240 + at) for at, point in enumerate(points))
    transcript = statement.context + _word(head) + b"".join(_word(point.x()) for point in points)
    xi = int.from_bytes(keccak(transcript)) % N
    tag, a, b, c, d, x_0, x_1, y_0, y_1 = points
    z_a, z_c, z = proof.responses[-3:]
    rows = proof.responses[: n - 1], proof.responses[n - 1 : -3]
    f = [[xi - sum(row), *row] for row in rows]
    products = [f[0][k % n] * f[1][k // n] for k in range(n * n)]

    h, u = _hash_to_curve(_GENERATORS, 0), _hash_to_curve(statement.scope, 0)
    matrix = [(f[j][i], _hash_to_curve(_GENERATORS, 1 + 16 * j + i)) for j in range(2) for i in range(n)]
    equations = (
        [(-1, a), (-xi, b), *matrix, (z_a, h)],
        [(-xi, c), (-1, d), *((entry * (xi - entry), point) for entry, point in matrix), (z_c, h)],
        [*zip(products, members, strict=True), (-1, x_0), (-xi, x_1), (-z, G)],
        [(sum(products), u), (-1, y_0), (-xi, y_1), (-z, tag)],
    )
    return all(map(_vanishes, equations))


def _vanishes(terms: Iterable[tuple[int, PointJacobi]]) -> bool:
    total = INFINITY
    for scalar, point in terms:
        total = point * (scalar % N) + total
    return bool(total == INFINITY)


def _y_of(x: int, parity: int) -> int | None:
    y = pow(x**3 + 7, (P + 1) // 4, P)
    if not 0 < x < N or not CURVE.contains_point(x, y):
        return None
    return y if y % 2 == parity else P - y


def _decompress(encoded: bytes) -> PointJacobi | None:
    if len(encoded) != 33 or encoded[0] not in (2, 3):
        return None
    x = int.from_bytes(encoded[1:])
    y = _y_of(x, encoded[0] - 2)
    return None if y is None else PointJacobi(CURVE, x, y, 1, N)


@lru_cache(maxsize=512)
def _fixed_point(x: int) -> PointJacobi | None:
    """Return the point with even y, with a table of multiples, since each proof of a pool multiplies it."""
    y = _y_of(x, 0)
    return None if y is None else PointJacobi(CURVE, x, y, 1, N, generator=True)


def _hash_to_curve(domain: bytes, index: int) -> PointJacobi:
    candidates = (_fixed_point(int.from_bytes(keccak(domain + _word(index) + _word(n)))) for n in count())
    return next(point for point in candidates if point is not None)


def _word(value: int) -> bytes:
    return int(value).to_bytes(32)

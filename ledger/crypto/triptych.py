"""Triptych linkable ring signatures on secp256k1, in the form that `contracts/Triptych.sol` verifies.

The scheme is that of Noether and Goodell, IACR ePrint 2020/018, Figures 1 to 3, whose symbols are kept. The
depth m is 2, and the radix n is the square root of the ring's size, rounded up. The last key is repeated to
fill the n² places. Signing does not run in constant time.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

from coincurve import PublicKey

from isletguard.ledger.crypto import curve, ring
from isletguard.ledger.crypto.curve import FIELD, ORDER, hash_words, tag, times
from isletguard.ledger.errors import LedgerError

MAX_RADIX = 16
POINTS = 9
PAYLOAD_BITS = 240

_G = curve.times_generator(1)

ScaledPoint = tuple[int, PublicKey]
"""A scalar, and the point that it multiplies."""


@dataclass(frozen=True)
class TriptychStatement:
    """What is signed: that the owner of one of `keys` says `payload` in a `context`.

    A key has one linking tag in a `scope`.
    """

    context: bytes
    """A hash that all proofs of a batch share. It must commit to `scope` and `keys`."""
    scope: bytes
    keys: tuple[int, ...]
    payload: int
    """What is particular to one proof, below 2^PAYLOAD_BITS."""


@dataclass(frozen=True)
class TriptychProof:
    """A signature, with its linking tag."""

    points: tuple[bytes, ...]
    """J, A, B, C, D, X₀, X₁, Y₀ and Y₁, compressed."""
    responses: tuple[int, ...]
    """f₀,ᵢ and then f₁,ᵢ for i from 1 to n − 1, and then z_A, z_C and z."""

    @property
    def image_x(self) -> int:
        """The x of the linking tag J, which does the work of bLSAG's key image."""
        return int.from_bytes(self.points[0][1:])

    def words(self, payload: int) -> list[int]:
        """Encode the proof for the contract: the parities above the payload, each x, and each response."""
        parities = sum((point[0] & 1) << at for at, point in enumerate(self.points))
        xs = (int.from_bytes(point[1:]) for point in self.points)
        return [parities << PAYLOAD_BITS | payload, *xs, *self.responses]

    @classmethod
    def from_words(cls, words: Sequence[int]) -> tuple[Self, int]:
        """Decode what `words` returns into the proof and its payload."""
        parities, payload = divmod(words[0], 1 << PAYLOAD_BITS)
        xs = enumerate(words[1 : 1 + POINTS])
        points = tuple(bytes([2 + (parities >> at & 1)]) + x.to_bytes(32) for at, x in xs)
        return cls(points, tuple(words[1 + POINTS :])), payload


def radix(ring_size: int) -> int:
    """Return the least n whose square holds the ring, and at least 2."""
    return max(math.isqrt(ring_size - 1) + 1, 2)


def proof_words(ring_size: int) -> int:
    """Return the length of an encoded proof, in words."""
    return 1 + POINTS + 2 * (radix(ring_size) - 1) + 3


@cache
def generator(index: int) -> PublicKey:
    """Return H for index 0, and G_{j,i} for 1 + 16·j + i. Each is hashed to the curve."""
    return ring.base(tag("triptych-generator"), index)


def tag_base(scope: bytes) -> PublicKey:
    """Return U, which is hashed to the curve from the scope."""
    return ring.base(scope, 0)


def linking_tag(scope: bytes, secret: int) -> PublicKey:
    """Return J = U / secret, which every signature by this secret in this scope reveals."""
    return times(pow(curve.x_only(secret)[1], -1, ORDER), tag_base(scope))


def sign(
    statement: TriptychStatement, secret: int, draw: Callable[[], int] = curve.random_scalar
) -> TriptychProof:
    """Sign a statement with the secret of one of its keys (Figure 1).

    `draw` gives a₀,ᵢ and a₁,ᵢ for i from 1, then r_A, r_B, r_C, r_D, ρ₀ and ρ₁. Unless it is uniform and
    secret, it exposes the signer.
    """
    key, secret = curve.x_only(secret)
    if key not in statement.keys:
        raise LedgerError("The signer's key is not in the ring.")
    n = radix(len(statement.keys))
    high, low = divmod(statement.keys.index(key), n)
    # A matrix is its two rows, one after the other.
    sigma = [int(i == digit) for digit in (low, high) for i in range(n)]
    a = _complete([draw() for _ in range(2 * (n - 1))], 0)
    r_a, r_b, r_c, r_d, rho_0, rho_1 = (draw() for _ in range(6))

    # Place k = i + n·j has the polynomial (σ₀,ᵢ·x + a₀,ᵢ)(σ₁,ⱼ·x + a₁,ⱼ).
    places = [(i, n + j) for j in range(n) for i in range(n)]
    p_0 = [a[i] * a[j] for i, j in places]
    p_1 = [sigma[i] * a[j] + a[i] * sigma[j] for i, j in places]
    link = linking_tag(statement.scope, secret)
    points = (
        link,
        _commit(a, r_a),
        _commit(sigma, r_b),
        _commit([each * (1 - 2 * bit) for each, bit in zip(a, sigma, strict=True)], r_c),
        _commit([-each * each for each in a], r_d),
        _sum([*_ring_terms(statement.keys, p_0), (rho_0, _G)]),
        _sum([*_ring_terms(statement.keys, p_1), (rho_1, _G)]),
        # The paper's multiple of U is zero, as the polynomials of all places sum to x².
        times(rho_0, link),
        times(rho_1, link),
    )
    compressed = tuple(point.format() for point in points)
    xi = _challenge(statement, TriptychProof(compressed, ()))
    f = [sigma[at] * xi + a[at] for at in range(2 * n) if at % n]
    z = [r_a + xi * r_b, xi * r_c + r_d, secret * xi * xi - rho_0 - rho_1 * xi]
    return TriptychProof(compressed, tuple(each % ORDER for each in (*f, *z)))


def verify(statement: TriptychStatement, proof: TriptychProof) -> bool:
    """Return whether the contract would accept the proof, alone or in any batch (Figure 2)."""
    if not _is_well_formed(statement, proof):
        return False
    link, a, b, c, d, x_0, x_1, y_0, y_1 = map(PublicKey, proof.points)
    xi = _challenge(statement, proof)
    *sent, z_a, z_c, z = proof.responses
    f = _complete(sent, xi)
    try:
        return (
            _sum([(1, a), (xi, b)]) == _commit(f, z_a)
            and _sum([(xi, c), (1, d)]) == _commit([each * (xi - each) for each in f], z_c)
            and _sum([(1, x_0), (xi, x_1), (z, _G)]) == _sum(_ring_terms(statement.keys, _products(f)))
            and _sum([(1, y_0), (xi, y_1), (z, link)]) == _sum([(xi * xi, tag_base(statement.scope))])
        )
    except ValueError:  # the point at infinity
        return False


def encode_batch(signed: Sequence[tuple[TriptychStatement, TriptychProof]]) -> tuple[list[int], list[int]]:
    """Return the words of proofs that share a context, and the witnesses by which the contract sums them.

    It needs no secret, and does not verify the proofs.
    """
    return _batch_words(signed), witnesses(batch_terms(signed, batch_weight(signed)))


def batch_weight(signed: Sequence[tuple[TriptychStatement, TriptychProof]]) -> int:
    """Hash a batch, with its responses, to the scalar whose powers weight its equations."""
    seed = hash_words(tag("triptych-batch"), signed[0][0].context, hash_words(*_batch_words(signed)))
    return 1 + int.from_bytes(seed) % (ORDER - 1)


def batch_terms(signed: Sequence[tuple[TriptychStatement, TriptychProof]], weight: int) -> list[ScaledPoint]:
    """Return the terms of all equations of Figure 2, each equation times its own power of `weight`.

    They sum to infinity if the proofs are valid. Points that the proofs share come last, and once each.
    """
    scope, keys = signed[0][0].scope, signed[0][0].keys
    n = radix(len(keys))
    terms: list[ScaledPoint] = []
    of_places, of_matrix, of_h, of_u, of_g = [0] * n * n, [0] * 2 * n, 0, 0, 0
    for number, (statement, proof) in enumerate(signed):
        w_1, w_2, w_3, w_4 = (pow(weight, 4 * number + power, ORDER) for power in (1, 2, 3, 4))
        xi = _challenge(statement, proof)
        *sent, z_a, z_c, z = proof.responses
        f = _complete(sent, xi)
        scalars = (w_4 * z, w_1, w_1 * xi, w_2 * xi, w_2, w_3, w_3 * xi, w_4, w_4 * xi)
        terms += zip(scalars, map(PublicKey, proof.points), strict=True)
        of_places = [old - w_3 * each for old, each in zip(of_places, _products(f), strict=True)]
        of_matrix = [old - each * (w_1 + w_2 * (xi - each)) for old, each in zip(of_matrix, f, strict=True)]
        of_h -= w_1 * z_a + w_2 * z_c
        of_u -= w_4 * xi * xi
        of_g += w_3 * z
    shared = [*_ring_terms(keys, of_places), *_commitment_terms(of_matrix, of_h)]
    return [*terms, *shared, (of_u, tag_base(scope)), (of_g, _G)]


def witnesses(terms: Iterable[ScaledPoint]) -> list[int]:
    """Return each product's x, and the slope to it from the sum so far, which starts at G."""
    total, words = _G, []
    for product in _multiplied(terms):
        (x, y), (total_x, total_y) = product.point(), total.point()
        words += [x, (y - total_y) * pow(x - total_x, -1, FIELD) % FIELD]
        total = curve.add(total, product)
    return words


def _batch_words(signed: Sequence[tuple[TriptychStatement, TriptychProof]]) -> list[int]:
    return [word for statement, proof in signed for word in proof.words(statement.payload)]


def _is_well_formed(statement: TriptychStatement, proof: TriptychProof) -> bool:
    return (
        0 < len(statement.keys) <= MAX_RADIX**2
        and 0 <= statement.payload < 1 << PAYLOAD_BITS
        and len(proof.points) == POINTS
        and all(len(each) == 33 and each[0] in (2, 3) for each in proof.points)
        and all(curve.is_point(int.from_bytes(each[1:])) for each in proof.points)
        and 1 + POINTS + len(proof.responses) == proof_words(len(statement.keys))
        and all(0 < each < ORDER for each in proof.responses)
    )


def _challenge(statement: TriptychStatement, proof: TriptychProof) -> int:
    committed = proof.words(statement.payload)[: 1 + POINTS]
    return int.from_bytes(hash_words(statement.context, *committed)) % ORDER


def _complete(entries: Sequence[int], row_sum: int) -> list[int]:
    """Return the matrix whose rows sum to `row_sum`, given all entries but the first of each row."""
    rows = entries[: len(entries) // 2], entries[len(entries) // 2 :]
    return [each for row in rows for each in ((row_sum - sum(row)) % ORDER, *row)]


def _products(f: Sequence[int]) -> list[int]:
    n = len(f) // 2
    return [low * high for high in f[n:] for low in f[:n]]


def _commitment_terms(matrix: Sequence[int], blinding: int) -> list[ScaledPoint]:
    n = len(matrix) // 2
    generators = [generator(1 + MAX_RADIX * j + i) for j in range(2) for i in range(n)]
    return [*zip(matrix, generators, strict=True), (blinding, generator(0))]


def _commit(matrix: Sequence[int], blinding: int) -> PublicKey:
    return _sum(_commitment_terms(matrix, blinding))


def _ring_terms(keys: tuple[int, ...], of_places: Sequence[int]) -> list[ScaledPoint]:
    last = len(keys) - 1
    return list(zip([*of_places[:last], sum(of_places[last:])], _lifted(keys), strict=True))


@lru_cache(maxsize=64)
def _lifted(keys: tuple[int, ...]) -> tuple[PublicKey, ...]:
    return tuple(map(curve.lift, keys))


def _multiplied(terms: Iterable[ScaledPoint]) -> list[PublicKey]:
    return [times(scalar % ORDER, point) for scalar, point in terms if scalar % ORDER]


def _sum(terms: Iterable[ScaledPoint]) -> PublicKey:
    return PublicKey.combine_keys(_multiplied(terms))

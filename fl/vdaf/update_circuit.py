"""The validity circuit of an UpdateStatement: PINE's norm and wraparound checks, and limits on cosines.

Write v₀ for the update and v₁ … vₖ for the shared vectors. The device claims every inner product ⟨vᵢ, vⱼ⟩;
the one with the key is the fingerprint. For the vector of a cosine it claims |vᵢ|² as mᵢ² + eᵢ, where mᵢ is
the length rounded down. One sum of squares checks all claims at once, since for random r₁ … rₖ and r₀ = 1,

    |Σ rᵢvᵢ|² = Σ rᵢrⱼ⟨vᵢ, vⱼ⟩.

Each limit then says that an affine function of the update and the claims lies in a range, which bits prove.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isletguard.fl.vdaf import wraparound
from isletguard.fl.vdaf.circuits import RangeEncoding
from isletguard.fl.vdaf.errors import StatementError
from isletguard.fl.vdaf.field import FIELD64, Vec
from isletguard.fl.vdaf.flp import Circuit, ParallelSum, split
from isletguard.fl.vdaf.statement import MAX_LENGTH, MIN_SQUARED_LENGTH, UpdateStatement


class _Input(NamedTuple):
    """The circuit's input. The device sends the first four parts, and each party derives the others."""

    update: Vec
    products: Vec  # ⟨vᵢ, vⱼ⟩ for i ≤ j, row by row, with eᵢ in place of |vᵢ|² where there is an mᵢ
    lengths: Vec  # mᵢ for each shared vector but the key
    bits: Vec
    projections: Vec
    shared: Vec


class _Range(NamedTuple):
    """Says that `constant` plus a weighted sum of the operands lies from 0 to `maximum`."""

    name: str
    weights: dict[int, int]
    constant: int
    maximum: int


class UpdateCircuit(Circuit):
    """Accepts the updates that keep a statement."""

    field = FIELD64

    def __init__(self, statement: UpdateStatement) -> None:
        self._dimension, self._shared = statement.dimension, len(statement.shared)
        self._fingerprinted = statement.fingerprinted
        self._lengths = self._shared - self._fingerprinted
        self._pairs = np.triu_indices(self._shared + 1)
        self._public = np.array([cosine.public for cosine in statement.cosines if cosine.public is not None])
        self._ranges = self._ranges_of(statement)
        maxima = [each.maximum for each in self._ranges] + [2 * wraparound.BOUND - 1] * wraparound.CHECKS
        self._encoding = RangeEncoding(self.field, maxima)
        self._sent = [self._dimension, len(self._pairs[0]), self._lengths, self._encoding.length]
        self.gadgets = (
            ParallelSum.fitted(self._dimension, squares=True),
            ParallelSum.fitted(self._encoding.length + len(maxima) + self._lengths + 1),
        )
        self.meas_length = sum(self._sent)
        self.output_length = self._dimension + 1
        self.joint_rand_length = self._shared + self.gadgets[1].calls
        self.parameters = statement.digest()

    def claims(self, update: Vec, shared: Vec) -> tuple[Vec, Vec]:
        """Return the true inner products and lengths, for an update and a row for each shared vector."""
        vectors = np.vstack([update, shared])
        products = self.field.matmul(vectors, vectors.T)
        lengths = [math.isqrt(square) for square in products.diagonal()[1 : 1 + self._lengths].tolist()]
        for index, length in enumerate(lengths, 1):
            products[index, index] -= length**2
        return products[self._pairs], self.field.of(lengths)

    def encode(self, update: Vec, projections: Vec, shared: Vec) -> Vec:
        """Return the measurement that the device sends, or raise StatementError."""
        products, lengths = self.claims(update, shared)
        ranged = self.field.signed(self._ranged(update, products, lengths, projections, 1))
        self.check(ranged)
        return np.concatenate([update, products, lengths, self._encoding.encode(ranged)])

    def check(self, ranged: NDArray[np.int64]) -> None:
        """Raise StatementError for the first value that is out of its range."""
        names = [each.name for each in self._ranges] + ["length"] * wraparound.CHECKS
        broken = (ranged < 0) | (ranged > self._encoding.maxima)
        if broken.any():
            raise StatementError(names[broken.argmax()])

    def gadget_inputs(self, meas: Vec, joint_rands: Vec, shares: int) -> list[list[Vec]]:
        """Feed the first gadget with Σ rᵢvᵢ, and the second with the claimed square and with the ranges.

        The ranges are linear, but go through a gadget too. The circuit's output then comes from the proof
        alone, and tells nothing to an aggregator that makes the other use wrong joint randomness.
        """
        field, one = self.field, self.field.inverse(shares)
        given = _Input(*split(meas, [*self._sent, wraparound.CHECKS, self._shared * self._dimension]))
        mixes, bases = joint_rands[:, : self._shared], joint_rands[:, self._shared :]

        mixed = np.tile(given.update, (len(mixes), 1))
        for mix, vector in zip(mixes.T, given.shared.reshape(-1, self._dimension), strict=True):
            for row, factor in enumerate(mix[:, None]):
                mixed[row] = field.add(mixed[row], field.mul(vector, factor))

        first, second = self._pairs
        factors = np.column_stack([field.of([1] * len(mixes)), mixes])
        terms = field.mul(field.mul(factors[:, first], factors[:, second]), field.of(1 + (first != second)))
        claimed = field.sum(field.mul(terms, given.products).T)
        lengths = field.mul(mixes[:, : self._lengths], given.lengths)

        ranged = self._ranged(given.update, given.products, given.lengths, given.projections, shares)
        differences = field.sub(ranged, self._encoding.decode(given.bits))
        left = np.concatenate([given.bits, differences])
        right = np.concatenate([field.sub(given.bits, one), one.repeat(len(differences))])
        weights = field.powers(bases.ravel(), self.gadgets[1].chunk_length).reshape(len(bases), -1)
        lefts = np.column_stack([field.mul(weights[:, : len(left)], left), lengths, claimed])
        rights = np.column_stack([np.tile(right, (len(bases), 1)), lengths, one.repeat(len(bases))])
        return [list(inputs) for inputs in zip(mixed, np.stack([lefts, rights], axis=-1), strict=True)]

    def outputs(self, meas: Vec, gadget_sums: Vec, shares: int) -> Vec:
        return self.field.sub(gadget_sums[:1], gadget_sums[1:])

    def truncate(self, meas: Vec) -> Vec:
        update, products = meas[: self._dimension], meas[self._dimension :]
        return np.append(update, products[self._shared] if self._fingerprinted else self.field.zeros(1))

    def _ranges_of(self, statement: UpdateStatement) -> list[_Range]:
        """List the ranges. Their operands are the products, the lengths, then ⟨x, y⟩ for each public y."""
        place = {pair: index for index, pair in enumerate(map(tuple, np.transpose(self._pairs).tolist()))}
        least = MIN_SQUARED_LENGTH if statement.full_length else 0
        ranges = [_Range("length", {place[0, 0]: 1}, -least, MAX_LENGTH**2 - least)]
        shared, public = 0, 0
        for cosine in statement.cosines:
            name, longest = cosine.name, cosine.max_length
            widest = 2 * MAX_LENGTH * longest
            if cosine.public is None:
                length = len(place) + shared
                shared += 1
                product, excess = place[0, shared], place[shared, shared]
                ranges += [
                    _Range(name, {length: 1}, 0, longest),
                    _Range(name, {excess: 1}, 0, 2 * longest),
                    _Range(name, {length: 2, excess: -1}, 0, 2 * longest),
                    *(_Range(name, {product: a, length: b}, 0, widest) for a, b in cosine.limits),
                ]
            else:
                product = len(place) + self._lengths + public
                public += 1
                root = math.isqrt(np.square(cosine.public, dtype=np.int64).sum())
                ranges += [_Range(name, {product: a}, b * root, widest) for a, b in cosine.limits]
        return ranges

    def _ranged(self, update: Vec, products: Vec, lengths: Vec, projections: Vec, shares: int) -> Vec:
        """Return the values that must lie in the ranges, then those of the wraparound checks."""
        field, one = self.field, int(self.field.inverse(shares)[0])
        public = [field.sum(field.mul(field.of(vector), update)) for vector in self._public]
        operands = np.concatenate([products, lengths, *public]).tolist()
        values = [
            each.constant * one + sum(weight * operands[index] for index, weight in each.weights.items())
            for each in self._ranges
        ]
        return np.concatenate(
            [field.of(values), field.add(projections, field.of((wraparound.BOUND - 1) * one))]
        )

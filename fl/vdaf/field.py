"""Arithmetic on arrays of elements of the draft's Field64 and Field128 (its section 6.1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isletguard.fl.vdaf.errors import InvalidReportError

Vec = NDArray[Any]
"""An array of reduced field elements, with at least one axis."""


class PrimeField:
    """A prime field whose elements are Python's integers. Operations broadcast as NumPy's do."""

    def __init__(self, modulus: int, encoded_size: int) -> None:
        self.modulus = modulus
        self.encoded_size = encoded_size

    def of(self, integers: ArrayLike) -> Vec:
        """Return integers of any sign as field elements."""
        return np.array(integers, object, ndmin=1) % self.modulus

    def signed(self, elements: Vec) -> NDArray[Any]:
        """Return the integers nearest to zero that the elements stand for."""
        return np.where(elements > self.modulus // 2, elements - self.modulus, elements)

    def zeros(self, shape: int | tuple[int, ...]) -> Vec:
        return self.of(np.zeros(shape, np.int64))

    def inverse(self, integer: int) -> Vec:
        return self.of(pow(integer, -1, self.modulus))

    def root_of_unity(self, order: int) -> int:
        """Return the draft's primitive root of an order that is a power of two."""
        return pow(7, (self.modulus - 1) // order, self.modulus)

    def add(self, a: Vec, b: Vec) -> Vec:
        return (a + b) % self.modulus

    def sub(self, a: Vec, b: Vec) -> Vec:
        return (a - b) % self.modulus

    def mul(self, a: Vec, b: Vec) -> Vec:
        return a * b % self.modulus

    def sum(self, terms: Vec | Sequence[Vec]) -> Vec:
        """Add along the first axis. The sum of a vector is a vector of one element."""
        return self.of(np.sum(terms, axis=0))

    def matmul(self, a: Vec, b: Vec) -> Vec:
        """Multiply two matrices."""
        return a @ b % self.modulus

    def powers(self, bases: Vec, count: int) -> Vec:
        """Return a row for each base, with its powers from the first to the `count`th."""
        rows = bases[:, None]
        while rows.shape[1] < count:
            rows = np.hstack([rows, self.mul(rows, rows[:, -1:])])
        return rows[:, :count]

    def encode(self, elements: Vec) -> bytes:
        return b"".join(element.to_bytes(self.encoded_size, "little") for element in elements)

    def decode(self, encoded: bytes, length: int) -> Vec:
        """Parse exactly `length` elements, each below the modulus."""
        size = length * self.encoded_size
        if len(encoded) != size:
            raise InvalidReportError(f"a vector has {len(encoded)} bytes, where {size} are needed")
        elements = self.unpack(encoded)
        if (elements >= self.modulus).any():
            raise InvalidReportError("a vector has an element that is not below the modulus")
        return elements

    def unpack(self, encoded: bytes) -> NDArray[Any]:
        """Read little-endian integers of an element's size, which may exceed the modulus."""
        size = self.encoded_size
        starts = range(0, len(encoded), size)
        return np.array([int.from_bytes(encoded[start : start + size], "little") for start in starts], object)


_MODULUS = np.uint64(2**64 - 2**32 + 1)
_LOW = np.uint64(2**32 - 1)  # the mask of a word's lower half, and also 2^64 in the field
MAX_TERMS = 2**21
"""The most products of two 16-bit limbs whose sum a float64 holds exactly."""


class Field64(PrimeField):
    """The field of 2^64 − 2^32 + 1 elements, on unsigned 64-bit words that wrap around."""

    def __init__(self) -> None:
        super().__init__(int(_MODULUS), 8)

    def of(self, integers: ArrayLike) -> Vec:
        if isinstance(integers, np.ndarray) and integers.dtype.kind == "i":
            return integers.astype(np.uint64) - _LOW * (integers < 0)
        return super().of(integers).astype(np.uint64)

    def signed(self, elements: Vec) -> NDArray[np.int64]:
        return (elements + _LOW * (elements > _MODULUS // 2)).astype(np.int64)

    def add(self, a: Vec, b: Vec) -> Vec:
        return self.sub(a, _MODULUS - b)

    def sub(self, a: Vec, b: Vec) -> Vec:
        return a - b + _MODULUS * (a < b)

    def mul(self, a: Vec, b: Vec) -> Vec:
        a_low, a_high, b_low, b_high = a & _LOW, a >> 32, b & _LOW, b >> 32
        first = a_low * b_high + (a_low * b_low >> 32)
        second = a_high * b_low + (first & _LOW)
        return self._reduce(a * b, a_high * b_high + (first >> 32) + (second >> 32))

    def sum(self, terms: Vec | Sequence[Vec]) -> Vec:
        terms = np.asarray(terms)
        low, high = np.atleast_1d((terms & _LOW).sum(axis=0), (terms >> 32).sum(axis=0))
        return self.add(low, self._reduce(high << 32, high >> 32))

    def matmul(self, a: Vec, b: Vec) -> Vec:
        """Multiply two matrices by 16-bit limbs in floating point, which is exact up to MAX_TERMS terms."""
        (rows, terms), columns = a.shape, b.shape[1]
        if terms > MAX_TERMS:
            raise ValueError(f"a product of matrices is exact for {MAX_TERMS} terms, not {terms}")
        product = (_limbs(a.T).T @ _limbs(b)).astype(np.int64).reshape(rows, 4, columns, 4)
        by_weight = np.zeros((7, rows, columns), np.int64)
        for limb in range(4):
            by_weight[limb : limb + 4] += product[:, limb].transpose(2, 0, 1)
        # In the field 2^64 = 2^32 − 1, 2^80 = 2^48 − 2^16 and 2^96 = −1.
        by_weight[2:4] += by_weight[4:6]
        by_weight[0:2] -= by_weight[4:6]
        by_weight[0] -= by_weight[6]
        return self.from_limbs(by_weight[:4], 16)

    def from_limbs(self, limbs: NDArray[np.int64], bits: int) -> Vec:
        """Return the sum of limbs[i] × 2^(i × bits), for signed limbs and shifts below 64."""
        total = self.of(limbs[0])
        for index in range(1, len(limbs)):
            limb, shift = self.of(limbs[index]), index * bits
            total = self.add(total, self._reduce(limb << shift, limb >> 64 - shift))
        return total

    def encode(self, elements: Vec) -> bytes:
        return elements.astype("<u8", copy=False).tobytes()

    def unpack(self, encoded: bytes) -> NDArray[np.uint64]:
        return np.frombuffer(encoded, "<u8").astype(np.uint64)

    def _reduce(self, low: Vec, high: Vec) -> Vec:
        """Return low + high × 2^64, using 2^64 = 2^32 − 1 and 2^96 = −1."""
        low = np.minimum(low, low - _MODULUS)
        return self.add(self.sub(low, high >> 32), (high & _LOW) * _LOW)


def _limbs(matrix: Vec) -> NDArray[np.float64]:
    """Return a matrix with four columns for each of the given one: its limbs, the lowest first."""
    return np.ascontiguousarray(matrix, "<u8").view("<u2").astype(np.float64)


FIELD64 = Field64()
FIELD128 = PrimeField(2**66 * 4611686018427387897 + 1, 16)

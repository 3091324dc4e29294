"""The draft's validity circuits SumVec and Histogram (its section 7.4), and their encoding of ranges."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from isletguard.fl.vdaf.errors import StatementError
from isletguard.fl.vdaf.field import PrimeField, Vec
from isletguard.fl.vdaf.flp import Circuit, ParallelSum

M = TypeVar("M")
MAX_MEASUREMENT = 2**48 - 1
"""Keeps the sum of 2^15 measurements below half of the smaller modulus."""


class RangeEncoding:
    """Writes integers as bits, so that any bits at all stand for integers from 0 to their maxima.

    The weights are powers of two, but for the last, which brings their sum to the maximum.
    """

    def __init__(self, field: PrimeField, maxima: Sequence[int]) -> None:
        if not len(maxima) or not all(0 < maximum <= MAX_MEASUREMENT for maximum in maxima):
            raise ValueError(f"maxima are needed, each from 1 to {MAX_MEASUREMENT}")
        self._field = field
        self.maxima = np.array(maxima, np.int64)
        self._last = np.array([int(maximum).bit_length() - 1 for maximum in maxima])
        self._places = np.arange(self._last.max() + 1)
        self._is_last = self._places == self._last[:, None]
        self._used = self._places <= self._last[:, None]
        self._last_weights = self.maxima - (1 << self._last) + 1
        self._weights = field.of(np.where(self._is_last, self._last_weights[:, None], 1 << self._places))
        self.length = int(self._used.sum())

    def encode(self, integers: NDArray[np.int64]) -> Vec:
        large = integers >> self._last > 0
        bits = (integers - large * self._last_weights)[:, None] >> self._places & 1
        return self._field.of(np.where(self._is_last, large[:, None], bits)[self._used])

    def decode(self, bits: Vec) -> Vec:
        """Return the weighted sums of the bits, or shares of the sums from shares of the bits."""
        rows = self._field.zeros(self._used.shape)
        rows[self._used] = bits
        return self._field.sum(self._field.mul(rows, self._weights).T)


class BitCircuit(Circuit, Generic[M]):
    """A circuit whose measurement is encoded as bits. It adds up b(b − 1) under random weights."""

    def __init__(self, field: PrimeField, bits: int, chunk_length: int | None) -> None:
        self.field = field
        self.meas_length = bits
        self.gadgets = (ParallelSum(bits, chunk_length) if chunk_length else ParallelSum.fitted(bits),)
        self.joint_rand_length = self.gadgets[0].calls

    @abstractmethod
    def encode(self, measurement: M) -> Vec:
        """Encode a measurement, or raise StatementError."""

    def gadget_inputs(self, meas: Vec, joint_rands: Vec, shares: int) -> list[list[Vec]]:
        field, [gadget] = self.field, self.gadgets
        bits = np.concatenate([meas, field.zeros(gadget.calls * gadget.chunk_length - len(meas))])
        less_one = field.sub(bits, field.inverse(shares))
        weights = field.powers(joint_rands.ravel(), gadget.chunk_length).reshape(len(joint_rands), -1)
        return [[np.column_stack([weighted, less_one])] for weighted in field.mul(weights, bits)]


class SumVec(BitCircuit[Sequence[int]]):
    """Accepts a vector of integers, each from 0 to its own maximum."""

    def __init__(self, field: PrimeField, maxima: Sequence[int], chunk_length: int | None = None) -> None:
        self._ranges = RangeEncoding(field, maxima)
        super().__init__(field, self._ranges.length, chunk_length)
        self.output_length = len(maxima)
        self.parameters = self._ranges.maxima.astype("<u8").tobytes()

    def encode(self, measurement: Sequence[int]) -> Vec:
        integers = np.asarray(measurement)
        if integers.shape != (self.output_length,) or integers.dtype.kind not in "iu":
            raise StatementError("shape")
        if ((integers < 0) | (integers > self._ranges.maxima)).any():
            raise StatementError("range")
        return self._ranges.encode(integers.astype(np.int64))

    def outputs(self, meas: Vec, gadget_sums: Vec, shares: int) -> Vec:
        return gadget_sums

    def truncate(self, meas: Vec) -> Vec:
        return self._ranges.decode(meas)


class Histogram(BitCircuit[int]):
    """Accepts one vote, for one of `length` buckets."""

    eval_output_length = 2

    def __init__(self, field: PrimeField, length: int, chunk_length: int | None = None) -> None:
        super().__init__(field, length, chunk_length)
        self.output_length = length
        self.parameters = length.to_bytes(8, "little")

    def encode(self, measurement: int) -> Vec:
        if measurement not in range(self.output_length):
            raise StatementError("range")
        return self.field.of((np.arange(self.output_length) == measurement).astype(np.int64))

    def outputs(self, meas: Vec, gadget_sums: Vec, shares: int) -> Vec:
        return np.concatenate([gadget_sums, self.field.sub(self.field.sum(meas), self.field.inverse(shares))])

    def truncate(self, meas: Vec) -> Vec:
        return meas

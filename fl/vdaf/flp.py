"""The fully linear proof (FLP) of Boneh et al. (CRYPTO 2019), as the draft's section 7.3 specifies it.

Every circuit here feeds its gadgets with affine functions of the measurement, and uses only the sum of each
gadget's outputs. So all calls of a gadget are one matrix, and polynomials are evaluated by matrix products.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from operator import mul
from typing import Self

import numpy as np

from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.field import PrimeField, Vec

_MOST_POINTS = 32


@dataclass(frozen=True)
class ParallelSum:
    """The gadget that adds `chunk_length` products of two wires, or squares of one, in each call."""

    terms: int
    chunk_length: int
    squares: bool = False

    @classmethod
    def fitted(cls, terms: int, *, squares: bool = False) -> Self:
        """Choose few calls: more would shorten the proof a little, but cost the prover time."""
        points = min(2 << (math.isqrt(terms) // 8).bit_length(), _MOST_POINTS)
        return cls(terms, -(-terms // (points - 1)), squares)

    @property
    def calls(self) -> int:
        return -(-self.terms // self.chunk_length)

    @property
    def arity(self) -> int:
        return self.chunk_length * (1 if self.squares else 2)

    @property
    def points(self) -> int:
        """The number of values that define a wire polynomial: its seed, each call, and zeros."""
        return 1 << self.calls.bit_length()

    @property
    def proof_length(self) -> int:
        return self.arity + 2 * self.points - 1

    def factors(self, wires: Vec) -> tuple[Vec, Vec]:
        """Return the left and the right factors among the wires on the last axis."""
        return (wires, wires) if self.squares else (wires[..., 0::2], wires[..., 1::2])

    def wire_values(self, field: PrimeField, seeds: Vec, inputs: Vec) -> Vec:
        """Return a column for each wire polynomial, with its values at the roots of unity."""
        zeros = field.zeros((self.points - 1) * self.arity - inputs.size)
        return np.concatenate([seeds, inputs.ravel(), zeros]).reshape(self.points, self.arity)


class Circuit(ABC):
    """A validity circuit, whose outputs are all zero for a valid measurement.

    It also runs on one of `shares` additive shares, and then divides its constants by that number.
    """

    field: PrimeField
    gadgets: tuple[ParallelSum, ...]
    meas_length: int
    output_length: int
    joint_rand_length: int
    eval_output_length = 1
    parameters: bytes
    """Tells this circuit from any other of its class."""

    @abstractmethod
    def gadget_inputs(self, meas: Vec, joint_rands: Vec, shares: int) -> list[list[Vec]]:
        """Return, for each row of joint randomness and each gadget, the inputs of all calls in order."""

    @abstractmethod
    def outputs(self, meas: Vec, gadget_sums: Vec, shares: int) -> Vec:
        """Return the circuit's outputs, given the sum of each gadget's outputs."""

    @abstractmethod
    def truncate(self, meas: Vec) -> Vec:
        """Return the part of an encoded measurement that is aggregated."""


class Flp:
    """Proves and checks a circuit. Randomness, proofs and verifiers have a row for each proof."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.field = circuit.field
        gadgets, outputs = circuit.gadgets, circuit.eval_output_length
        self.prove_rand_length = sum(gadget.arity for gadget in gadgets)
        self.query_rand_length = len(gadgets) + (outputs if outputs > 1 else 0)
        self.proof_length = sum(gadget.proof_length for gadget in gadgets)
        self.verifier_length = 1 + sum(gadget.arity + 1 for gadget in gadgets)

    def prove(self, meas: Vec, prove_rands: Vec, joint_rands: Vec) -> Vec:
        """Return the proofs: for each gadget, its wire seeds and the values of its polynomial."""
        gadgets, proofs = self.circuit.gadgets, []
        for rand, inputs in zip(prove_rands, self.circuit.gadget_inputs(meas, joint_rands, 1), strict=True):
            all_seeds = split(rand, [gadget.arity for gadget in gadgets])
            for gadget, seeds, wires in zip(gadgets, all_seeds, inputs, strict=True):
                proofs += [seeds, self._gadget_poly(gadget, gadget.wire_values(self.field, seeds, wires))]
        return np.concatenate(proofs).reshape(len(prove_rands), -1)

    def query(self, meas: Vec, proofs: Vec, query_rands: Vec, joint_rands: Vec, shares: int) -> Vec:
        """Return shares of the verifiers, from shares of the measurement and of the proofs."""
        field, gadgets, verifiers = self.field, self.circuit.gadgets, []
        all_inputs = self.circuit.gadget_inputs(meas, joint_rands, shares)
        for proof, rand, inputs in zip(proofs, query_rands, all_inputs, strict=True):
            weights, points = rand[: -len(gadgets)], rand[-len(gadgets) :].tolist()
            parts = split(proof, [gadget.proof_length for gadget in gadgets])
            sums, tests = zip(*map(self._query_gadget, gadgets, parts, inputs, points), strict=True)
            outputs = self.circuit.outputs(meas, np.concatenate(sums), shares)
            verifiers += [field.sum(field.mul(weights, outputs)) if len(weights) else outputs, *tests]
        return np.concatenate(verifiers).reshape(len(proofs), -1)

    def decide(self, verifiers: Vec) -> bool:
        """Say whether, in every proof, the circuit's output is zero and each gadget passes its test."""
        gadgets = self.circuit.gadgets
        outputs, *tests = split(verifiers, [1, *(gadget.arity + 1 for gadget in gadgets)])
        return not outputs.any() and all(
            np.array_equal(self.field.sum(self.field.mul(*gadget.factors(test[:, :-1])).T), test[:, -1])
            for gadget, test in zip(gadgets, tests, strict=True)
        )

    def _gadget_poly(self, gadget: ParallelSum, wires: Vec) -> Vec:
        """Return the gadget polynomial's values at all but the last root of twice the wires' order.

        At a point with Lagrange basis l, the value is l·G·l, where G holds the inner products of the calls.
        """
        field = self.field
        left, right = gadget.factors(wires)
        products, bases = field.matmul(left, right.T), _odd_bases(field, gadget.points)
        between = field.sum(field.mul(field.matmul(bases, products), bases).T)
        return np.column_stack([products.diagonal(), between]).ravel()[:-1]

    def _query_gadget(self, gadget: ParallelSum, proof: Vec, inputs: Vec, point: int) -> tuple[Vec, Vec]:
        """Return the sum of a gadget's outputs, and its wire and gadget polynomials at `point`."""
        field, modulus = self.field, self.field.modulus
        if pow(point, gadget.points, modulus) == 1:
            raise InvalidReportError("the test point is a root of unity, and would reveal a wire")
        wires = gadget.wire_values(field, proof[: gadget.arity], inputs)
        wire_checks = field.matmul(field.of([_basis(field, gadget.points, point)]), wires)[0]

        # The coefficient of the highest power is zero, which gives the value that the proof leaves out.
        values, roots = proof[gadget.arity :].tolist(), _roots(field, 2 * gadget.points)
        values.append(-roots[1] * sum(map(mul, values, roots)))
        gadget_check = field.of(sum(map(mul, values, _basis(field, len(roots), point))))
        return field.of(sum(values[2 : 2 * gadget.calls + 1 : 2])), np.concatenate(
            [wire_checks, gadget_check]
        )


def split(elements: Vec, lengths: list[int]) -> list[Vec]:
    """Cut the last axis into parts of the given lengths."""
    return np.split(elements, list(accumulate(lengths))[:-1], axis=-1)


@cache
def _roots(field: PrimeField, order: int) -> list[int]:
    root = field.root_of_unity(order)
    return [pow(root, exponent, field.modulus) for exponent in range(order)]


def _basis(field: PrimeField, order: int, point: int) -> list[int]:
    """Return the Lagrange basis of the roots of unity at `point`: ω^i / order × ∏ (point − ω^j), j ≠ i."""
    modulus, roots = field.modulus, _roots(field, order)

    def times(product: int, root: int) -> int:
        return product * (point - root) % modulus

    before = accumulate(roots[:-1], times, initial=pow(order, -1, modulus))
    after = reversed(list(accumulate(roots[:0:-1], times, initial=1)))
    return [root * first * last % modulus for root, first, last in zip(roots, before, after, strict=True)]


@cache
def _odd_bases(field: PrimeField, order: int) -> Vec:
    """Return a row for each odd power of the root of twice this order, with the Lagrange basis there."""
    return field.of([_basis(field, order, point) for point in _roots(field, 2 * order)[1::2]])

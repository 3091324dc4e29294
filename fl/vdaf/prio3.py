"""Prio3 with joint randomness and several proofs, as the draft's section 7.2 specifies it.

Messages are bytes in the draft's encodings. Aggregator 0 is the leader, and the others are helpers.
"""

import hmac
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import Generic, Self, TypeVar

from isletguard.fl.vdaf.circuits import BitCircuit, Histogram, SumVec
from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.field import FIELD64, FIELD128, PrimeField, Vec
from isletguard.fl.vdaf.flp import Circuit, Flp
from isletguard.fl.vdaf.xof import SEED_SIZE, Xof

M = TypeVar("M")
VERSION = 18
NONCE_SIZE = 16
FIELD64_PROOFS = 3
"""The number of proofs that the draft demands where Field64 is used with joint randomness."""


class AlgorithmId(IntEnum):
    """Identifies a VDAF in domain separation tags. The draft leaves those from 0xFFFF0000 for private use."""

    SUM_VEC = 3
    HISTOGRAM = 4
    UPDATE = 0xFFFF4947
    SUM_VEC_MULTIPROOF = 0xFFFFFFFF


class XofUsage(IntEnum):
    """Tells the uses of the XOF apart. The first seven are the draft's."""

    MEAS_SHARE = 1
    PROOF_SHARE = 2
    JOINT_RANDOMNESS = 3
    PROVE_RANDOMNESS = 4
    QUERY_RANDOMNESS = 5
    JOINT_RAND_SEED = 6
    JOINT_RAND_PART = 7
    WRAPAROUND_RANDOMNESS = 8
    WRAPAROUND_SEED = 9
    WRAPAROUND_PART = 10


@dataclass(frozen=True, eq=False, repr=False)
class ReportOutput:
    """What a report adds to a sum: all of it on the device, and a share of it at an aggregator."""

    values: Vec
    tag: bytes
    """Commits to the shares without revealing them, and is the same for all parties."""

    def encode(self, field: PrimeField) -> bytes:
        return self.tag + field.encode(self.values)

    @classmethod
    def decode(cls, field: PrimeField, encoded: bytes, length: int) -> Self:
        return cls(field.decode(encoded[SEED_SIZE:], length), encoded[:SEED_SIZE])


@dataclass(frozen=True, eq=False, repr=False)
class VerifyState:
    """What an aggregator keeps until the verifier message comes."""

    out_share: Vec
    joint_rand_seed: bytes


class Vdaf(ABC, Generic[M]):
    """Shards measurements and verifies their shares. A subclass says how a measurement is encoded."""

    part_size = SEED_SIZE

    def __init__(self, algorithm: AlgorithmId, circuit: Circuit, proofs: int, shares: int = 2) -> None:
        self.algorithm, self.proofs, self.shares = algorithm, proofs, shares
        self.flp = Flp(circuit)
        self.field = circuit.field
        self.output_length = circuit.output_length
        self.parameters = algorithm.to_bytes(4) + circuit.parameters
        self.rand_size = 2 * SEED_SIZE * shares
        self.public_share_size = self.part_size * shares
        self._leader_length = circuit.meas_length + proofs * self.flp.proof_length
        self.leader_share_size = self._leader_length * self.field.encoded_size + SEED_SIZE
        self.helper_share_size = 2 * SEED_SIZE

    @abstractmethod
    def encode(self, ctx: bytes, measurement: M, nonce: bytes, rand: bytes) -> tuple[Vec, Vec]:
        """Return the encoded measurement, and the circuit's input. Raise StatementError if it is invalid."""

    def shard(
        self, ctx: bytes, measurement: M, nonce: bytes, rand: bytes
    ) -> tuple[bytes, list[bytes], ReportOutput]:
        """Return the public share, each aggregator's input share, and what their output shares add up to."""
        _check_size("nonce", nonce, NONCE_SIZE)
        _check_size("randomness", rand, self.rand_size)
        field, flp = self.field, self.flp
        meas, circuit_input = self.encode(ctx, measurement, nonce, rand)
        meas_shares, blinds = self._share(ctx, meas, rand)
        public_share = b"".join(
            self._joint_rand_part(ctx, agg_id, blinds[agg_id], meas_shares[agg_id], nonce)
            for agg_id in range(self.shares)
        )
        seed = self._joint_rand_seed(ctx, _cut(public_share, self.part_size))
        prove_rands = self._rows(rand[-SEED_SIZE:], XofUsage.PROVE_RANDOMNESS, ctx, flp.prove_rand_length)
        proofs = flp.prove(circuit_input, prove_rands, self._joint_rands(ctx, seed))
        helper_shares = _cut(rand, self.helper_share_size)[:-1]
        for agg_id, share in enumerate(helper_shares, 1):
            proofs = field.sub(proofs, self._helper_proofs(ctx, agg_id, share[:SEED_SIZE]))
        leader_share = field.encode(meas_shares[0]) + field.encode(proofs.ravel()) + blinds[0]
        return (
            public_share,
            [leader_share, *helper_shares],
            ReportOutput(flp.circuit.truncate(meas), seed[:SEED_SIZE]),
        )

    def verify_init(
        self,
        verify_key: bytes,
        ctx: bytes,
        agg_id: int,
        nonce: bytes,
        public_share: bytes,
        input_share: bytes,
    ) -> tuple[VerifyState, bytes]:
        """Query one aggregator's input share, and return its state and its verifier share."""
        _check_size("verification key", verify_key, SEED_SIZE)
        _check_size("nonce", nonce, NONCE_SIZE)
        _check_size("public share", public_share, self.public_share_size)
        flp = self.flp
        meas, proofs = self._expand(ctx, agg_id, input_share)
        parts = _cut(public_share, self.part_size)
        parts[agg_id] = self._joint_rand_part(ctx, agg_id, input_share[-SEED_SIZE:], meas, nonce)
        seed = self._joint_rand_seed(ctx, parts)
        query_rands = self._rows(verify_key, XofUsage.QUERY_RANDOMNESS, ctx, flp.query_rand_length, nonce)
        circuit_input = self._circuit_input(ctx, meas, seed)
        verifiers = flp.query(circuit_input, proofs, query_rands, self._joint_rands(ctx, seed), self.shares)
        return VerifyState(flp.circuit.truncate(meas), seed), self.field.encode(verifiers.ravel()) + parts[
            agg_id
        ]

    def verifier_shares_to_message(self, ctx: bytes, verifier_shares: Sequence[bytes]) -> bytes:
        """Decide the proofs from each aggregator's verifier share, and return the joint randomness seed."""
        length, size = self.proofs * self.flp.verifier_length, self.part_size
        verifiers = self.field.sum([self.field.decode(share[:-size], length) for share in verifier_shares])
        if not self.flp.decide(verifiers.reshape(self.proofs, -1)):
            raise InvalidReportError("the proof does not hold")
        return self._joint_rand_seed(ctx, [share[-size:] for share in verifier_shares])

    def verify_next(self, state: VerifyState, message: bytes) -> ReportOutput:
        """Release the output share, if all aggregators used the joint randomness that the shares give."""
        if not hmac.compare_digest(message, state.joint_rand_seed):
            raise InvalidReportError("the proof was not made with the joint randomness of its shares")
        return ReportOutput(state.out_share, message[:SEED_SIZE])

    def unshard(self, agg_shares: Sequence[Vec]) -> list[int]:
        """Add the aggregators' sums of output shares. Noise can make a result negative."""
        return self.field.signed(self.field.sum(agg_shares)).tolist()

    def _xof(self, seed: bytes, usage: XofUsage, ctx: bytes, binder: bytes = b"") -> Xof:
        return Xof(seed, bytes([VERSION, 0]) + self.algorithm.to_bytes(4) + usage.to_bytes(2) + ctx, binder)

    def _rows(self, seed: bytes, usage: XofUsage, ctx: bytes, length: int, binder: bytes = b"") -> Vec:
        """Expand a seed into a row of `length` elements for each proof."""
        xof = self._xof(seed, usage, ctx, bytes([self.proofs]) + binder)
        return xof.next_vec(self.field, self.proofs * length).reshape(self.proofs, length)

    def _helper_meas(self, ctx: bytes, agg_id: int, seed: bytes, length: int) -> Vec:
        return self._xof(seed, XofUsage.MEAS_SHARE, ctx, bytes([agg_id])).next_vec(self.field, length)

    def _helper_proofs(self, ctx: bytes, agg_id: int, seed: bytes) -> Vec:
        return self._rows(seed, XofUsage.PROOF_SHARE, ctx, self.flp.proof_length, bytes([agg_id]))

    def _share(self, ctx: bytes, meas: Vec, rand: bytes) -> tuple[list[Vec], list[bytes]]:
        """Return each aggregator's share of a measurement, or of the start of one, and each one's blind."""
        *helper_seeds, leader_blind, _ = _cut(rand, SEED_SIZE)
        helpers = [
            self._helper_meas(ctx, agg_id, seed, len(meas))
            for agg_id, seed in enumerate(helper_seeds[0::2], 1)
        ]
        return [reduce(self.field.sub, helpers, meas), *helpers], [leader_blind, *helper_seeds[1::2]]

    def _expand(self, ctx: bytes, agg_id: int, input_share: bytes) -> tuple[Vec, Vec]:
        """Return the shares of the measurement and of the proofs that an input share stands for."""
        length, content = self.flp.circuit.meas_length, input_share[:-SEED_SIZE]
        _check_size("input share", input_share, self.helper_share_size if agg_id else self.leader_share_size)
        if agg_id:
            return self._helper_meas(ctx, agg_id, content, length), self._helper_proofs(ctx, agg_id, content)
        elements = self.field.decode(content, self._leader_length)
        return elements[:length], elements[length:].reshape(self.proofs, -1)

    def _part(
        self, usage: XofUsage, ctx: bytes, agg_id: int, blind: bytes, share: Vec, nonce: bytes
    ) -> bytes:
        return self._xof(blind, usage, ctx, bytes([agg_id]) + nonce + self.field.encode(share)).next()

    def _seed(self, usage: XofUsage, ctx: bytes, parts: Sequence[bytes]) -> bytes:
        return self._xof(bytes(SEED_SIZE), usage, ctx, b"".join(parts)).next()

    def _joint_rand_part(self, ctx: bytes, agg_id: int, blind: bytes, meas: Vec, nonce: bytes) -> bytes:
        return self._part(XofUsage.JOINT_RAND_PART, ctx, agg_id, blind, meas, nonce)

    def _joint_rand_seed(self, ctx: bytes, parts: Sequence[bytes]) -> bytes:
        return self._seed(XofUsage.JOINT_RAND_SEED, ctx, parts)

    def _joint_rands(self, ctx: bytes, seed: bytes) -> Vec:
        return self._rows(
            seed[:SEED_SIZE], XofUsage.JOINT_RANDOMNESS, ctx, self.flp.circuit.joint_rand_length
        )

    def _circuit_input(self, ctx: bytes, meas: Vec, seed: bytes) -> Vec:
        return meas


class Prio3(Vdaf[M]):
    """The VDAF of a circuit that encodes measurements by itself."""

    def __init__(self, algorithm: AlgorithmId, circuit: BitCircuit[M], proofs: int, shares: int = 2) -> None:
        super().__init__(algorithm, circuit, proofs, shares)
        self._circuit = circuit

    def encode(self, ctx: bytes, measurement: M, nonce: bytes, rand: bytes) -> tuple[Vec, Vec]:
        meas = self._circuit.encode(measurement)
        return meas, meas


def bounded_sums(maxima: Sequence[int]) -> Prio3[Sequence[int]]:
    """Return the VDAF that adds vectors of integers, each integer from 0 to its maximum."""
    return Prio3(AlgorithmId.SUM_VEC_MULTIPROOF, SumVec(FIELD64, maxima), FIELD64_PROOFS)


def histogram(buckets: int) -> Prio3[int]:
    """Return Prio3Histogram, which counts the votes for each bucket."""
    return Prio3(AlgorithmId.HISTOGRAM, Histogram(FIELD128, buckets), 1)


def _cut(content: bytes, size: int) -> list[bytes]:
    return [content[start : start + size] for start in range(0, len(content), size)]


def _check_size(name: str, content: bytes, size: int) -> None:
    if len(content) != size:
        raise InvalidReportError(f"the {name} has {len(content)} bytes, where {size} are needed")

"""The VDAF for model updates. It follows PINE (draft-chen-cfrg-vdaf-pine), which extends Prio3.

Joint randomness has two stages. The shares of the update give the vectors of the wraparound checks. The
shares of the whole measurement, with the results of those checks, give the randomness of the proofs. So each
part and each seed is two of Prio3's: that of the proofs, then that of the wraparound checks.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from isletguard.core.signals import Integers
from isletguard.fl.vdaf import wraparound
from isletguard.fl.vdaf.errors import StatementError
from isletguard.fl.vdaf.field import Vec
from isletguard.fl.vdaf.prio3 import FIELD64_PROOFS, AlgorithmId, ReportOutput, Vdaf, XofUsage
from isletguard.fl.vdaf.statement import UpdateStatement
from isletguard.fl.vdaf.update_circuit import UpdateCircuit
from isletguard.fl.vdaf.xof import SEED_SIZE


class Pine(Vdaf[Integers]):
    """Shards and verifies updates that keep a statement. An output is the update, then its fingerprint.

    `shared` has each vector that `statement.shared` names: whole on the device, and as a share at an
    aggregator. Its tag must commit to it, so that it is fixed before the joint randomness. `binder` is
    anything else on which a device and the aggregators must agree.
    """

    part_size = 2 * SEED_SIZE

    def __init__(
        self,
        statement: UpdateStatement,
        shared: Mapping[str, ReportOutput] | None = None,
        binder: bytes = b"",
    ) -> None:
        self.circuit = UpdateCircuit(statement)
        super().__init__(AlgorithmId.UPDATE, self.circuit, FIELD64_PROOFS)
        self._dimension = statement.dimension
        outputs = [(shared or {})[name] for name in statement.shared]
        if any(len(output.tag) != SEED_SIZE or len(output.values) < self._dimension for output in outputs):
            raise ValueError(
                f"a shared vector needs {self._dimension} elements and a tag of {SEED_SIZE} bytes"
            )
        vectors = [output.values[: self._dimension] for output in outputs]
        self._shared = np.array(vectors, np.uint64).reshape(-1, self._dimension)
        self._tags = b"".join(output.tag for output in outputs)
        self.parameters += self._tags + binder

    def encode(self, ctx: bytes, measurement: Integers, nonce: bytes, rand: bytes) -> tuple[Vec, Vec]:
        if measurement.shape != (self._dimension,) or measurement.dtype.kind != "i":
            raise StatementError("shape")
        update = self.field.of(measurement)
        shares, blinds = self._share(ctx, update, rand)
        parts = [
            self._wraparound_part(ctx, agg_id, blinds[agg_id], shares[agg_id], nonce) for agg_id in (0, 1)
        ]
        projections = self._project(ctx, update, self._seed(XofUsage.WRAPAROUND_SEED, ctx, parts))
        meas = self.circuit.encode(update, projections, self._shared)
        return meas, np.concatenate([meas, projections, *self._shared])

    def _circuit_input(self, ctx: bytes, meas: Vec, seed: bytes) -> Vec:
        return np.concatenate([meas, self._project(ctx, meas, seed[SEED_SIZE:]), *self._shared])

    def _project(self, ctx: bytes, meas: Vec, seed: bytes) -> Vec:
        return wraparound.project(
            meas[: self._dimension], self._xof(seed, XofUsage.WRAPAROUND_RANDOMNESS, ctx)
        )

    def _wraparound_part(self, ctx: bytes, agg_id: int, blind: bytes, meas: Vec, nonce: bytes) -> bytes:
        return self._part(XofUsage.WRAPAROUND_PART, ctx, agg_id, blind, meas[: self._dimension], nonce)

    def _joint_rand_part(self, ctx: bytes, agg_id: int, blind: bytes, meas: Vec, nonce: bytes) -> bytes:
        arguments = ctx, agg_id, blind, meas, nonce
        return super()._joint_rand_part(*arguments) + self._wraparound_part(*arguments)

    def _joint_rand_seed(self, ctx: bytes, parts: Sequence[bytes]) -> bytes:
        of_wraparound = self._seed(XofUsage.WRAPAROUND_SEED, ctx, [part[SEED_SIZE:] for part in parts])
        return super()._joint_rand_seed(ctx, [*parts, self._tags]) + of_wraparound

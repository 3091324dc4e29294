"""The draft's extendable-output function XofTurboShake128 (its section 6.2), on PyCryptodome."""

import numpy as np
from Crypto.Hash import TurboSHAKE128

from isletguard.fl.vdaf.field import PrimeField, Vec

SEED_SIZE = 32


class Xof:
    """A stream of pseudorandom bytes that a seed, a domain separation tag and a binder determine."""

    def __init__(self, seed: bytes, dst: bytes, binder: bytes = b"") -> None:
        message = len(dst).to_bytes(2, "little") + dst + bytes([len(seed)]) + seed + binder
        self._stream = TurboSHAKE128.new(domain=1, data=message)

    def next(self, size: int = SEED_SIZE) -> bytes:
        return self._stream.read(size)

    def next_vec(self, field: PrimeField, length: int) -> Vec:
        """Draw uniform field elements, by skipping each integer that is not below the modulus."""
        elements = field.zeros(0)
        while missing := length - len(elements):
            drawn = field.unpack(self.next(missing * field.encoded_size))
            elements = np.concatenate([elements, drawn[drawn < field.modulus]])
        return elements

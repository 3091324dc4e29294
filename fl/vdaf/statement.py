"""What a device proves about its update: limits on its length, and on its cosines with other vectors."""

import hashlib
import json
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from isletguard.core.errors import InputError
from isletguard.core.signals import Floats, Integers
from isletguard.fl.vdaf.errors import StatementError
from isletguard.fl.vdaf.fingerprints import KEY

MAX_LENGTH = 2**16
MIN_SQUARED_LENGTH = 2**32 - 2**27
LENGTH = round(0.992 * MAX_LENGTH)
"""The length to which an update is scaled. It lies midway between the limits, so that rounding is safe."""

MAX_DIMENSION = 2**21
MAX_UPDATES = 2**14


def quantize(change: Floats) -> NDArray[np.int64]:
    """Scale a change to LENGTH and round it. Raise StatementError if it is zero or not finite."""
    values = np.asarray(change, np.float64).ravel()
    largest = np.abs(values).max(initial=0)
    if not 0 < largest < math.inf:
        raise StatementError("length")
    values = values / largest
    # An exact sum, so that every machine rounds a public vector to the same integers.
    return np.rint(values * (LENGTH / math.sqrt(math.fsum((values * values).tolist())))).astype(np.int64)


def is_within(vector: Integers, length: int) -> bool:
    """Say whether a vector of integers is at most `length` long, for lengths up to 2^30."""
    # The rough sum rules out an overflow in the exact one.
    rough, exact = vector.astype(np.float64), vector.astype(np.int64)
    return bool(rough @ rough <= 2 * length**2 and exact @ exact <= length**2)


@dataclass(frozen=True, eq=False)
class Cosine:
    """Limits the cosine of an update x with a vector y, taken as ⟨x, y⟩ / (LENGTH × ⌊|y|⌋).

    The vector is `public`, or else the aggregators hold shares of it. It is no longer than a sum of `updates`
    updates can be.
    """

    name: str
    at_least: float | None = None
    at_most: float | None = None
    public: Integers | None = field(default=None, repr=False)
    updates: int = 1

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.at_least, self.at_most) if limit is not None]
        if not limits or limits != sorted(limits) or not all(-1 <= limit <= 1 for limit in limits):
            raise InputError(
                f"the cosine {self.name!r} needs a lower or an upper limit from -1 to 1, in order"
            )
        if not 1 <= self.updates <= MAX_UPDATES:
            raise InputError(f"the vector of {self.name!r} can be a sum of 1 to {MAX_UPDATES:,} updates")
        if self.public is not None and not (
            self.public.dtype.kind == "i" and is_within(self.public, self.max_length)
        ):
            raise InputError(f"the vector of {self.name!r} must be quantized")

    @property
    def max_length(self) -> int:
        return self.updates * MAX_LENGTH

    @property
    def limits(self) -> list[tuple[int, int]]:
        """Each limit as integers (a, b), for which a⟨x, y⟩ + b⌊|y|⌋ must not be negative."""
        signed = [(1, self.at_least), (-1, self.at_most)]
        return [(sign, -sign * round(limit * LENGTH)) for sign, limit in signed if limit is not None]


@dataclass(frozen=True, eq=False)
class UpdateStatement:
    """Says that `dimension` integers are at most MAX_LENGTH long, and keep the limits of `cosines`."""

    dimension: int
    cosines: tuple[Cosine, ...] = ()
    full_length: bool = True
    """Whether the squared length must also be at least MIN_SQUARED_LENGTH."""
    fingerprinted: bool = False
    """Whether the update comes with its fingerprint. If not, a zero stands in its place."""

    def __post_init__(self) -> None:
        if not 1 <= self.dimension <= MAX_DIMENSION:
            raise InputError(
                f"private training takes models of up to {MAX_DIMENSION:,} weights, not {self.dimension:,}"
            )
        if self.cosines and not self.full_length:
            raise InputError("a cosine can be limited only for an update of full length")
        if len({cosine.name for cosine in self.cosines} - {KEY}) < len(self.cosines):
            raise InputError(f"each cosine needs a name of its own, other than {KEY!r}")
        for cosine in self.cosines:
            if cosine.public is not None and cosine.public.shape != (self.dimension,):
                raise InputError(f"the vector of {cosine.name!r} does not have {self.dimension:,} elements")

    @property
    def shared(self) -> list[str]:
        """The names of the vectors that the aggregators hold in shares. The fingerprint's key is last."""
        return [cosine.name for cosine in self.cosines if cosine.public is None] + [KEY] * self.fingerprinted

    def digest(self) -> bytes:
        """Return the SHA-256 of all that the statement says."""
        cosines = [(each.name, each.limits, each.updates, each.public is None) for each in self.cosines]
        digest = hashlib.sha256(
            json.dumps([self.dimension, self.full_length, self.fingerprinted, cosines]).encode()
        )
        for cosine in self.cosines:
            if cosine.public is not None:
                digest.update(cosine.public.astype("<i8").tobytes())
        return digest.digest()

"""The public terms of a private run. The provider drafts them, the helper signs, and members check."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from isletguard.core.signals import Integers
from isletguard.core.values import Value
from isletguard.fl.messages import FEWEST_EXAMPLES, Hash
from isletguard.fl.network import Tier
from isletguard.fl.private.privacy import Noise
from isletguard.fl.vdaf.statement import LENGTH, MAX_DIMENSION, MAX_LENGTH, is_within

FEWEST_MEMBERS = 3
"""Of a sum of two, each member could subtract its own part and see the other's."""
MAX_EXAMPLES = 2**20
MODEL_UNIT = 2.0**-40
"""The aggregators hold shares of a model's distance from the initial one, as integers in this unit."""
_STEP_LEVELS = 32


def to_multiplier(step: float) -> int:
    """Return the integer that scales an update to this length, in MODEL_UNIT."""
    return max(round(step / LENGTH / MODEL_UNIT), 1)


class CosineLimits(Value):
    """The limits that screening sets on the cosines of a change."""

    reference: float = Field(ge=-1, le=1)
    """The least with the reference change, for a change of the initial model."""
    previous: float | None = Field(ge=-1, le=1)
    """The least with the member's last counted change, if there is a limit."""
    last_sum: float = Field(ge=-1, le=1)
    """The greatest with the last sum, which a free-rider echoes."""


class TierTerms(Value):
    """How one tier is trained."""

    dimension: int = Field(ge=1, le=MAX_DIMENSION)
    initial_sha256: Hash
    examples: int = Field(ge=FEWEST_EXAMPLES, le=MAX_EXAMPLES)
    """How many each member draws in a round."""
    multipliers: tuple[PositiveInt, ...] = Field(min_length=1, max_length=10_000)
    """For each round, what the mean update is multiplied by."""
    reference: bytes = Field(max_length=4 * MAX_DIMENSION, repr=False)
    """The change that simulated people make to the initial model. It is empty without screening."""
    limits: CosineLimits

    @property
    def reference_change(self) -> Integers:
        return np.frombuffer(self.reference, "<i4")

    def factor(self, round_: int, weight: int, roster_weight: int) -> int:
        """Return what a round's sum of this `weight` is multiplied by: at most 64 times the tier's unit.

        The provider opens the total of these products. With finer factors it could take the total modulo
        one of them, and so recover the sums of a tier in which it let only a few rounds count.
        """
        unit = max(max(self.multipliers) // (_STEP_LEVELS * roster_weight), 1)
        divisor = unit * max(weight, (roster_weight + 1) // 2)
        return unit * max((self.multipliers[round_ - 1] + divisor // 2) // divisor, 1)

    @model_validator(mode="after")
    def _fits_the_field(self) -> Self:
        if self.reference and not (
            len(self.reference) == 4 * self.dimension and is_within(self.reference_change, MAX_LENGTH)
        ):
            raise ValueError("the reference is not a change of this model")
        if sum(self.multipliers) * MAX_LENGTH >= 2**62:
            raise ValueError("the steps add up to more than a model's shares can hold")
        return self


class Terms(Value):
    """All that the provider chooses of a private run."""

    run_id: bytes = Field(min_length=16, max_length=16)
    design_sha256: Hash
    quorum: int = Field(ge=FEWEST_MEMBERS)
    tiers: Annotated[dict[Tier, TierTerms], Field(min_length=len(Tier))]
    fingerprint_seed_sha256: Hash
    """Commits the provider to its share of the fingerprints' key."""
    noise: Noise | None = None
    """Makes the run differentially private. It then has no screening, fingerprints, stand-ins or scores."""

    @property
    def rounds(self) -> int:
        return len(self.tiers[Tier.ESTIMATOR].multipliers)

    @property
    def screening(self) -> bool:
        return bool(self.tiers[Tier.ESTIMATOR].reference)

    @model_validator(mode="after")
    def _treats_the_tiers_alike(self) -> Self:
        if len({(len(each.multipliers), bool(each.reference)) for each in self.tiers.values()}) > 1:
            raise ValueError("the tiers differ in their rounds or their screening")
        if self.noise and self.screening:
            raise ValueError("the verdicts of screening are not differentially private")
        return self


class Charter(Value):
    """The terms, with the helper's roster and group key. A helper signs one, ever."""

    format: Literal["isletguard-charter/1"] = "isletguard-charter/1"
    terms: Terms
    roster_sha256: Hash
    group_key_sha256: Hash

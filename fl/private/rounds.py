"""What a round of private training leaves behind, and what each member must prove in the next."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from isletguard.core.values import Value
from isletguard.fl import network
from isletguard.fl.messages import DeviceName, Hash
from isletguard.fl.network import Tier, Weights
from isletguard.fl.private.keys import digest
from isletguard.fl.private.terms import MODEL_UNIT, Terms
from isletguard.fl.vdaf import fingerprints
from isletguard.fl.vdaf.field import FIELD64, Vec
from isletguard.fl.vdaf.pine import Pine
from isletguard.fl.vdaf.prio3 import Prio3, ReportOutput, bounded_sums
from isletguard.fl.vdaf.statement import Cosine, UpdateStatement

MAX_FIGURES, MAX_FIGURE = 4096, 2**47 - 1
_TIERS = list(Tier)


class Limit(StrEnum):
    """The limits that a member proves its change to keep."""

    LENGTH = "length"
    REFERENCE = "reference"
    DIRECTION = "direction"
    ECHO = "echo"


class Topic(Value):
    """What a set of reports is about. The helper releases one sum for each kind, tier and round."""

    kind: Literal["update", "validation", "sweep", "test"]
    tier: Tier
    round: PositiveInt
    maxima: Annotated[
        tuple[Annotated[int, Field(ge=1, le=MAX_FIGURE)], ...], Field(max_length=MAX_FIGURES)
    ] = ()
    """The limit on each figure of a report that is not an update."""
    layout_sha256: Hash = bytes(32)
    """Names those figures."""

    def __str__(self) -> str:
        return f"{self.kind}-{self.tier}-{self.round:05}"

    def context(self, charter_sha256: bytes, name: str) -> bytes:
        """Return what a member's report is bound to. It is refused under any other."""
        return charter_sha256 + digest(self) + name.encode()


class CountedUpdate(Value):
    """Names the latest of a member's updates that went into a sum."""

    tier: Tier
    round: PositiveInt
    tag: Hash
    """Commits to its shares."""


class Standing(Value):
    """What both aggregators know of a member after a round."""

    name: DeviceName
    weight: PositiveInt
    passed: int = Field(default=0, ge=0, le=len(Tier))
    """The number of tiers whose reference test it has passed."""
    counted: CountedUpdate | None = None

    def leaf(self) -> bytes:
        """Return its leaf in the round's Merkle tree."""
        return hashlib.sha256(b"\x00" + digest(self)).digest()

    def counted_in(self, tier: Tier, round_: int) -> bool:
        """Return whether its update of this round went into the sum."""
        return self.counted is not None and (self.counted.tier, self.counted.round) == (tier, round_)


class RoundRecord(Value):
    """A round as both aggregators state it. Its hash is the root that the chain records."""

    format: Literal["isletguard-private-round/1"] = "isletguard-private-round/1"
    charter_sha256: Hash
    tier: Tier
    round: PositiveInt
    standings_root: Hash
    weight: NonNegativeInt
    """The total weight in the tier's latest sum. It is zero while the model is the initial one."""
    provider_sha256: Hash
    helper_sha256: Hash
    """The hashes of each aggregator's `ModelShares`."""


class Confirmation(Value):
    """What a member signs when it has opened a round's model and found its fingerprint right."""

    format: Literal["isletguard-confirmation/1"] = "isletguard-confirmation/1"
    record_sha256: Hash
    model_sha256: Hash


@dataclass(frozen=True, eq=False, repr=False)
class ModelShares:
    """The latest sum of updates, and the model's distance from the initial one: whole, or a share of each.

    The last element of each vector is its fingerprint.
    """

    last_sum: Vec
    distance: Vec

    @classmethod
    def initial(cls, dimension: int) -> Self:
        return cls(FIELD64.zeros(dimension + 1), FIELD64.zeros(dimension + 1))

    @classmethod
    def decode(cls, content: bytes, dimension: int) -> Self:
        return cls(*FIELD64.decode(content, 2 * (dimension + 1)).reshape(2, -1))

    def encode(self) -> bytes:
        return FIELD64.encode(self.last_sum) + FIELD64.encode(self.distance)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            FIELD64.add(self.last_sum, other.last_sum), FIELD64.add(self.distance, other.distance)
        )

    def stepped(self, new_sum: Vec, factor: int) -> Self:
        """Return the shares after a round whose updates add up to `new_sum`."""
        step = FIELD64.mul(new_sum, FIELD64.of([factor]))
        return type(self)(new_sum, FIELD64.add(self.distance, step))

    def match(self, key: Vec) -> bool:
        """Return whether both whole vectors have the right fingerprint."""
        return fingerprints.matches(self.last_sum, key) and fingerprints.matches(self.distance, key)


def moved(initial: Weights, distance: Vec) -> Weights:
    """Return the model at a whole `distance`, without its fingerprint, from the initial one."""
    flat = network.flatten(initial) + FIELD64.signed(distance) * MODEL_UNIT
    names = sorted(initial)
    parts = np.split(flat.astype(np.float32), np.cumsum([initial[name].size for name in names])[:-1])
    return {name: part.reshape(initial[name].shape) for name, part in zip(names, parts, strict=True)}


def fingerprint_key(dimension: int, *seeds: bytes) -> Vec:
    """Return the fingerprints' key from both aggregators' seeds, or from one seed that share of it."""
    return FIELD64.sum([fingerprints.key_share(seed, dimension) for seed in seeds])


def entry_test(terms: Terms, tier: Tier, latest: RoundRecord | None, standing: Standing) -> Tier | None:
    """Return the tier whose reference test a member has still to pass before its updates count, if any.

    `latest` is the record of this tier's last round. Until a tier has a sum, its test is part of the round.
    """
    due = _TIERS.index(tier) + bool(latest and latest.weight)
    return _TIERS[standing.passed] if terms.screening and standing.passed < due else None


def update_vdaf(
    terms: Terms,
    tier: Tier,
    latest: RoundRecord | None,
    key: ReportOutput,
    last_sum: Vec,
    previous: ReportOutput | None,
) -> Pine:
    """Return the VDAF for a change of the model that `latest` records, or with None of the initial one.

    `key`, `last_sum` and the member's `previous` change are whole on the device, and shares at an aggregator.
    """
    cosines, shared, limits = [], {fingerprints.KEY: key}, terms.tiers[tier].limits
    if terms.screening and not (latest and latest.weight):
        reference = terms.tiers[tier].reference_change
        cosines.append(Cosine(Limit.REFERENCE, at_least=limits.reference, public=reference))
    elif terms.screening and latest:
        cosines.append(Cosine(Limit.ECHO, at_most=limits.last_sum, updates=latest.weight))
        shared[Limit.ECHO] = ReportOutput(last_sum, digest(latest))
        if previous and limits.previous is not None:
            cosines.append(Cosine(Limit.DIRECTION, at_least=limits.previous))
            shared[Limit.DIRECTION] = previous
    return Pine(UpdateStatement(terms.tiers[tier].dimension, tuple(cosines), fingerprinted=True), shared)


def bounded_update_vdaf(terms: Terms, tier: Tier, weight: int) -> Pine:
    """Return the VDAF for a change under differential privacy, whose one limit no honest member can break.

    It binds the weight, since a member that was told too low a one would let a person count for too much.
    """
    return Pine(UpdateStatement(terms.tiers[tier].dimension, full_length=False), binder=weight.to_bytes(4))


def figures_vdaf(terms: Terms, topic: Topic, weight: int) -> Prio3[Sequence[int]]:
    """Return the VDAF for a member's figures. With noise, it has one vote for each unit of weight."""
    return bounded_sums([maximum * (weight if terms.noise else 1) for maximum in topic.maxima])

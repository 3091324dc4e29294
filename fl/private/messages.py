"""Defines what the provider and a member exchange in private training.

Each request is complete in itself, so a member that was away, or a provider that resumes, needs no other.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, Self

from isletguard.core.values import Value
from isletguard.fl.messages import Hash
from isletguard.fl.network import Tier
from isletguard.fl.private.figures import Figures
from isletguard.fl.private.keys import Ed25519Signature, SealedKey, Secret, Signed
from isletguard.fl.private.rounds import Limit, RoundRecord, Standing

FILES = "files"
"""The ConfigRecord with the bytes that go with a request, or with an answer."""
REPORT = "report"


class PrivateAction(StrEnum):
    """Names the Flower message types of private training."""

    TRAIN = "train.shares"
    VALIDATE = "evaluate.round_shares"
    SWEEP = "evaluate.sweep_shares"
    TEST = "evaluate.test_shares"


class MemberRequest(Value):
    """Tells a member where the run stands."""

    tier: Tier
    records: dict[Tier, Signed[RoundRecord]]
    """The latest round of each tier that has had one."""
    standing: Standing
    siblings: tuple[Hash, ...]
    """The proof that the standing is under the root of the latest record."""
    group_key: SealedKey
    fingerprint_seed: Secret
    """The seed of the provider's share of the fingerprints' key."""


@dataclass(frozen=True)
class RoundFiles:
    """The bytes that go to every member with a request."""

    charter: bytes
    initial_models: dict[Tier, bytes]
    shares: dict[Tier, tuple[bytes, bytes]]
    """For each record, the provider's `ModelShares`, and the helper's under the group key."""

    def pack(self) -> dict[str, bytes]:
        """Return the files by name."""
        files = {"charter": self.charter, **{str(tier): each for tier, each in self.initial_models.items()}}
        for tier, (provider, helper) in self.shares.items():
            files |= {f"{tier}.provider": provider, f"{tier}.helper": helper}
        return files

    @classmethod
    def unpack(cls, files: dict[str, bytes], request: MemberRequest) -> Self:
        """Read the files that `pack` named."""
        shares = {tier: (files[f"{tier}.provider"], files[f"{tier}.helper"]) for tier in request.records}
        return cls(files["charter"], {tier: files[tier] for tier in Tier}, shares)


class UpdateAnswer(Value):
    """Names the limit that a member's change broke, in which case no report goes with it."""

    broken: Limit | None = None


class FiguresAnswer(Value, Generic[Figures]):
    """Goes with a report of scores. It names the figures, and has zero for each."""

    layout: Figures


class ValidationAnswer(FiguresAnswer[Figures], Generic[Figures]):
    """Also confirms which model the member opened."""

    model_sha256: Hash
    signature: Ed25519Signature

"""The results of a finished federation. They name devices, so they stay with the provider."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from pydantic import Field

from isletguard.core.values import Value
from isletguard.fl.messages import Validation
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier
from isletguard.ledger.rewards.allocation import Anonymity
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.screening import RejectionReason

FINAL_CHECKPOINT = "outcome"


class Publication(Value):
    """Where a model was published: its hash, its id in the content store, and its transaction."""

    sha256: bytes
    cid: str  # empty for a model that only the members of private training open
    transaction: str


class RoundResult(Value):
    """A finished round: its model, the fate of each update, and the devices' validation scores."""

    tier: Tier
    round: int
    model: Publication
    accepted: dict[str, int]  # each device's sample count
    refused: dict[str, RejectionReason]
    validation: Validation
    unasked: int = 0  # how many members the round left out


class FederationResult(Value):
    """All that a finished federation hands on to its summary."""

    initial_models: dict[Tier, Publication]
    rounds: tuple[RoundResult, ...]
    detector: Publication
    scores: Scores
    notes: dict[str, int]  # by device
    anonymity: tuple[Anonymity, ...]
    patients: dict[str, int] = Field(default_factory=dict)  # by device; 0.2.0 stored none

    @staticmethod
    def is_stored(checkpoints: Path) -> bool:
        """Return whether the federation with this folder of checkpoints has finished."""
        return Checkpoints(checkpoints).path(FINAL_CHECKPOINT).exists()

    @classmethod
    def load(cls, checkpoints: Path) -> Self:
        """Read the result of a finished federation from its folder of checkpoints."""
        return Checkpoints(checkpoints).load(FINAL_CHECKPOINT, cls)


def model_cids(
    initial_models: Mapping[Tier, Publication], rounds: Iterable[RoundResult]
) -> dict[tuple[Tier, int], str]:
    """Return each model's id in the content store, by tier and round."""
    cids = {(tier, 0): model.cid for tier, model in initial_models.items()}
    return cids | {(each.tier, each.round): each.model.cid for each in rounds}

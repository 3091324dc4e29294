"""What a finished federation hands on, for its summary. It names devices, so it stays with the provider."""

from pathlib import Path
from typing import Self

from isletguard.core.values import Value
from isletguard.fl.messages import Validation
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier
from isletguard.ledger.rewards.allocation import Anonymity
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.screening import RejectionReason

FINAL_CHECKPOINT = "outcome"


class Publication(Value):
    sha256: bytes
    cid: str
    transaction: str


class RoundResult(Value):
    tier: Tier
    round: int
    model: Publication
    accepted: dict[str, int]  # each device's count
    refused: dict[str, RejectionReason]
    validation: Validation


class FederationResult(Value):
    initial_models: dict[Tier, Publication]
    rounds: tuple[RoundResult, ...]
    detector: Publication
    scores: Scores
    notes: dict[str, int]  # by device
    anonymity: tuple[Anonymity, ...]

    @staticmethod
    def is_stored(checkpoints: Path) -> bool:
        """Return whether the federation with this folder of checkpoints has finished."""
        return Checkpoints(checkpoints).path(FINAL_CHECKPOINT).exists()

    @classmethod
    def load(cls, checkpoints: Path) -> Self:
        """Read the result of a finished federation from its folder of checkpoints."""
        return Checkpoints(checkpoints).load(FINAL_CHECKPOINT, cls)

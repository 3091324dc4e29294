"""What a finished federation hands on, for its summary. It names devices, so it stays with the provider."""

from isletguard.core.values import Value
from isletguard.fl.messages import Validation
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier
from isletguard.ledger.rewards.allocation import Anonymity
from isletguard.server.screening import RejectionReason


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

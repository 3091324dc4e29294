"""What a finished federation hands on, for its summary."""

from fl.messages import Validation
from fl.metrics import Scores
from fl.network import Tier
from fl.values import Value
from ledger.allocation import Anonymity


class Publication(Value):
    sha256: bytes
    cid: str
    transaction: str


class RoundOutcome(Value):
    tier: Tier
    round: int
    model: Publication
    accepted: int
    refused: int
    validation: Validation


class Outcome(Value):
    initial_models: dict[Tier, Publication]
    rounds: tuple[RoundOutcome, ...]
    detector: Publication
    scores: Scores
    anonymity: tuple[Anonymity, ...]

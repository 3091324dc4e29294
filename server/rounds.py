"""One round of training: collect the devices' updates, screen them, keep the evidence, and aggregate.

`ClearTextProtocol.aggregate` is where a round is aggregated, with the arithmetic in `aggregation.py`.
`federation.py` publishes the result, and knows a round only through `RoundProtocol`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from flwr.app import RecordDict

from isletguard.core.errors import FederationError
from isletguard.fl.messages import Action, Inclusion, Instruction, Update
from isletguard.fl.network import Tier, Weights
from isletguard.server import aggregation
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.evidence import EvidenceFolder
from isletguard.server.exchange import MALFORMED, Exchange, attach_models, body_of
from isletguard.server.roster import Roster
from isletguard.server.screening import Rejection, RejectionReason, UpdateScreen
from isletguard.server.strategies import AggregationPolicy
from isletguard.server.validation import ValidationSet


@dataclass(frozen=True)
class RoundStart:
    """What a round begins with."""

    tier: Tier
    number: int
    models: Mapping[Tier, Weights]
    """The global model of this tier, and the final one of an earlier tier."""
    instruction: Instruction
    """Tells a device where the chain records those models."""


@dataclass(frozen=True)
class RoundAggregate:
    """A round's new global model, and what became of each device's update."""

    weights: Weights
    root: bytes
    """The commitment to the accepted updates, which the chain records beside the model's hash."""
    accepted: Mapping[str, Inclusion]
    """By device: the proof that its update is under the root, and the sample count that was used."""
    refused: Mapping[str, Rejection]


class RoundProtocol(Protocol):
    """How the provider gets from one global model to the next. A run makes one, after enrolment."""

    def aggregate(self, start: RoundStart) -> RoundAggregate:
        """Have the devices train, and combine their updates.

        A resumed run may ask for the same round again. It must then get the same result, since the first may
        be on the chain.
        """

    def finish(self, start: RoundStart) -> bytes:
        """Take note that a round is published, and return its root.

        This is called for every round in order, also for those that ended before the run was resumed.
        """


class ClearTextProtocol:
    """The protocol of Rahmadika et al., in which the provider sees each device's update."""

    def __init__(
        self,
        exchange: Exchange,
        roster: Roster,
        *,
        policy: AggregationPolicy,
        evidence: EvidenceFolder,
        validation_set: ValidationSet,
    ) -> None:
        self._exchange, self._roster, self._policy, self._evidence = exchange, roster, policy, evidence
        self._screen = UpdateScreen(validation_set.loss)

    def aggregate(self, start: RoundStart) -> RoundAggregate:
        """Collect the round's updates unless they are stored, and combine them by the run's strategy.

        The updates are always read back from the disk, so that a resumed run gives the same model.
        """
        if not self._evidence.path(start.tier, start.number).exists():
            self._collect(start)
        evidence = self._evidence.load(start.tier, start.number)
        weights = aggregation.aggregate(self._policy, self._evidence.updates(evidence), len(evidence.refused))
        return RoundAggregate(weights, evidence.root(), evidence.inclusions(), evidence.refused)

    def finish(self, start: RoundStart) -> bytes:
        """Show the round's stored updates to the screen, which judges later ones by them; return the root."""
        evidence = self._evidence.load(start.tier, start.number)
        if self._policy.screening:
            accepted = self._evidence.updates(evidence)
            self._screen.remember(start.tier, start.models[start.tier], accepted, evidence.refused)
        return evidence.root()

    def _collect(self, start: RoundStart) -> None:
        """Ask each member to train, screen the answers, and store them as the round's evidence."""
        caps = {member.name: member.samples[start.tier] for member in self._roster.members}
        instructions = {
            name: start.instruction.model_copy(update={"most_samples": cap}) for name, cap in caps.items()
        }
        replies = self._exchange.send(
            Action.TRAIN, instructions, attach_models(start.models), lambda reply: reply
        )
        read = {name: _read_update(name, reply, start, caps[name]) for name, reply in replies.given.items()}
        updates = [each for each in read.values() if isinstance(each, WeightedUpdate)]
        refused = {name: each for name, each in read.items() if isinstance(each, Rejection)}
        if self._policy.screening:
            refused |= self._screen.refusals(start.tier, start.number, start.models, updates)
        if not (accepted := [each for each in updates if each.name not in refused]):
            name, refusal = next(iter(refused.items()))
            raise FederationError(
                f"every update of {start.tier} round {start.number} was refused; "
                f"{name}'s since {refusal.reason}"
            )
        self._evidence.keep(start.tier, start.number, accepted, refused, replies.absent)


def _read_update(
    name: str, reply: RecordDict, start: RoundStart, max_samples: int
) -> WeightedUpdate | Rejection:
    """Return a device's update with its sample count capped, or else why it is malformed."""
    try:
        samples = body_of(reply, Update).samples
        weights = aggregation.from_record(reply.array_records[start.tier])
    except MALFORMED:
        return Rejection(ground=RejectionReason.MALFORMED, reason="it is not weights with a positive count")
    if fault := aggregation.find_malformation(weights, start.models[start.tier]):
        return Rejection(ground=RejectionReason.MALFORMED, reason=fault)
    return WeightedUpdate(name, weights, min(samples, max_samples))

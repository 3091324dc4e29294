"""Open training, in which the provider collects each round's updates, screens them, and aggregates.

`ClearTextProtocol.aggregate` is where a round is aggregated, by the strategy in `strategy_driver.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from flwr.app import ConfigRecord, RecordDict

from isletguard.core.errors import FederationError, InputError
from isletguard.core.seeds import stream
from isletguard.fl import network
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.messages import (
    DETECTOR,
    Action,
    Inclusion,
    Instruction,
    Recorded,
    Sweep,
    TrainingConfig,
    Update,
    Validation,
)
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import initial_weights
from isletguard.flower.weight_records import weights_of
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.server import aggregation
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.counts import trains_as_default
from isletguard.server.evidence import EvidenceFolder, RoundEvidence
from isletguard.server.exchange import MALFORMED, Exchange, attach_models, body_of
from isletguard.server.outcome import Publication, RoundResult
from isletguard.server.publisher import Publisher
from isletguard.server.roster import Roster
from isletguard.server.sampling import DROPPED_OUT, dropouts, scorers
from isletguard.server.screening import Rejection, RejectionReason, UpdateScreen
from isletguard.server.strategies import AggregationPolicy
from isletguard.server.strategy_driver import StrategyDriver
from isletguard.server.threshold import choose_thresholds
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
    unasked: int = 0


class ClearTextProtocol:
    """The `RoundProtocol` of Rahmadika et al., in which the provider sees each device's update."""

    def __init__(
        self,
        exchange: Exchange,
        roster: Roster,
        *,
        design: DetectorSpec,
        rounds: int,
        seed: int,
        policy: AggregationPolicy,
        publisher: Publisher,
        evidence: EvidenceFolder,
        validation_set: ValidationSet,
        equal_examples: Mapping[Tier, int],
    ) -> None:
        """Each device trains on `equal_examples` if the roster has weights, and else on all that it has."""
        self._examples = equal_examples if roster.weights else {}
        self._exchange, self._roster, self._policy, self._evidence = exchange, roster, policy, evidence
        self._design, self._rounds, self._seed, self._publisher = design, rounds, seed, publisher
        self._screen = UpdateScreen(
            validation_set.loss, design.schedule, is_default=trains_as_default(design)
        )
        self._weights: dict[Tier, Weights] = {}
        self._recorded: dict[Tier, Recorded] = {}
        self._names = [member.name for member in roster.members]
        self._drivers: dict[Tier, StrategyDriver] = {}
        self._aggregated: tuple[Tier, int] | None = None  # the last round that this process aggregated

    def begin(self, tier: Tier) -> Publication:
        weights = initial_weights(self._design.architecture(tier), stream(self._seed, "initial", tier))
        self._weights[tier], self._recorded[tier] = weights, Recorded(round=0, root=EMPTY_ROOT)
        self._drivers[tier] = StrategyDriver(self._policy, tier, self._names)
        return self._publisher.publish(tier, 0, network.encode(weights), EMPTY_ROOT)

    def run_round(self, tier: Tier, number: int) -> RoundResult:
        aggregate = self.aggregate(RoundStart(tier, number, dict(self._weights), self._instruction()))
        model = self._publisher.publish(tier, number, network.encode(aggregate.weights), aggregate.root)
        return RoundResult(
            tier=tier,
            round=number,
            model=model,
            accepted={name: inclusion.samples for name, inclusion in aggregate.accepted.items()},
            refused={name: refusal.ground for name, refusal in aggregate.refused.items()},
            validation=self._validate(tier, number, aggregate),
            unasked=aggregate.unasked,
        )

    def aggregate(self, start: RoundStart) -> RoundAggregate:
        """Collect the round's updates unless they are stored, and combine them by the run's strategy.

        The updates are always read back from the disk, so that a resumed run gives the same model.
        """
        driver, model = self._drivers[start.tier], start.models[start.tier]
        configs = driver.configure(start.number, model)
        if not self._evidence.path(start.tier, start.number).exists():
            self._collect(start, configs)
        evidence = self._evidence.load(start.tier, start.number)
        weights = driver.aggregate(model, evidence, self._evidence.updates(evidence))
        self._aggregated = start.tier, start.number
        return RoundAggregate(
            weights, evidence.root(), evidence.inclusions(), evidence.refused, len(evidence.unasked)
        )

    def finish(self, done: RoundResult) -> None:
        """Show the round's updates to the screen, which judges later ones by them, and adopt its model.

        Both are read from the disk, so that a resumed run is in the same state.
        """
        evidence = self._evidence.load(done.tier, done.round)
        if self._drivers[done.tier].has_state and self._aggregated != (done.tier, done.round):
            self._replay(done, evidence)
        if self._policy.screening:
            accepted = self._evidence.updates(evidence)
            self._screen.remember(done.tier, self._weights[done.tier], accepted, evidence.refused)
        self._weights[done.tier] = network.decode(self._publisher.store.get(done.model.cid))
        self._recorded[done.tier] = Recorded(round=done.round, root=evidence.root())

    def final_models(self) -> Mapping[Tier, Weights]:
        return self._weights

    def thresholds(self) -> tuple[float, float | None]:
        sweeps = self._exchange.ask(Action.SWEEP, self._to_scorers(), attach_models(self._weights), Sweep)
        return choose_thresholds(self._design, sweeps, self._policy.tolerated)

    def publish_detector(self, detector: Detector) -> Publication:
        return self._publisher.publish_detector(detector)

    def test(self, detector: Detector) -> Scores:
        attached = {**attach_models(self._weights), DETECTOR: ConfigRecord(dict(detector.files))}
        scores = self._exchange.ask(Action.TEST, self._to_scorers(), attached, Scores)
        return sum(scores.values(), Scores())

    def _validate(self, tier: Tier, number: int, aggregate: RoundAggregate) -> Validation:
        """Tell each device what became of its update, and sum their scores of the new model."""
        recorded = self._recorded | {tier: Recorded(round=number, root=aggregate.root)}
        told = partial(self._instruction, models=recorded)
        receipts = {name: told(inclusion=each) for name, each in aggregate.accepted.items()}
        receipts |= {name: told(refusal=each.reason) for name, each in aggregate.refused.items()}
        models = attach_models(self._weights | {tier: aggregate.weights})
        quorum = self._policy.quorum_of(len(receipts))
        validations = self._exchange.ask(Action.VALIDATE, receipts, models, Validation, quorum)
        return sum(validations.values(), Validation())

    def _instruction(self, **fields: object) -> Instruction:
        run = {"run_id": self._publisher.run_id, "rounds": self._rounds, "skips": self._policy.skips_devices}
        instruction = Instruction.model_validate({"models": self._recorded, **run, **fields})
        return instruction.model_copy(update={"examples": self._examples.get(instruction.tier)})

    def _to_scorers(self) -> Mapping[str, Instruction]:
        return dict.fromkeys(scorers(self._policy, self._names), self._instruction())

    def _collect(self, start: RoundStart, configs: Mapping[str, TrainingConfig | None]) -> None:
        """Ask the round's devices to train, screen the answers, and store them as the round's evidence.

        If every answer is refused, the round turns to the members that it had left out.
        """
        dropped = dropouts(self._policy, configs, start.tier, start.number)
        present = {name: config for name, config in configs.items() if name not in dropped}
        accepted, refused, absent = self._train(start, present, self._policy.quorum_of(len(configs)))
        unasked = [name for name in self._names if name not in configs]
        if not accepted and (unasked or dropped):
            others = dict.fromkeys(sorted({*unasked, *dropped}), next(iter(configs.values())))
            accepted, also_refused, also_absent = self._train(start, others, quorum=0)
            refused, absent, unasked, dropped = refused | also_refused, absent | also_absent, [], set()
        if not accepted:
            name, refusal = next(iter(refused.items()))
            raise FederationError(
                f"every update of {start.tier} round {start.number} was refused; "
                f"{name}'s since {refusal.reason}"
            )
        absent |= dict.fromkeys(sorted(dropped), DROPPED_OUT)
        self._evidence.keep(start.tier, start.number, accepted, refused, absent, unasked)

    def _train(
        self, start: RoundStart, configs: Mapping[str, TrainingConfig | None], quorum: int
    ) -> tuple[list[WeightedUpdate], dict[str, Rejection], dict[str, str]]:
        """Have these devices train, and return the accepted updates, the refusals and the absences."""
        equal = start.instruction.examples
        caps = {member.name: equal or member.samples[start.tier] for member in self._roster.members}
        instructions = {
            name: start.instruction.model_copy(update={"most_samples": caps[name], "training": config})
            for name, config in configs.items()
        }
        replies = self._exchange.send(
            Action.TRAIN, instructions, attach_models(start.models), lambda reply: reply, quorum
        )
        read = {name: _read_update(name, reply, start, caps[name]) for name, reply in replies.given.items()}
        updates = [each for each in read.values() if isinstance(each, WeightedUpdate)]
        refused = {name: each for name, each in read.items() if isinstance(each, Rejection)}
        if self._policy.screening:
            refused |= self._screen.refusals(start.tier, start.number, start.models, updates)
        accepted = [each for each in updates if each.name not in refused]
        if equal:
            accepted = [replace(each, samples=self._roster.weights[each.name]) for each in accepted]
        # Where a strategy sets how devices train, a change's length no longer tells its steps.
        elif self._policy.screening and all(
            config in (None, TrainingConfig()) for config in configs.values()
        ):
            accepted = self._screen.counted(start.tier, start.models[start.tier], accepted)
        return accepted, refused, replies.absent

    def _replay(self, done: RoundResult, evidence: RoundEvidence) -> None:
        """Lead the strategy through a round that ended before the run was resumed."""
        driver, model = self._drivers[done.tier], self._weights[done.tier]
        driver.configure(done.round, model)
        weights = driver.aggregate(model, evidence, self._evidence.updates(evidence))
        if network.digest(weights) != done.model.sha256:
            raise InputError(
                f"the strategy {self._policy.strategy} now gives another model for {done.tier} round "
                f"{done.round}; to resume, it must be the same as before and draw no unseeded numbers"
            )


def _read_update(
    name: str, reply: RecordDict, start: RoundStart, max_samples: int
) -> WeightedUpdate | Rejection:
    """Return a device's update with its sample count capped, or else why it is malformed."""
    try:
        body = body_of(reply, Update)
        weights = weights_of(reply.array_records[start.tier])
    except MALFORMED:
        return Rejection(ground=RejectionReason.MALFORMED, reason="it is not weights with a positive count")
    if fault := aggregation.find_malformation(weights, start.models[start.tier]):
        return Rejection(ground=RejectionReason.MALFORMED, reason=fault)
    samples = start.instruction.examples or min(body.samples, max_samples)
    return WeightedUpdate(name, weights, samples, body.train_loss)

"""Leads a run on the provider's side: enrol, train each tier, export, test, and pay.

Each step stores its result, and the chain takes nothing twice, so a run that was stopped can be resumed. What
happens within a round is in `rounds.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from flwr.app import ConfigRecord
from flwr.serverapp import Grid

from isletguard.core.progress import Stage
from isletguard.core.seeds import stream
from isletguard.fl import network
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.export import probes, to_litert
from isletguard.fl.messages import (
    DETECTOR,
    Action,
    Enrolment,
    Instruction,
    Invitation,
    Recorded,
    Sweep,
    Validation,
)
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import initial_weights
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.ledger.rewards.notes import RewardTerms
from isletguard.ledger.rewards.pools import Funding, RewardPools
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.exchange import Attachments, Exchange, attach_models
from isletguard.server.outcome import FINAL_CHECKPOINT, FederationResult, Publication, RoundResult
from isletguard.server.publisher import Publisher
from isletguard.server.rewards import RewardRule, award_notes
from isletguard.server.roster import Roster, admit
from isletguard.server.rounds import RoundAggregate, RoundProtocol, RoundStart
from isletguard.server.strategies import AggregationPolicy
from isletguard.server.threshold import choose_threshold


@dataclass(frozen=True)
class Provider:
    """The settings and the parts with which the provider runs a federation."""

    design: DetectorSpec
    rounds: int
    seed: int
    terms: RewardTerms
    policy: AggregationPolicy
    protocol: Callable[[Exchange, Roster], RoundProtocol]
    reward_rule: RewardRule
    publisher: Publisher
    checkpoints: Checkpoints
    pools: RewardPools
    stage: Stage


class Federation:
    """One run of the provider with the devices on a Flower grid."""

    def __init__(self, provider: Provider, grid: Grid) -> None:
        self._provider = provider
        self._exchange = Exchange(grid, provider.policy)
        self._roster = Roster(members=())
        self._weights: dict[Tier, Weights] = {}
        self._recorded: dict[Tier, Recorded] = {}
        self._rounds: list[RoundResult] = []

    def run(self) -> FederationResult:
        """Take the steps that are not finished yet, and return the run's result."""
        return self._provider.checkpoints.once(FINAL_CHECKPOINT, FederationResult, self._run)

    def _run(self) -> FederationResult:
        provider, once = self._provider, self._provider.checkpoints.once
        with provider.stage("enrol", 1):
            self._enrol()
        protocol = provider.protocol(self._exchange, self._roster)
        initial_models = {tier: self._train(protocol, tier) for tier in Tier}
        with provider.stage("export", 1):
            detector = provider.publisher.kept_detector() or self._export()
            published = provider.publisher.publish_detector(detector)
        with provider.stage("test", 1):
            scores = once("test", Scores, partial(self._test, detector))
        with provider.stage("fund", 1):
            funding = self._fund()
        return FederationResult(
            initial_models=initial_models,
            rounds=tuple(self._rounds),
            detector=published,
            scores=scores,
            notes=dict(funding.notes),
            anonymity=funding.anonymity,
        )

    def _enrol(self) -> None:
        """Invite the connected nodes, and fix the roster.

        When a run is resumed, a node is taken for a member only if it brings that member's keys.
        """
        exchange = self._exchange
        exchange.gather()
        invitations = dict.fromkeys(exchange.nodes, Invitation(run_id=self._provider.publisher.run_id))
        answers = exchange.ask(Action.ENROL, invitations, {}, Enrolment)
        present = admit(answers.values())
        self._roster = self._provider.checkpoints.once("roster", Roster, lambda: present)
        keys, brought = self._roster.payees(), present.payees()
        exchange.nodes = {
            each.name: exchange.nodes[node]
            for node, each in answers.items()
            if keys.get(each.name) == brought[each.name]
        }

    def _train(self, protocol: RoundProtocol, tier: Tier) -> Publication:
        """Publish a tier's initial model, run its rounds, and return the initial model's publication."""
        provider, once = self._provider, self._provider.checkpoints.once
        with provider.stage(tier, provider.rounds) as advance:
            shape = provider.design.architecture(tier)
            weights = initial_weights(shape, stream(provider.seed, "initial", tier))
            initial_model = self._adopt(tier, 0, weights, EMPTY_ROOT)
            for number in range(1, provider.rounds + 1):
                start = RoundStart(tier, number, dict(self._weights), self._instruction())
                done = once(f"{tier}-{number:03}", RoundResult, partial(self._round, protocol, start))
                self._continue_from(done, protocol.finish(start))
                advance()
        return initial_model

    def _round(self, protocol: RoundProtocol, start: RoundStart) -> RoundResult:
        """Aggregate a round by the protocol, publish its model, and have the devices validate that."""
        aggregate = protocol.aggregate(start)
        model = self._adopt(start.tier, start.number, aggregate.weights, aggregate.root)
        return RoundResult(
            tier=start.tier,
            round=start.number,
            model=model,
            accepted={name: inclusion.samples for name, inclusion in aggregate.accepted.items()},
            refused={name: refusal.ground for name, refusal in aggregate.refused.items()},
            validation=self._validate(aggregate),
        )

    def _continue_from(self, done: RoundResult, root: bytes) -> None:
        """Take a finished round's model from the store, so that a resumed run is in the same state."""
        self._weights[done.tier] = network.decode(self._provider.publisher.store.get(done.model.cid))
        self._recorded[done.tier] = Recorded(round=done.round, root=root)
        self._rounds.append(done)

    def _validate(self, aggregate: RoundAggregate) -> Validation:
        """Tell each device what became of its update, and sum their scores of the new model."""
        receipts = {name: self._instruction(inclusion=each) for name, each in aggregate.accepted.items()}
        receipts |= {name: self._instruction(refusal=each.reason) for name, each in aggregate.refused.items()}
        validations = self._exchange.ask(Action.VALIDATE, receipts, self._models(), Validation)
        return sum(validations.values(), Validation())

    def _adopt(self, tier: Tier, round_: int, weights: Weights, root: bytes) -> Publication:
        """Publish weights, and make them the tier's global model."""
        publication = self._provider.publisher.publish(tier, round_, network.encode(weights), root)
        self._weights[tier], self._recorded[tier] = weights, Recorded(round=round_, root=root)
        return publication

    def _export(self) -> Detector:
        """Choose the alert threshold from the devices' counts, and convert both models to LiteRT."""
        design = self._provider.design
        sweeps = self._exchange.ask(Action.SWEEP, self._to_all(), self._models(), Sweep)
        threshold = choose_threshold(design, sweeps, self._provider.policy.tolerated)
        shapes = {tier: design.architecture(tier) for tier in Tier}
        files = {tier: to_litert(shape, self._weights[tier], probes(shape)) for tier, shape in shapes.items()}
        return Detector.assemble(design, threshold, files)

    def _test(self, detector: Detector) -> Scores:
        """Have each device score the exported detector on its test data, and sum the scores."""
        attached = {**self._models(), DETECTOR: ConfigRecord(dict(detector.files))}
        return sum(self._exchange.ask(Action.TEST, self._to_all(), attached, Scores).values(), Scores())

    def _fund(self) -> Funding:
        """Award notes by the reward rule, and fund their pools on the chain."""
        provider, accepted = self._provider, [each.accepted for each in self._rounds]
        notes = award_notes(provider.reward_rule, accepted, provider.policy.devices, provider.terms.pool_size)
        sender, run_id = provider.publisher.provider, provider.publisher.run_id
        return provider.pools.reward(sender, run_id, notes, self._roster.payees(), provider.terms)

    def _instruction(self, **fields: object) -> Instruction:
        run = {"run_id": self._provider.publisher.run_id, "rounds": self._provider.rounds}
        return Instruction.model_validate({"models": self._recorded, **run, **fields})

    def _to_all(self) -> Mapping[str, Instruction]:
        return dict.fromkeys((member.name for member in self._roster.members), self._instruction())

    def _models(self) -> Attachments:
        return attach_models(self._weights)

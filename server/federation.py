"""The provider's course through a run: enrol, train each tier, export, test, and pay.

Each step keeps its result, and the chain takes nothing twice, so a run that was stopped can be run again.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from flwr.app import ConfigRecord, RecordDict
from flwr.serverapp import Grid

from isletguard.core.errors import FederationError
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
    Update,
    Validation,
)
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import initial_weights
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.ledger.rewards.notes import RewardTerms
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.server import aggregation
from isletguard.server.aggregation import Contribution
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.evidence import EvidenceFolder, RoundEvidence
from isletguard.server.exchange import MALFORMED, Attachments, Exchange, body_of
from isletguard.server.outcome import FederationResult, Publication, RoundResult
from isletguard.server.publisher import Publisher
from isletguard.server.roster import Roster, admit
from isletguard.server.screening import Rejection, RejectionReason, UpdateScreen
from isletguard.server.strategies import AggregationPolicy
from isletguard.server.threshold import choose_threshold
from isletguard.server.validation import ValidationSet


@dataclass(frozen=True)
class Provider:
    design: DetectorSpec
    rounds: int
    seed: int
    terms: RewardTerms
    policy: AggregationPolicy
    reference: ValidationSet
    publisher: Publisher
    evidence: EvidenceFolder
    checkpoints: Checkpoints
    pools: RewardPools
    stage: Stage


class Federation:
    def __init__(self, provider: Provider, grid: Grid) -> None:
        self._provider = provider
        self._exchange = Exchange(grid, provider.policy)
        self._screen = UpdateScreen(provider.reference.loss)
        self._roster = Roster(members=())
        self._weights: dict[Tier, Weights] = {}
        self._recorded: dict[Tier, Recorded] = {}
        self._rounds: list[RoundResult] = []

    def run(self) -> FederationResult:
        return self._provider.checkpoints.once("outcome", FederationResult, self._run)

    def _run(self) -> FederationResult:
        provider, once = self._provider, self._provider.checkpoints.once
        with provider.stage("enrol", 1):
            self._enrol()
        initial_models = {}
        for tier in Tier:
            with provider.stage(tier, provider.rounds) as advance:
                shape = provider.design.architecture(tier)
                weights = initial_weights(shape, stream(provider.seed, "initial", tier))
                initial_models[tier] = self._adopt(tier, 0, weights, EMPTY_ROOT)
                for round_ in range(1, provider.rounds + 1):
                    before = self._weights[tier]
                    done = once(f"{tier}-{round_:03}", RoundResult, partial(self._round, tier, round_))
                    self._go_on_from(done, before)
                    advance()
        with provider.stage("export", 1):
            detector = provider.publisher.kept_detector() or self._export()
            published = provider.publisher.publish_detector(detector)
        with provider.stage("test", 1):
            scores = once("test", Scores, partial(self._test, detector))
        with provider.stage("fund", 1):
            samples = sum((Counter(each.accepted) for each in self._rounds), Counter[str]())
            sender, run_id = provider.publisher.provider, provider.publisher.run_id
            funding = provider.pools.reward(sender, run_id, samples, self._roster.payees(), provider.terms)
        return FederationResult(
            initial_models=initial_models,
            rounds=tuple(self._rounds),
            detector=published,
            scores=scores,
            notes=dict(funding.notes),
            anonymity=funding.anonymity,
        )

    def _enrol(self) -> None:
        """When a run goes on, a node takes a member's place only if it brings that member's keys."""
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

    def _round(self, tier: Tier, round_: int) -> RoundResult:
        kept = self._provider.evidence
        if not kept.path(tier, round_).exists():
            self._train(tier, round_)
        evidence = kept.load(tier, round_)
        weights = aggregation.aggregate(self._provider.policy, kept.updates(evidence), len(evidence.refused))
        model = self._adopt(tier, round_, weights, evidence.root())
        return RoundResult(
            tier=tier,
            round=round_,
            model=model,
            accepted={each.name: each.samples for each in evidence.accepted},
            refused={name: refusal.ground for name, refusal in evidence.refused.items()},
            validation=self._validate(evidence),
        )

    def _go_on_from(self, done: RoundResult, before: Weights) -> None:
        """From the disk, so that it is the same whether the round was just now or before a stop."""
        evidence = self._provider.evidence.load(done.tier, done.round)
        if self._provider.policy.screening:
            accepted = self._provider.evidence.updates(evidence)
            self._screen.remember(done.tier, before, accepted, evidence.refused)
        self._weights[done.tier] = network.decode(self._provider.publisher.store.get(done.model.cid))
        self._recorded[done.tier] = Recorded(round=done.round, root=evidence.root())
        self._rounds.append(done)

    def _train(self, tier: Tier, round_: int) -> None:
        provider, caps = self._provider, {each.name: each.samples[tier] for each in self._roster.members}
        instructions = {name: self._instruction(most_samples=cap) for name, cap in caps.items()}
        answers = self._exchange.send(Action.TRAIN, instructions, self._models(), lambda reply: reply)
        verdicts = {name: self._unpack(name, tier, each, caps[name]) for name, each in answers.given.items()}
        updates = [each for each in verdicts.values() if isinstance(each, Contribution)]
        refused = {name: each for name, each in verdicts.items() if isinstance(each, Rejection)}
        if provider.policy.screening:
            refused |= self._screen.refusals(tier, round_, self._weights, updates)
        if not (accepted := [each for each in updates if each.name not in refused]):
            name, refusal = next(iter(refused.items()))
            raise FederationError(
                f"every update of {tier} round {round_} was refused; {name}'s since {refusal.reason}"
            )
        provider.evidence.keep(tier, round_, accepted, refused, answers.absent)

    def _unpack(
        self, name: str, tier: Tier, reply: RecordDict, most_samples: int
    ) -> Contribution | Rejection:
        try:
            samples = body_of(reply, Update).samples
            weights = aggregation.from_record(reply.array_records[tier])
        except MALFORMED:
            return Rejection(
                ground=RejectionReason.MALFORMED, reason="it is not weights with a positive count"
            )
        if fault := aggregation.fault(weights, self._weights[tier]):
            return Rejection(ground=RejectionReason.MALFORMED, reason=fault)
        return Contribution(name, weights, min(samples, most_samples))

    def _validate(self, evidence: RoundEvidence) -> Validation:
        """Each device that sent an update learns what became of it."""
        receipts = {name: self._instruction(inclusion=each) for name, each in evidence.inclusions().items()}
        receipts |= {name: self._instruction(refusal=each.reason) for name, each in evidence.refused.items()}
        validations = self._exchange.ask(Action.VALIDATE, receipts, self._models(), Validation)
        return sum(validations.values(), Validation())

    def _adopt(self, tier: Tier, round_: int, weights: Weights, root: bytes) -> Publication:
        publication = self._provider.publisher.publish(tier, round_, network.encode(weights), root)
        self._weights[tier], self._recorded[tier] = weights, Recorded(round=round_, root=root)
        return publication

    def _export(self) -> Detector:
        design = self._provider.design
        sweeps = self._exchange.ask(Action.SWEEP, self._to_all(), self._models(), Sweep)
        threshold = choose_threshold(design, sweeps, self._provider.policy.tolerated)
        shapes = {tier: design.architecture(tier) for tier in Tier}
        files = {tier: to_litert(shape, self._weights[tier], probes(shape)) for tier, shape in shapes.items()}
        return Detector.assemble(design, threshold, files)

    def _test(self, detector: Detector) -> Scores:
        attached = {**self._models(), DETECTOR: ConfigRecord(dict(detector.files))}
        return sum(self._exchange.ask(Action.TEST, self._to_all(), attached, Scores).values(), Scores())

    def _instruction(self, **particulars: object) -> Instruction:
        run = {"run_id": self._provider.publisher.run_id, "rounds": self._provider.rounds}
        return Instruction.model_validate({"models": self._recorded, **run, **particulars})

    def _to_all(self) -> Mapping[str, Instruction]:
        return dict.fromkeys((member.name for member in self._roster.members), self._instruction())

    def _models(self) -> Attachments:
        return {tier: aggregation.to_record(weights) for tier, weights in self._weights.items()}

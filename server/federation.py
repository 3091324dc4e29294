"""The provider's course through a run: enrol, train each tier, export, test, and pay."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from flwr.app import ConfigRecord, RecordDict
from flwr.serverapp import Grid

from fl import network
from fl.designs import Design
from fl.detector import Detector
from fl.export import probes, to_litert
from fl.messages import (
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
from fl.metrics import Scores
from fl.network import Tier, Weights
from fl.seeds import stream
from fl.study import THRESHOLDS
from fl.training import initial_weights
from ledger.merkle import EMPTY_ROOT
from ledger.notes import Terms
from ledger.pools import RewardPools
from server import aggregation
from server.aggregation import Contribution
from server.errors import FederationError
from server.evidence import EvidenceFolder
from server.exchange import Attachments, Exchange, body_of
from server.outcome import Outcome, Publication, RoundOutcome
from server.publisher import Publisher
from server.roster import Member, admit

# Opens a named stage of so many steps, and gives the function to call after each.
Stage = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


@dataclass(frozen=True)
class Provider:
    design: Design
    rounds: int
    seed: int
    terms: Terms
    publisher: Publisher
    evidence: EvidenceFolder
    pools: RewardPools
    stage: Stage


class Federation:
    def __init__(self, provider: Provider, grid: Grid) -> None:
        self._provider = provider
        self._exchange = Exchange(grid)
        self._members: tuple[Member, ...] = ()
        self._weights: dict[Tier, Weights] = {}
        self._recorded: dict[Tier, Recorded] = {}
        self._samples: Counter[str] = Counter()

    def run(self) -> Outcome:
        provider = self._provider
        with provider.stage("enrol", 1):
            self._enrol()
        initial_models, rounds = {}, []
        for tier in Tier:
            with provider.stage(tier, provider.rounds) as advance:
                shape = provider.design.architecture(tier)
                weights = initial_weights(shape, stream(provider.seed, "initial", tier))
                initial_models[tier] = self._adopt(tier, 0, weights, EMPTY_ROOT)
                for round_ in range(1, provider.rounds + 1):
                    rounds.append(self._round(tier, round_))
                    advance()
        with provider.stage("export", 1):
            detector = self._export()
            published = provider.publisher.publish_detector(detector)
        with provider.stage("test", 1):
            attached = {**self._models(), DETECTOR: ConfigRecord(dict(detector.files))}
            scores = self._exchange.ask(Action.TEST, self._to_all(), attached, Scores)
        with provider.stage("fund", 1):
            payees = {member.name: member.payee for member in self._members}
            funding = provider.pools.reward(
                provider.publisher.provider, provider.publisher.run_id, self._samples, payees, provider.terms
            )
        return Outcome(
            initial_models=initial_models,
            rounds=tuple(rounds),
            detector=published,
            scores=sum(scores.values(), Scores()),
            anonymity=funding.anonymity,
        )

    def _enrol(self) -> None:
        invitation = Invitation(run_id=self._provider.publisher.run_id)
        invitations = dict.fromkeys(self._exchange.grid.get_node_ids(), invitation)
        self._members = admit(self._exchange.ask(Action.ENROL, invitations, {}, Enrolment))
        self._exchange.names = {member.node_id: member.name for member in self._members}

    def _round(self, tier: Tier, round_: int) -> RoundOutcome:
        replies = self._exchange.send(Action.TRAIN, self._to_all(), self._models())
        verdicts = {
            member.name: self._screen(member, tier, replies[member.node_id]) for member in self._members
        }
        accepted = [verdict for verdict in verdicts.values() if isinstance(verdict, Contribution)]
        refused = {name: verdict for name, verdict in verdicts.items() if isinstance(verdict, str)}
        if not accepted:
            name, reason = next(iter(refused.items()))
            raise FederationError(
                f"every update of {tier} round {round_} was refused; {name}'s since {reason}"
            )

        evidence = self._provider.evidence.keep(tier, round_, accepted, refused)
        model = self._adopt(tier, round_, aggregation.federated_average(accepted), evidence.root())
        self._samples.update({each.name: each.samples for each in accepted})
        inclusions = evidence.inclusions()
        receipts = {
            member.node_id: Instruction(
                models=self._recorded,
                rounds=self._provider.rounds,
                inclusion=inclusions.get(member.name),
                refusal=refused.get(member.name),
            )
            for member in self._members
        }
        validations = self._exchange.ask(Action.VALIDATE, receipts, self._models(), Validation)
        return RoundOutcome(
            tier=tier,
            round=round_,
            model=model,
            accepted=len(accepted),
            refused=len(refused),
            validation=sum(validations.values(), Validation()),
        )

    def _screen(self, member: Member, tier: Tier, reply: RecordDict) -> Contribution | str:
        """A member's contribution, or the reason to refuse it."""
        try:
            samples = body_of(reply, Update).samples
            weights = aggregation.from_record(reply.array_records[tier])
        except (EOFError, KeyError, TypeError, ValueError):
            return "it is not weights with a positive count"
        fault = aggregation.fault(weights, self._weights[tier])
        return fault or Contribution(member.name, weights, min(samples, member.most_samples[tier]))

    def _adopt(self, tier: Tier, round_: int, weights: Weights, root: bytes) -> Publication:
        publication = self._provider.publisher.publish(tier, round_, network.encode(weights), root)
        self._weights[tier], self._recorded[tier] = weights, Recorded(round=round_, root=root)
        return publication

    def _export(self) -> Detector:
        design = self._provider.design
        sweeps = self._exchange.ask(Action.SWEEP, self._to_all(), self._models(), Sweep)
        threshold = THRESHOLDS[
            design.choose_threshold(np.sum([each.counts for each in sweeps.values()], axis=0))
        ]
        shapes = {tier: design.architecture(tier) for tier in Tier}
        files = {tier: to_litert(shape, self._weights[tier], probes(shape)) for tier, shape in shapes.items()}
        return Detector.assemble(design, round(float(threshold), 6), files)

    def _to_all(self) -> Mapping[int, Instruction]:
        instruction = Instruction(models=self._recorded, rounds=self._provider.rounds)
        return {member.node_id: instruction for member in self._members}

    def _models(self) -> Attachments:
        return {tier: aggregation.to_record(weights) for tier, weights in self._weights.items()}

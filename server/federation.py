"""Leads a run on the provider's side: enrol, train each tier, export, test, and pay.

Each step stores its result, and the chain takes nothing twice, so a run that was stopped can be resumed. What
passes between the provider and the devices is up to the run's `RoundProtocol`.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

from flwr.serverapp import Grid

from isletguard.core.progress import Stage
from isletguard.core.values import Value
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.export import export_tiers
from isletguard.fl.messages import Action, Enrolment, Invitation
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.exchange import Exchange
from isletguard.server.outcome import FINAL_CHECKPOINT, FederationResult, Publication, RoundResult
from isletguard.server.payroll import Payroll
from isletguard.server.protocol import RoundProtocol
from isletguard.server.publisher import Publisher
from isletguard.server.roster import Roster, admit
from isletguard.server.strategies import AggregationPolicy


@dataclass(frozen=True)
class Provider:
    """The settings and the parts with which the provider runs a federation."""

    design: DetectorSpec
    rounds: int
    policy: AggregationPolicy
    protocol: Callable[[Exchange, Roster], RoundProtocol]
    payroll: Payroll
    publisher: Publisher
    checkpoints: Checkpoints
    stage: Stage
    weigh: Callable[[Collection[Enrolment]], Mapping[str, int]] | None = None
    """Returns the weight of each device that enrols, by name. Without it, devices are weighted by samples."""


class Federation:
    """One run of the provider with the devices on a Flower grid."""

    def __init__(self, provider: Provider, grid: Grid) -> None:
        self._provider = provider
        self._exchange = Exchange(grid, provider.policy)
        self._roster = Roster(members=())
        self._rounds: list[RoundResult] = []

    def run(self) -> FederationResult:
        """Take the steps that are not finished yet, and return the run's result."""
        return self._provider.checkpoints.once(FINAL_CHECKPOINT, FederationResult, self._run)

    def _run(self) -> FederationResult:
        provider, once = self._provider, self._provider.checkpoints.once
        with provider.stage("enrol", 1):
            self._enrol()
            provider.payroll.commit_terms(self._roster)
        protocol = provider.protocol(self._exchange, self._roster)
        initial_models = {tier: self._train(protocol, tier) for tier in Tier}
        with provider.stage("export", 1):
            detector = provider.publisher.kept_detector() or self._export(protocol)
            provider.publisher.keep_detector(detector)
            published = protocol.publish_detector(detector)
        with provider.stage("test", 1):
            scores = once("test", Scores, partial(protocol.test, detector))
        with provider.stage("fund", 1):
            funding, statements = provider.payroll.pay(self._roster, initial_models, self._rounds)
            if statements:
                self._exchange.ask(Action.SETTLE, statements, {}, Value)
        return FederationResult(
            initial_models=initial_models,
            rounds=tuple(self._rounds),
            detector=published,
            scores=scores,
            notes=dict(funding.notes),
            anonymity=funding.anonymity,
            patients={member.name: member.patients for member in self._roster.members},
        )

    def _enrol(self) -> None:
        """Invite the connected nodes, and fix the roster.

        When a run is resumed, a node is taken for a member only if it brings that member's keys.
        """
        exchange = self._exchange
        exchange.gather()
        invitations = dict.fromkeys(exchange.nodes, Invitation(run_id=self._provider.publisher.run_id))
        answers = exchange.ask(Action.ENROL, invitations, {}, Enrolment)
        weigh = self._provider.weigh
        present = admit(answers.values(), weigh(answers.values()) if weigh else None)
        self._roster = self._provider.checkpoints.once("roster", Roster, lambda: present)
        keys, brought = self._roster.payees(), present.payees()
        exchange.nodes = {
            each.name: exchange.nodes[node]
            for node, each in answers.items()
            if keys.get(each.name) == brought[each.name]
        }

    def _train(self, protocol: RoundProtocol, tier: Tier) -> Publication:
        """Run a tier's rounds, and return its initial model's publication."""
        provider, once = self._provider, self._provider.checkpoints.once
        with provider.stage(tier, provider.rounds) as advance:
            initial_model = protocol.begin(tier)
            for number in range(1, provider.rounds + 1):
                done = once(f"{tier}-{number:03}", RoundResult, partial(protocol.run_round, tier, number))
                protocol.finish(done)
                self._rounds.append(done)
                advance()
        return initial_model

    def _export(self, protocol: RoundProtocol) -> Detector:
        """Convert both models to LiteRT, and bundle them with the thresholds."""
        design, (threshold, check_threshold) = self._provider.design, protocol.thresholds()
        files = export_tiers(design, protocol.final_models())
        return Detector.assemble(design, threshold, files, check_threshold)

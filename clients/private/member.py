"""Implements a member of a private run. No update, score or count leaves it except as two shares.

Under differential privacy only its updates and its vote leave it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from isletguard.clients.device import Device, Task
from isletguard.clients.private.groups import mean_update, total_vote
from isletguard.clients.private.opening import Membership, OpenModel
from isletguard.clients.private.storage import MemberFolder
from isletguard.clients.site import SiteDataset
from isletguard.core.errors import DistrustError
from isletguard.core.values import Value
from isletguard.fl import network
from isletguard.fl.detectors.episodes.injection import INJECTIONS
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.paper.tampering import FEATURES
from isletguard.fl.messages import Enrolment, Instruction, Recorded, Validation
from isletguard.fl.metrics import Confusion, Scores
from isletguard.fl.network import Tier
from isletguard.fl.private.figures import ThresholdVote, VotedSweep, about, layout_of, to_integers
from isletguard.fl.private.keys import HelperKeys
from isletguard.fl.private.messages import (
    FiguresAnswer,
    MemberRequest,
    RoundFiles,
    UpdateAnswer,
    ValidationAnswer,
)
from isletguard.fl.private.rounds import (
    Confirmation,
    Limit,
    Topic,
    bounded_update_vdaf,
    entry_test,
    figures_vdaf,
    update_vdaf,
)
from isletguard.fl.vdaf.errors import StatementError
from isletguard.fl.vdaf.prio3 import ReportOutput, Vdaf
from isletguard.fl.vdaf.reports import make_report
from isletguard.fl.vdaf.statement import quantize
from isletguard.simulator.attacks import CATALOGUE

if TYPE_CHECKING:
    from isletguard.ledger.rewards.commitments import PayStatement

MemberAnswer = tuple[Value, bytes]
"""What the provider may read, and the report."""


@dataclass(frozen=True)
class _Position:
    """Where a checked request says that the run stands."""

    run: Membership
    tier: Tier
    models: Mapping[Tier, OpenModel]
    """This tier's, and the estimator."""

    @property
    def model(self) -> OpenModel:
        return self.models[self.tier]

    def task(self) -> Task:
        terms = self.run.terms
        recorded = {tier: Recorded(round=each.round, root=each.root) for tier, each in self.models.items()}
        instruction = Instruction(run_id=terms.run_id, models=recorded, rounds=terms.rounds)
        weights = {tier: each.weights for tier, each in self.models.items()}
        return Task(instruction, weights, terms.tiers[self.tier].examples)

    def at_start_of(self, tier: Tier) -> "_Position":
        earlier = {Tier.ESTIMATOR: self.models[Tier.ESTIMATOR]}
        return _Position(self.run, tier, earlier | {tier: self.run.initial_models[tier]})


class Member:
    """Answers the provider's requests for a device, under the terms that its pinned helper has signed."""

    def __init__(self, device: Device, folder: MemberFolder, helper: HelperKeys) -> None:
        self.device, self._folder, self._helper, self._keys = device, folder, helper, folder.secret_keys()
        self._run: tuple[bytes, Membership] | None = None
        self._opened: dict[Tier, OpenModel] = {}

    def enrol(self) -> Enrolment:
        """Return the device's name and stealth meta-address. Every member gives the same count."""
        return self.device.enrol().model_copy(update={"samples": dict.fromkeys(Tier, 1)})

    def settle(self, statement: "PayStatement") -> None:
        self.device.settle(statement)

    def train(self, request: MemberRequest, files: RoundFiles) -> MemberAnswer:
        """Train for a round, and return the shares of the change or the limit that it breaks.

        A member that has missed a reference test trains the initial model instead, to pass that.
        """
        at, counted = self._position(request, files), request.standing.counted
        run, topic = at.run, Topic(kind="update", tier=at.tier, round=at.model.round + 1)
        if topic.round > run.terms.rounds:
            raise DistrustError(f"it was asked to train the {at.tier} after its last round")
        if run.terms.noise:
            weight = request.standing.weight
            vdaf, mean = (
                bounded_update_vdaf(run.terms, at.tier, weight),
                mean_update(self.device, at.task(), weight),
            )
            return UpdateAnswer(), self._report(run, topic, vdaf, mean)[0]
        previous = None
        if test := entry_test(run.terms, at.tier, at.model.record, request.standing):
            at = at.at_start_of(test)
        elif counted and counted.tier is at.tier:
            previous = self._folder.update(counted, run.terms.tiers[at.tier].dimension)
        key = run.fingerprint_keys[at.tier]
        vdaf = update_vdaf(run.terms, at.tier, at.model.record, key, at.model.last_sum, previous)
        change = network.flatten(self.device.train(at.task())) - network.flatten(at.model.weights)
        try:
            report, update = self._report(run, topic, vdaf, quantize(change))
        except StatementError as error:
            # Any other limit is a consequence of the one on length.
            broken = next((each for each in Limit if each == error.name), Limit.LENGTH)
            self.device.warn_once(f"its change breaks the limit `{broken}`, and is not sent")
            return UpdateAnswer(broken=broken), b""
        if test is None:
            self._folder.keep_update(at.tier, topic.round, update)
        return UpdateAnswer(), report

    def validate(self, request: MemberRequest, files: RoundFiles) -> MemberAnswer:
        """Open a round's model, confirm its hash for the chain, and return the shares of its scores."""
        at = self._position(request, files)
        if at.model.record is None:
            raise DistrustError(f"it was asked to validate the initial {at.tier}")
        topic = Topic(kind="validation", tier=at.tier, round=at.model.round)
        if at.run.terms.noise:
            answer, report = FiguresAnswer[Any](layout=Validation()), b""
        else:
            answer, report = self._share(at.run, topic, self.device.score(at.task()), request.standing.weight)
        confirmation = Confirmation(
            record_sha256=at.model.root, model_sha256=network.digest(at.model.weights)
        )
        confirmed = {"model_sha256": confirmation.model_sha256, "signature": self._keys.sign(confirmation)}
        return ValidationAnswer[Any](layout=answer.layout, **confirmed), report

    def sweep(self, request: MemberRequest, files: RoundFiles) -> MemberAnswer:
        """Return the shares of the validation counts by threshold, and of a vote for one threshold."""
        at = self._final_position(request, files)
        topic, weight = Topic(kind="sweep", tier=at.tier, round=at.model.round), request.standing.weight
        if at.run.terms.noise:
            return self._share(
                at.run, topic, ThresholdVote(vote=total_vote(self.device, at.task(), weight)), weight
            )
        sweep = self.device.sweep(at.task())
        voted = VotedSweep(sweep=sweep, vote=self.device.design.choose_threshold(np.array(sweep.counts)))
        return self._share(at.run, topic, voted, weight)

    def test(self, request: MemberRequest, files: RoundFiles, detector: Detector) -> MemberAnswer:
        """Return the shares of the test scores.

        The member exports the models itself. The provider's files could compute anything from its data.
        """
        at = self._final_position(request, files)
        if at.run.terms.noise:
            self.device.check_detector(at.task(), detector)
            if isinstance(self.device.dataset, SiteDataset):
                self.device.dataset.clear_cache()
            return FiguresAnswer[Any](layout=Scores()), b""
        scores = _with_every_name(self.device.test(at.task(), detector, own_export=True))
        return self._share(
            at.run, Topic(kind="test", tier=at.tier, round=at.model.round), scores, request.standing.weight
        )

    def _position(self, request: MemberRequest, files: RoundFiles) -> _Position:
        """Check a request and open its models. Note what became of the member's last update."""
        if self._run is None or self._run[0] != files.charter:
            checked = Membership.checked(self.device, self._folder, self._helper, request, files)
            self._run, self._opened = (files.charter, checked), {}
        run, counted = self._run[1], request.standing.counted
        records = run.records(self.device.name, request)
        for tier, record in records.items():
            if tier not in self._opened or self._opened[tier].record != record:
                self._opened[tier] = run.open(record, *files.shares[tier])
                self._folder.delete_updates(
                    tier, record.round, None if record.round == run.terms.rounds else counted
                )
                if counted and counted.tier is tier:
                    self.device.pay_book.count(run.terms.run_id, tier, counted.round, request.standing.weight)
        models = {**run.initial_models, **{tier: self._opened[tier] for tier in records}}
        return _Position(run, request.tier, {tier: models[tier] for tier in (Tier.ESTIMATOR, request.tier)})

    def _final_position(self, request: MemberRequest, files: RoundFiles) -> _Position:
        at = self._position(request, files)
        if (at.tier, at.model.round) != (Tier.CLASSIFIER, at.run.terms.rounds):
            raise DistrustError("it was asked to score the detector before the last round")
        return at

    def _share(
        self, run: Membership, topic: Topic, figures: Value, weight: int
    ) -> tuple[FiguresAnswer[Any], bytes]:
        layout = layout_of(figures)
        topic = about(topic, layout)
        report, _ = self._report(run, topic, figures_vdaf(run.terms, topic, weight), to_integers(figures))
        return FiguresAnswer[Any](layout=layout), report

    def _report(
        self, run: Membership, topic: Topic, vdaf: Vdaf[Any], measurement: Any
    ) -> tuple[bytes, ReportOutput]:
        helper_key = X25519PublicKey.from_public_bytes(self._helper.encryption_key)
        context = topic.context(run.charter_sha256, self.device.name)
        return make_report(vdaf, measurement, context, helper_key, self._keys.signer)


def _with_every_name(scores: Scores) -> Scores:
    """List every built-in kind of attack, so that the layout does not tell which ones a member has met."""
    kinds = dict.fromkeys([*CATALOGUE, *INJECTIONS, *FEATURES])
    return scores.model_copy(update={"by_attack": {k: scores.by_attack.get(k, Confusion()) for k in kinds}})

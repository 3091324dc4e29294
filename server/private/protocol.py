"""Private training on the provider's side, where it sees no update, no device's score and no round's model.

Whatever the helper does only once, the provider asks for only after it has stored the request.
"""

import hashlib
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Generic, Literal

from isletguard.core.errors import FederationError
from isletguard.core.seeds import stream
from isletguard.core.values import Document, Value
from isletguard.fl import network
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.messages import Validation
from isletguard.fl.metrics import Confusion, Scores
from isletguard.fl.network import Tier, Weights
from isletguard.fl.private.figures import Figures, ThresholdVote, VotedSweep
from isletguard.fl.private.keys import Secret, digest, is_signed
from isletguard.fl.private.messages import FiguresAnswer, PrivateAction, UpdateAnswer, ValidationAnswer
from isletguard.fl.private.privacy import Noise
from isletguard.fl.private.rounds import Confirmation, Limit, ModelShares, Topic, moved
from isletguard.fl.private.terms import Terms, TierTerms
from isletguard.fl.training import initial_weights
from isletguard.fl.vdaf.field import FIELD64
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.server.checkpoints import Checkpoints
from isletguard.server.exchange import Exchange
from isletguard.server.outcome import Publication, RoundResult
from isletguard.server.private.aggregator import Aggregator, AggregatorFolder, Setup
from isletguard.server.private.helper_api import FinalRequest, HelperApi, RecordRequest, RoundBatch
from isletguard.server.private.members import MemberExchange
from isletguard.server.private.reports import PendingTally, ReportVerifier
from isletguard.server.publisher import Publisher
from isletguard.server.roster import Roster
from isletguard.server.screening import RejectionReason
from isletguard.server.threshold import choose_voted_thresholds, voted_threshold

_GROUNDS = {
    Limit.LENGTH: RejectionReason.UNTRAINED,
    Limit.REFERENCE: RejectionReason.REFERENCE,
    Limit.DIRECTION: RejectionReason.DIRECTION,
    Limit.ECHO: RejectionReason.FREE_RIDING,
}


class _Proposal(Value):
    terms: Terms
    fingerprint_seed: Secret
    initial_models: dict[Tier, bytes]


class _PendingRound(Document):
    format: str = "isletguard-pending-round/1"
    batch: RoundBatch
    refused: dict[str, RejectionReason]


class _PendingValidation(Value):
    request: RecordRequest
    tally: PendingTally[Validation] | None


class _Total(Value, Generic[Figures]):
    figures: Figures
    members: int
    weight: int


class PrivateProtocol:
    """The `RoundProtocol` in which the provider and a helper each hold one share of every update."""

    def __init__(
        self,
        exchange: Exchange,
        roster: Roster,
        *,
        design: DetectorSpec,
        seed: int,
        draft_tiers: Callable[[], dict[Tier, TierTerms]],
        noise: Noise | None,
        helper: HelperApi,
        publisher: Publisher,
        checkpoints: Checkpoints,
        shares: Path,
    ) -> None:
        self._design, self._helper, self._publisher = design, helper, publisher
        self._checkpoints, self._pending = checkpoints, Checkpoints(checkpoints.folder / "pending")

        def propose() -> _Proposal:
            secret = secrets.token_bytes(32)
            terms = Terms(
                run_id=publisher.run_id,
                design_sha256=digest(design),
                quorum=exchange.policy.quorum,
                tiers=draft_tiers(),
                fingerprint_seed_sha256=hashlib.sha256(secret).digest(),
                noise=noise,
            )
            models = {
                tier: initial_weights(design.architecture(tier), stream(seed, "initial", tier))
                for tier in Tier
            }
            initial = {tier: network.encode(weights) for tier, weights in models.items()}
            return _Proposal(terms=terms, fingerprint_seed=secret, initial_models=initial)

        proposal = checkpoints.once("terms", _Proposal, propose)
        self._terms, self._initial = proposal.terms, proposal.initial_models
        self._aggregator, group_keys = _open_run(proposal, helper, AggregatorFolder(shares))
        if strangers := sorted(roster.payees().keys() - group_keys.keys()):
            raise FederationError(f"{strangers[0]} has enrolled, but is not on the helper's roster")
        enrolled = {member.name: group_keys[member.name] for member in roster.members}
        self._members = MemberExchange(exchange, self._aggregator, helper, enrolled, self._initial)
        self._verifier = ReportVerifier(self._aggregator, helper)
        self._final: dict[Tier, str] = {}

    def begin(self, tier: Tier) -> Publication:
        request = RecordRequest(tier=tier, round=0, model_sha256=self._terms.tiers[tier].initial_sha256)
        return self._publisher.publish(
            tier, 0, self._initial[tier], EMPTY_ROOT, self._helper.countersign(request)
        )

    def run_round(self, tier: Tier, number: int) -> RoundResult:
        name, folder = f"{tier}-{number:03}", self._aggregator.folder
        if not folder.has_decided(tier, number):
            self._collect(Topic(kind="update", tier=tier, round=number), self._pending.path(name))
        pending = _PendingRound.read(self._pending.path(name))
        record = self._members.release(tier, number, pending.batch).record.content
        is_last = number == self._terms.rounds
        if is_last and not record.weight:
            raise FederationError(self._why_untrained(tier, pending.refused))
        validated = self._pending.once(
            f"{name}-scores", _PendingValidation, partial(self._validate, tier, number)
        )
        sha256, countersignature = validated.request.model_sha256, self._helper.countersign(validated.request)
        model = self._publisher.record(tier, number, sha256, digest(record), countersignature)
        if is_last:
            model = model.model_copy(update={"cid": self._publisher.store.put(self._open_last(tier, sha256))})
        return RoundResult(
            tier=tier,
            round=number,
            model=model,
            accepted=folder.decision(tier, number).counted,
            refused=pending.refused,
            validation=self._verifier.tally(validated.tally)[0] if validated.tally else Validation(),
        )

    def finish(self, done: RoundResult) -> None:
        for path in self._pending.folder.glob(f"{done.tier}-{done.round:03}[.-]*"):
            path.unlink()
        if done.model.cid:
            self._final[done.tier] = done.model.cid

    def final_models(self) -> Mapping[Tier, Weights]:
        return {tier: network.decode(self._publisher.store.get(cid)) for tier, cid in self._final.items()}

    def thresholds(self) -> tuple[float, float | None]:
        if self._terms.noise:
            voting = partial(self._add_up, PrivateAction.SWEEP, "sweep", ThresholdVote)
            votes = self._checkpoints.once("votes", _Total[ThresholdVote], voting)
            return round(voted_threshold(votes.figures.vote / votes.weight), 6), None

        def add_up() -> _Total[VotedSweep]:
            return self._add_up(PrivateAction.SWEEP, "sweep", VotedSweep)

        total = self._checkpoints.once("sweep", _Total[VotedSweep], add_up)
        return choose_voted_thresholds(self._design, total.figures.sweep, total.figures.vote / total.members)

    def publish_detector(self, detector: Detector) -> Publication:
        request = RecordRequest(tier="detector", round=0, model_sha256=detector.sha256)
        return self._publisher.publish_detector(detector, self._helper.countersign(request))

    def test(self, detector: Detector) -> Scores:
        if self._terms.noise:
            last = Tier.CLASSIFIER, self._terms.rounds
            self._members.ask(PrivateAction.TEST, *last, FiguresAnswer[Scores], detector.files)
            shutil.rmtree(self._pending.folder, ignore_errors=True)
            return Scores()

        def add_up() -> _Total[Scores]:
            return self._add_up(PrivateAction.TEST, "test", Scores, detector.files)

        scores = self._checkpoints.once("test-sum", _Total[Scores], add_up).figures
        shutil.rmtree(self._pending.folder, ignore_errors=True)
        met = {kind: each for kind, each in scores.by_attack.items() if each != Confusion()}
        return scores.model_copy(update={"by_attack": met})

    def _collect(self, topic: Topic, pending: Path) -> None:
        """Have the members train, verify their reports with the helper, and store the provider's decision."""
        answers = self._members.ask(PrivateAction.TRAIN, topic.tier, topic.round - 1, UpdateAnswer)
        reports = {name: report for name, (answer, report) in answers.items() if not answer.broken}
        batch, valid = self._verifier.verify(topic, reports)
        draft = self._aggregator.draft(topic, valid)
        counted = draft.decision.counted
        refused = {name: _GROUNDS[answer.broken] for name, (answer, _) in answers.items() if answer.broken}
        refused |= {name: RejectionReason.MALFORMED for name in reports if name not in valid}
        uncounted = RejectionReason.LATE if counted else RejectionReason.QUORUM
        refused |= {name: uncounted for name in valid if name not in counted}
        request = RoundBatch(**dict(batch), provider_sha256=draft.decision.shares_sha256)
        _PendingRound(batch=request, refused=refused).write(pending)
        self._aggregator.commit(draft)

    def _validate(self, tier: Tier, number: int) -> _PendingValidation:
        """Have the members open and score a round's model, and keep what most of them confirm."""
        answers = self._members.ask(PrivateAction.VALIDATE, tier, number, ValidationAnswer[Validation])
        root = digest(self._members.release(tier, number).record.content)
        keys = self._aggregator.setup.roster.members
        ((sha256, _),) = Counter(answer.model_sha256 for answer, _ in answers.values()).most_common(1)
        confirmation = Confirmation(record_sha256=root, model_sha256=sha256)
        signatures = {
            name: answer.signature
            for name, (answer, _) in answers.items()
            if is_signed(confirmation, answer.signature, keys[name].signing_key)
        }
        self._require_quorum(len(signatures), f"confirm one {tier} for round {number}")
        request = RecordRequest(tier=tier, round=number, model_sha256=sha256, confirmations=signatures)
        if self._terms.noise:
            return _PendingValidation(request=request, tally=None)
        reports = {name: (answers[name][0].layout, answers[name][1]) for name in signatures}
        tally = self._verifier.verify_scores(Topic(kind="validation", tier=tier, round=number), reports)
        return _PendingValidation(request=request, tally=tally)

    def _open_last(self, tier: Tier, sha256: bytes) -> bytes:
        """Add the helper's share of a tier's last model to the provider's, and return the model's file."""
        dimension = self._terms.tiers[tier].dimension
        own = ModelShares.decode(self._aggregator.folder.shares(tier, self._terms.rounds), dimension)
        other = FIELD64.decode(self._helper.reveal(FinalRequest(tier=tier)).share, dimension)
        weights = moved(network.decode(self._initial[tier]), FIELD64.add(own.distance[:-1], other))
        if network.digest(weights) != sha256:
            raise FederationError(f"the helper's share does not give the {tier} that the members confirmed")
        return network.encode(weights)

    def _add_up(
        self,
        action: PrivateAction,
        name: Literal["sweep", "test"],
        kind: type[Figures],
        detector: Mapping[str, bytes] | None = None,
    ) -> _Total[Figures]:
        """Return the sum of the members' scores of the finished models."""
        topic = Topic(kind=name, tier=Tier.CLASSIFIER, round=self._terms.rounds)
        answer_type, pending_type = FiguresAnswer[kind], PendingTally[kind]  # type: ignore[valid-type]

        def collect() -> PendingTally[Figures]:
            answers = self._members.ask(action, topic.tier, topic.round, answer_type, detector)
            reports = {each: (answer.layout, report) for each, (answer, report) in answers.items()}
            pending = self._verifier.verify_scores(topic, reports)
            self._require_quorum(len(pending.shares), f"sent valid shares for the {name}")
            return pending

        verified = self._pending.once(name, pending_type, collect)
        figures, members = self._verifier.tally(verified)
        self._require_quorum(members, f"are in the helper's sum for the {name}")
        weight = sum(self._aggregator.standings[each].weight for each in verified.shares)
        return _Total(figures=figures, members=members, weight=weight)

    def _require_quorum(self, members: int, what: str) -> None:
        if members < self._terms.quorum:
            raise FederationError(f"{members} members {what}, and the quorum is {self._terms.quorum}")

    def _why_untrained(self, tier: Tier, refused: Mapping[str, RejectionReason]) -> str:
        causes = [
            f"{name} (`{ground}`)" for name, ground in refused.items() if ground is not RejectionReason.QUORUM
        ]
        return (
            f"no round of the {tier} had the quorum of {self._terms.quorum} valid updates; the last refused "
            f"{', '.join(causes[:3])}. Start a new run with more members, or with screening = false"
        )


def _open_run(
    proposal: _Proposal, helper: HelperApi, folder: AggregatorFolder
) -> tuple[Aggregator, dict[str, bytes]]:
    """Agree on the terms with the helper. Return the provider's aggregator and each member's group key."""
    opening = helper.open(proposal.terms)
    charter = opening.charter.checked(opening.helper, "the charter")
    setup = Setup(
        helper=opening.helper,
        charter=opening.charter,
        roster=opening.roster,
        verify_key=opening.verify_key,
        fingerprint_seed=proposal.fingerprint_seed,
    )
    if (charter.terms, charter.roster_sha256, opening.group_keys.keys()) != (
        proposal.terms,
        digest(opening.roster),
        opening.roster.members.keys(),
    ):
        raise FederationError("the helper has signed other terms than the provider's, or another roster")
    if not folder.setup.exists():
        setup.write(folder.setup)
    if Setup.read(folder.setup) != setup:
        raise FederationError(
            f"the run began with the helper {Setup.read(folder.setup).helper.address} and its folder"
        )
    return Aggregator(folder), opening.group_keys

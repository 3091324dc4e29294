"""The provider's side of verifying the members' reports with the helper, and of adding up their scores."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from isletguard.core.errors import FederationError
from isletguard.core.values import Value
from isletguard.fl.private.figures import Figures, about, from_integers
from isletguard.fl.private.keys import digest
from isletguard.fl.private.rounds import Topic
from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.field import FIELD64
from isletguard.fl.vdaf.prio3 import ReportOutput
from isletguard.fl.vdaf.reports import helper_part, verify_as_leader
from isletguard.server.private.aggregator import Aggregator
from isletguard.server.private.helper_api import HelperApi, ReportBatch, Submission


class PendingTally(Value, Generic[Figures]):
    """Verified reports of scores. They are stored before the helper adds them up, which it does once."""

    layout: Figures
    batch: ReportBatch
    shares: dict[str, bytes]


@dataclass(frozen=True)
class ReportVerifier:
    """Verifies reports as the leader of the two aggregators."""

    aggregator: Aggregator
    helper: HelperApi

    def verify(
        self, topic: Topic, reports: Mapping[str, bytes]
    ) -> tuple[ReportBatch, dict[str, ReportOutput]]:
        """Return the reports that both aggregators find valid, and the provider's share of each."""
        setup, pending, submissions = self.aggregator.setup, {}, {}
        for name, report in reports.items():
            vdaf, context = (
                self.aggregator.vdaf(topic, name),
                topic.context(self.aggregator.charter_sha256, name),
            )
            key = Ed25519PublicKey.from_public_bytes(setup.roster.members[name].signing_key)
            with suppress(InvalidReportError):
                pending[name] = verify_as_leader(vdaf, report, context, setup.verify_key, key)
                part, share = helper_part(vdaf, report), pending[name].verifier_share
                submissions[name] = Submission(part=part, verifier_share=share)
        theirs, outputs = self.helper.verify(ReportBatch(topic=topic, submissions=submissions)).shares, {}
        for name in sorted(pending.keys() & theirs.keys()):
            with suppress(InvalidReportError):
                outputs[name] = pending[name].finish(theirs[name])
        return ReportBatch(topic=topic, submissions={name: submissions[name] for name in outputs}), outputs

    def verify_scores(
        self, topic: Topic, reports: Mapping[str, tuple[Figures, bytes]]
    ) -> PendingTally[Figures]:
        """Verify those reports, each given with its layout, whose layout is the most common."""
        layouts = {digest(layout): layout for layout, _ in reports.values()}
        ((common, _),) = Counter(digest(layout) for layout, _ in reports.values()).most_common(1)
        alike = {name: report for name, (layout, report) in reports.items() if digest(layout) == common}
        batch, outputs = self.verify(about(topic, layouts[common]), alike)
        shares = {name: FIELD64.encode(each.values) for name, each in outputs.items()}
        return PendingTally(layout=layouts[common], batch=batch, shares=shares)

    def tally(self, pending: PendingTally[Figures]) -> tuple[Figures, int]:
        """Return the sum of the scores that both aggregators choose, and how many members' it holds.

        The sum may be published, so a helper that could choose alone would pick one member.
        """
        topic, length = pending.batch.topic, len(pending.batch.topic.maxima)
        own = self.aggregator.tally(
            topic, lambda: {name: FIELD64.decode(share, length) for name, share in pending.shares.items()}
        )
        if (answer := self.helper.tally(pending.batch)).members != own.members:
            raise FederationError(f"the helper's sum of {topic} is of other members than the provider's")
        if not own.members:
            return pending.layout, 0
        try:
            total = FIELD64.add(FIELD64.decode(own.share, length), FIELD64.decode(answer.share, length))
            return from_integers(pending.layout, FIELD64.signed(total).tolist()), len(own.members)
        except (InvalidReportError, ValidationError):
            raise FederationError(f"the helper's sum of {topic} is not of the reports") from None

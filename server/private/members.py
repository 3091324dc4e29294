"""Sends the provider's requests to the members of a private run, each with all that it needs to answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flwr.app import ConfigRecord, RecordDict

from isletguard.core.errors import FederationError
from isletguard.fl.messages import DETECTOR
from isletguard.fl.network import Tier
from isletguard.fl.private.messages import FILES, REPORT, MemberRequest, PrivateAction, RoundFiles
from isletguard.fl.private.rounds import Topic
from isletguard.ledger.crypto import merkle
from isletguard.server.exchange import Body, Exchange, body_of
from isletguard.server.private.aggregator import Aggregator
from isletguard.server.private.helper_api import HelperApi, Release, RoundBatch


@dataclass
class MemberExchange:
    """The enrolled devices that are on the helper's roster."""

    exchange: Exchange
    aggregator: Aggregator
    helper: HelperApi
    group_keys: Mapping[str, bytes]
    initial_models: dict[Tier, bytes]
    _releases: dict[Tier, Release] = field(default_factory=dict)

    def release(self, tier: Tier, round_: int, batch: RoundBatch | None = None) -> Release:
        """Have the helper add up a round that the provider has decided, and check that they agree.

        Without a `batch`, the helper must have done so before. Its shares are kept in memory only.
        """
        if (held := self._releases.get(tier)) and held.record.content.round == round_:
            return held
        aggregator = self.aggregator
        decision, topic = (
            aggregator.folder.decision(tier, round_),
            Topic(kind="update", tier=tier, round=round_),
        )
        repeated = RoundBatch(topic=topic, submissions={}, provider_sha256=decision.shares_sha256)
        release = self.helper.aggregate(batch or repeated)
        record = release.record.checked(aggregator.setup.helper, f"{tier} round {round_}")
        if record != decision.record(aggregator.charter_sha256, decision.shares_sha256, record.helper_sha256):
            raise FederationError(f"the helper's record of {tier} round {round_} is not the provider's")
        aggregator.folder.keep_record(release.record)
        self._releases[tier] = release
        return release

    def ask(
        self,
        action: PrivateAction,
        tier: Tier,
        round_: int,
        kind: type[Body],
        detector: Mapping[str, bytes] | None = None,
    ) -> dict[str, tuple[Body, bytes]]:
        """Ask about the model after a tier's round, and return each answer's body and report."""
        aggregator, setup = self.aggregator, self.aggregator.setup
        rounds = {Tier.ESTIMATOR: aggregator.terms.rounds} | {tier: round_}
        releases = {each: self.release(each, number) for each, number in rounds.items() if number}
        shares = {
            each: (aggregator.folder.shares(each, rounds[each]), release.sealed_shares)
            for each, release in releases.items()
        }
        files = RoundFiles(setup.charter.model_dump_json().encode(), self.initial_models, shares)
        attached = {FILES: ConfigRecord(dict(files.pack()))}
        if detector:
            attached[DETECTOR] = ConfigRecord(dict(detector))
        standings = aggregator.standings.values()
        requests = {
            standing.name: MemberRequest(
                tier=tier,
                records={each: release.record for each, release in releases.items()},
                standing=standing,
                siblings=siblings,
                group_key=self.group_keys[standing.name],
                fingerprint_seed=setup.fingerprint_seed,
            )
            for standing, siblings in zip(
                standings, merkle.proofs([s.leaf() for s in standings]), strict=True
            )
            if standing.name in self.group_keys
        }

        def read(reply: RecordDict) -> tuple[Body, bytes]:
            if not isinstance(report := reply.config_records[FILES][REPORT], bytes):
                raise TypeError("a report is bytes")
            return body_of(reply, kind), report

        return self.exchange.send(action, requests, attached, read).given

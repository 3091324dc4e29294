"""The helper: the second aggregator, which another party than the provider runs.

It takes its roster from its operator, and builds each statement from its own state. It stores every decision
before it answers, and gives the same answer when it is asked again.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from isletguard.core.errors import DistrustError, InputError
from isletguard.core.values import Document
from isletguard.fl.messages import Hash
from isletguard.fl.network import Tier
from isletguard.fl.private.keys import (
    GroupKey,
    HelperKeys,
    MemberKeys,
    SecretKeys,
    Signed,
    digest,
    is_signed,
)
from isletguard.fl.private.privacy import MAX_VOTE
from isletguard.fl.private.rounds import Confirmation, ModelShares, RoundRecord, Topic
from isletguard.fl.private.terms import FEWEST_MEMBERS, Charter, Terms
from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.field import FIELD64
from isletguard.fl.vdaf.noise import require_libraries
from isletguard.fl.vdaf.prio3 import ReportOutput
from isletguard.fl.vdaf.reports import verify_as_helper
from isletguard.fl.vdaf.statement import MAX_UPDATES
from isletguard.ledger.chain.accounts import own_account
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.ledger.registry import Countersignature, Record, countersign
from isletguard.server.private.aggregator import Aggregator, AggregatorFolder, PinnedRoster, Setup
from isletguard.server.private.helper_api import (
    FinalRequest,
    FinalShare,
    Opening,
    RecordRequest,
    Release,
    ReportBatch,
    RoundBatch,
    Submission,
    TallyShare,
    VerifierShares,
)

_ACCOUNT, _KEYS = "account.json", "keys.json"
SHARES = "shares"
"""The helper's `AggregatorFolder`, within its own."""


class _GroupKeyFile(Document):
    format: str = "isletguard-group-key/1"
    key: GroupKey


class _SignedModel(Document):
    format: str = "isletguard-signed-model/1"
    sha256: Hash


def helper_keys(folder: Path) -> HelperKeys:
    """Return the public keys of the helper in a folder. Its secret keys are made if they are absent."""
    public = SecretKeys.load_or_create(folder / _KEYS).public()
    return HelperKeys(
        address=own_account(folder / _ACCOUNT).address,
        signing_key=public.signing_key,
        encryption_key=public.encryption_key,
    )


def check_members(members: Mapping[str, MemberKeys], least_quorum: int | None = None) -> None:
    """Refuse a roster or a quorum with which private training cannot work."""
    if len({keys.signing_key for keys in members.values()}) < max(len(members), FEWEST_MEMBERS):
        raise InputError(f"private training needs {FEWEST_MEMBERS} members or more, each with its own key")
    if sum(keys.weight for keys in members.values()) > MAX_UPDATES:
        raise InputError(f"in private training the members' weights can add up to at most {MAX_UPDATES:,}")
    if least_quorum is not None and not FEWEST_MEMBERS <= least_quorum <= len(members):
        raise InputError(f"the quorum must be from {FEWEST_MEMBERS} to {len(members)}, not {least_quorum}")


class Helper:
    """Implements `HelperApi` for one run, with all its state in one folder. It takes one call at a time."""

    def __init__(
        self,
        folder: Path,
        deployment: Deployment,
        members: Mapping[str, MemberKeys],
        least_quorum: int | None = None,
        most_epsilon: float | None = None,
    ) -> None:
        """`least_quorum` is the smallest that the provider may ask for; by default, a majority.

        With `most_epsilon`, the helper agrees only to a run that is at least that differentially private.
        Without it, it agrees to no run with noise.
        """
        check_members(members, least_quorum)
        self.keys = helper_keys(folder)
        self._folder, self._deployment, self._shares = folder, deployment, AggregatorFolder(folder / SHARES)
        self._secret, self._account = SecretKeys.read(folder / _KEYS), own_account(folder / _ACCOUNT)
        self._roster = PinnedRoster(members=dict(sorted(members.items())))
        self._least_quorum = least_quorum or len(members) // 2 + 1
        self._most_epsilon = most_epsilon
        self._verified: dict[tuple[Topic, str, Submission], tuple[bytes, ReportOutput]] = {}
        if self._shares.setup.exists() and self._aggregator.setup.roster != self._roster:
            raise InputError(f"the run in {folder} began with other members, keys or weights")

    def open(self, request: Terms) -> Opening:
        if not self._shares.setup.exists():
            self._begin(request)
        setup = self._aggregator.setup
        if request != setup.charter.content.terms:
            raise DistrustError("the helper serves one run, and has agreed to other terms")
        return Opening(
            helper=self.keys,
            charter=setup.charter,
            roster=setup.roster,
            verify_key=setup.verify_key,
            group_keys={name: self._group_key.seal(keys) for name, keys in setup.roster.members.items()},
        )

    def verify(self, request: ReportBatch) -> VerifierShares:
        return VerifierShares(shares={name: share for name, (share, _) in self._verify(request).items()})

    def aggregate(self, request: RoundBatch) -> Release:
        aggregator, topic = self._aggregator, request.topic
        if topic.kind != "update":
            raise DistrustError(f"{topic} is not a round's updates")
        if not self._shares.has_decided(topic.tier, topic.round):
            draft = aggregator.draft(topic, self._all_valid(request))
            hashes = aggregator.charter_sha256, request.provider_sha256, draft.decision.shares_sha256
            record = draft.decision.record(*hashes)
            self._shares.keep_record(Signed[RoundRecord](content=record, signature=self._secret.sign(record)))
            aggregator.commit(draft)
        return Release(
            record=self._shares.record(topic.tier, topic.round),
            sealed_shares=self._group_key.encrypt(self._shares.shares(topic.tier, topic.round)),
        )

    def countersign(self, request: RecordRequest) -> Countersignature:
        terms, root = self._aggregator.terms, EMPTY_ROOT
        if request.tier == "detector":
            self._require_signed(Tier.CLASSIFIER, terms.rounds)
            if request.round:
                raise DistrustError("a run has one detector, which is its round 0")
        elif request.round:
            root = self._confirmed_root(request.tier, request)
        elif request.model_sha256 != terms.tiers[request.tier].initial_sha256:
            raise DistrustError(f"the initial {request.tier} is not the one in the terms")
        if not (path := self._signed_path(request.tier, request.round)).exists():
            _SignedModel(sha256=request.model_sha256).write(path, replace=False)
        if _SignedModel.read(path).sha256 != request.model_sha256:
            raise DistrustError(f"the helper has signed another {request.tier} for round {request.round}")
        record = Record(terms.run_id, request.tier, request.round, request.model_sha256, root)
        return countersign(self._account, self._deployment, record)

    def tally(self, request: ReportBatch) -> TallyShare:
        if request.topic.kind == "update":
            raise DistrustError("a sum of updates is for the members alone")
        tally = self._aggregator.tally(
            request.topic, lambda: {name: each.values for name, each in self._all_valid(request).items()}
        )
        return TallyShare(members=tally.members, share=tally.share)

    def reveal(self, request: FinalRequest) -> FinalShare:
        terms = self._aggregator.terms
        self._require_signed(request.tier, terms.rounds)
        content = self._shares.shares(request.tier, terms.rounds)
        shares = ModelShares.decode(content, terms.tiers[request.tier].dimension)
        return FinalShare(share=FIELD64.encode(shares.distance[:-1]))

    @cached_property
    def _aggregator(self) -> Aggregator:
        if not self._shares.setup.exists():
            raise DistrustError("the helper has agreed to no run; it needs the folder with which it began")
        return Aggregator(self._shares)

    @cached_property
    def _group_key(self) -> GroupKey:
        return _GroupKeyFile.read(self._folder / "group-key.json").key

    def _begin(self, terms: Terms) -> None:
        members = len(self._roster.members)
        if not self._least_quorum <= terms.quorum <= members:
            raise DistrustError(
                f"the quorum is {terms.quorum}, but the helper has {members} members, "
                f"and demands at least {self._least_quorum} in each sum"
            )
        self._check_noise(terms)
        group_key = GroupKey(secret=secrets.token_bytes(32))
        _GroupKeyFile(key=group_key).write(self._folder / "group-key.json")
        charter = Charter(terms=terms, roster_sha256=digest(self._roster), group_key_sha256=digest(group_key))
        Setup(
            helper=self.keys,
            charter=Signed[Charter](content=charter, signature=self._secret.sign(charter)),
            roster=self._roster,
            verify_key=secrets.token_bytes(32),
            fingerprint_seed=group_key.fingerprint_seed,
        ).write(self._shares.setup, replace=False)

    def _check_noise(self, terms: Terms) -> None:
        """Refuse terms whose epsilon is above the operator's limit, or is not what their noise gives."""
        noise = terms.noise
        if self._most_epsilon and not (noise and noise.budget.epsilon <= self._most_epsilon):
            raise DistrustError(
                f"the helper demands differential privacy, with `epsilon=` at most {self._most_epsilon:g}"
            )
        # Noise rules out the fingerprints, so a provider that could choose it alone could alter the model.
        if noise and not self._most_epsilon:
            raise DistrustError("the helper adds noise only if its operator made it with `epsilon=`")
        if noise:
            require_libraries()
            if noise.epsilon(terms.rounds) > noise.budget.epsilon:
                raise DistrustError(
                    f"the terms have too little noise for an epsilon of {noise.budget.epsilon:g}"
                )

    def _verify(self, batch: ReportBatch) -> dict[str, tuple[bytes, ReportOutput]]:
        """Return the verifier share and the output share of each valid report, and keep them for one call."""
        self._check_due(batch.topic)
        verified = {}
        for name in sorted(batch.submissions.keys() & self._roster.members.keys()):
            key = batch.topic, name, batch.submissions[name]
            with suppress(InvalidReportError):
                verified[key] = self._verified.get(key) or self._verify_one(*key)
        self._verified = verified
        return {name: each for (_, name, _), each in verified.items()}

    def _verify_one(self, topic: Topic, name: str, submission: Submission) -> tuple[bytes, ReportOutput]:
        aggregator = self._aggregator
        pending = verify_as_helper(
            aggregator.vdaf(topic, name),
            submission.part,
            topic.context(aggregator.charter_sha256, name),
            aggregator.setup.verify_key,
            Ed25519PublicKey.from_public_bytes(self._roster.members[name].signing_key),
            self._secret.decrypter,
        )
        return pending.verifier_share, pending.finish(submission.verifier_share)

    def _all_valid(self, batch: ReportBatch) -> dict[str, ReportOutput]:
        verified, self._verified = self._verify(batch), {}
        if invalid := sorted(batch.submissions.keys() - verified.keys()):
            raise DistrustError(f"the report of {invalid[0]} on {batch.topic} is not a member's valid one")
        return {name: output for name, (_, output) in verified.items()}

    def _check_due(self, topic: Topic) -> None:
        """Refuse updates of any round but the next, and scores of any model but the latest."""
        aggregator, round_ = self._aggregator, (topic.tier, topic.round)
        if topic.kind == "update":
            due = round_ == aggregator.next_round and not topic.maxima
        else:
            due = round_ == aggregator.last_round and bool(topic.maxima)
            due = due and (topic.kind == "validation" or aggregator.next_round is None)
            if aggregator.terms.noise:
                due = due and (topic.kind, topic.maxima) == ("sweep", (MAX_VOTE,))
        if not due:
            raise DistrustError(f"the helper expects no reports on {topic} now")

    def _confirmed_root(self, tier: Tier, request: RecordRequest) -> bytes:
        """Return the hash of a round's record, if a quorum of members opened this model from it."""
        if not self._shares.has_decided(tier, request.round):
            raise DistrustError(f"{tier} round {request.round} has no sum yet")
        root = digest(self._shares.record(tier, request.round).content)
        confirmation = Confirmation(record_sha256=root, model_sha256=request.model_sha256)
        confirmed = sum(
            is_signed(confirmation, request.confirmations[name], keys.signing_key)
            for name, keys in self._roster.members.items()
            if name in request.confirmations
        )
        if confirmed < (quorum := self._aggregator.terms.quorum):
            raise DistrustError(
                f"{confirmed} members confirm this {tier} of round {request.round}; the quorum is {quorum}"
            )
        return root

    def _require_signed(self, tier: Tier, round_: int) -> None:
        if not self._signed_path(tier, round_).exists():
            raise DistrustError(f"the {tier} has not had its {round_} rounds yet")

    def _signed_path(self, tier: str, round_: int) -> Path:
        return self._folder / "signed" / f"{tier}-{round_:03}.json"

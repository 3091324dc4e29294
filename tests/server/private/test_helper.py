"""The real helper and the provider's aggregator, on tiny made-up updates, with a provider that may cheat."""

import hashlib

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from isletguard.core.errors import DistrustError, FederationError, InputError
from isletguard.fl.messages import Validation
from isletguard.fl.metrics import Mean
from isletguard.fl.network import Tier
from isletguard.fl.private.figures import about, layout_of, to_integers
from isletguard.fl.private.keys import GroupKey, SecretKeys, digest
from isletguard.fl.private.privacy import Noise, PrivacyBudget
from isletguard.fl.private.rounds import Confirmation, ModelShares, Topic, fingerprint_key, update_vdaf
from isletguard.fl.private.terms import CosineLimits, Terms, TierTerms, to_multiplier
from isletguard.fl.vdaf.field import FIELD64
from isletguard.fl.vdaf.pine import Pine
from isletguard.fl.vdaf.prio3 import ReportOutput, bounded_sums
from isletguard.fl.vdaf.reports import make_report
from isletguard.fl.vdaf.statement import MAX_DIMENSION, UpdateStatement, quantize
from isletguard.server.private.aggregator import Aggregator, AggregatorFolder, Setup
from isletguard.server.private.helper import Helper
from isletguard.server.private.helper_api import (
    FinalRequest,
    RecordRequest,
    RoundBatch,
    Submission,
    TallyShare,
)
from isletguard.server.private.reports import ReportVerifier
from tests.ledger.world import World

DIMENSION, TIER, SEED, MULTIPLIER = 16, Tier.ESTIMATOR, b"s" * 32, 60
NAMES = "abcde"
MODEL = bytes(32)


def terms(**changes):
    tier = TierTerms(
        dimension=DIMENSION,
        initial_sha256=MODEL,
        examples=1024,
        multipliers=(MULTIPLIER,) * 3,
        reference=b"",
        limits=CosineLimits(reference=0, previous=None, last_sum=1),
    )
    fields = {"run_id": bytes(16), "design_sha256": MODEL, "quorum": 3, "tiers": dict.fromkeys(Tier, tier)}
    return Terms(**fields | changes, fingerprint_seed_sha256=hashlib.sha256(SEED).digest())


def update(name, number):
    return quantize(np.random.default_rng([ord(name), number]).normal(size=DIMENSION))


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    return World(tmp_path_factory.mktemp("chain")).deployment


class Parties:
    def __init__(self, root, deployment):
        self.root, self.deployment = root, deployment
        self.keys = {name: SecretKeys.load_or_create(root / name) for name in NAMES}
        self.roster = {name: keys.public() for name, keys in self.keys.items()}
        self.roster["a"] = self.roster["a"].model_copy(update={"weight": 2})
        self.restart_helper()
        opening, folder = self.helper.open(terms()), AggregatorFolder(root / "provider")
        shared = {name: getattr(opening, name) for name in ("helper", "charter", "roster", "verify_key")}
        Setup(**shared, fingerprint_seed=SEED).write(folder.setup)
        self.provider = Aggregator(folder)
        self.group_key = GroupKey.unseal(opening.group_keys["a"], self.keys["a"])
        self.key = fingerprint_key(DIMENSION, SEED, self.group_key.fingerprint_seed)

    def restart_helper(self):
        self.helper = Helper(self.root / "helper", self.deployment, self.roster)

    @property
    def verifier(self):
        return ReportVerifier(self.provider, self.helper)

    def report(self, name, topic, vdaf, measurement):
        helper_key = X25519PublicKey.from_public_bytes(self.helper.keys.encryption_key)
        context = topic.context(self.provider.charter_sha256, name)
        return make_report(vdaf, measurement, context, helper_key, self.keys[name].signer)[0]

    def updates(self, number, names):
        topic, key = (
            Topic(kind="update", tier=TIER, round=number),
            ReportOutput(self.key, self.provider.charter_sha256),
        )
        vdaf = update_vdaf(self.provider.terms, TIER, None, key, FIELD64.zeros(DIMENSION + 1), None)
        return topic, {name: self.report(name, topic, vdaf, update(name, number)) for name in names}

    def round(self, number, names):
        """Return what a member opens."""
        topic, reports = self.updates(number, names)
        batch, valid = self.verifier.verify(topic, reports)
        draft = self.provider.draft(topic, valid)
        self.provider.commit(draft)
        self.batch = RoundBatch(**dict(batch), provider_sha256=draft.decision.shares_sha256)
        self.release = self.helper.aggregate(self.batch)
        self.provider.folder.keep_record(self.release.record)
        theirs = self.group_key.decrypt(self.release.sealed_shares, self.release.record.content.helper_sha256)
        return ModelShares.decode(draft.shares, DIMENSION) + ModelShares.decode(theirs, DIMENSION)

    def confirmed(self, number, names, model=MODEL):
        confirmation = Confirmation(record_sha256=digest(self.release.record.content), model_sha256=model)
        signatures = {name: self.keys[name].sign(confirmation) for name in names}
        return RecordRequest(tier=TIER, round=number, model_sha256=model, confirmations=signatures)

    def scores(self, number, names, tier=TIER):
        layout = layout_of(Validation())
        topic = about(Topic(kind="validation", tier=tier, round=number), layout)
        own = {
            name: to_integers(Validation(loss=Mean(total=0.5, count=10 ** NAMES.index(name))))
            for name in names
        }
        reports = {
            name: (layout, self.report(name, topic, bounded_sums(topic.maxima), own[name])) for name in own
        }
        return self.verifier.tally(self.verifier.verify_scores(topic, reports))[0].loss


@pytest.fixture
def parties(tmp_path, deployment):
    return Parties(tmp_path, deployment)


def total(*parts):
    return sum((2 if name == "a" else 1) * update(name, number) for name, number in parts).tolist()


def test_sums_are_weighted_and_a_missing_update_is_stood_in_for_once(parties):
    first, second, third = parties.round(1, NAMES), parties.round(2, "abcd"), parties.round(3, "abcd")

    sums = [FIELD64.signed(each.last_sum[:-1]) for each in (first, second, third)]
    assert sums[0].tolist() == total(*((name, 1) for name in NAMES))
    assert sums[1].tolist() == total(*((name, 2) for name in "abcd"), ("e", 1))
    assert sums[2].tolist() == total(*((name, 3) for name in "abcd"))
    assert (
        FIELD64.signed(third.distance[:-1]).tolist() == (10 * sums[0] + 10 * sums[1] + 12 * sums[2]).tolist()
    )
    assert third.match(parties.key)
    assert parties.provider.folder.decision(TIER, 2).counted == {"a": 2, "b": 1, "c": 1, "d": 1}


def test_only_each_members_latest_share_is_kept_and_none_after_the_tier(parties):
    for number, kept in ((1, 5), (2, 5), (3, 0)):
        parties.round(number, NAMES)
        assert [
            len(list(parties.root.glob(f"{each}/updates/*"))) for each in ("provider", "helper/shares")
        ] == [kept] * 2


def test_stand_ins_do_not_make_a_quorum(parties):
    first, second = parties.round(1, NAMES), parties.round(2, "ab")
    assert second.encode() == first.encode()
    assert parties.provider.folder.decision(TIER, 2).counted == {}


def test_a_round_has_one_sum_whatever_the_provider_sends_later(parties):
    parties.round(1, NAMES)
    fewer = dict(list(parties.batch.submissions.items())[:3])
    parties.restart_helper()
    again = parties.batch.model_copy(update={"submissions": fewer, "provider_sha256": bytes(32)})
    assert parties.helper.aggregate(again) == parties.release
    with pytest.raises(DistrustError, match="for the members alone"):
        parties.helper.tally(parties.batch)


def test_reports_count_only_for_their_own_round_and_member(parties):
    topic, reports = parties.updates(1, "ab")
    assert list(parties.verifier.verify(topic, reports | {"c": reports["a"], "d": b"x"})[1]) == ["a", "b"]
    batch, _ = parties.verifier.verify(topic, reports)
    forged = RoundBatch(
        topic=topic, submissions=batch.submissions | {"z": batch.submissions["a"]}, provider_sha256=MODEL
    )
    with pytest.raises(DistrustError, match="report of z"):
        parties.helper.aggregate(forged)
    with pytest.raises(DistrustError, match="expects no reports"):
        parties.verifier.verify(*parties.updates(2, "abc"))
    parties.round(1, NAMES)
    assert parties.verifier.verify(topic.model_copy(update={"round": 2}), reports)[1] == {}


def test_a_record_needs_a_quorum_of_confirmations_and_is_signed_once(parties):
    parties.round(1, NAMES)
    with pytest.raises(DistrustError, match="2 members confirm"):
        parties.helper.countersign(parties.confirmed(1, "ab"))
    with pytest.raises(DistrustError, match="0 members confirm"):
        parties.helper.countersign(parties.confirmed(1, "abc").model_copy(update={"model_sha256": SEED}))
    signature = parties.helper.countersign(parties.confirmed(1, "abc"))
    assert parties.helper.countersign(parties.confirmed(1, "cde")) == signature
    with pytest.raises(DistrustError, match="has signed another"):
        parties.helper.countersign(parties.confirmed(1, "cde", SEED))
    with pytest.raises(DistrustError, match="not the one in the terms"):
        parties.helper.countersign(RecordRequest(tier=TIER, round=0, model_sha256=SEED))


def test_only_the_last_model_is_revealed_and_without_its_fingerprint(parties):
    for number in (1, 2, 3):
        with pytest.raises(DistrustError, match="has not had its 3 rounds"):
            parties.helper.reveal(FinalRequest(tier=TIER))
        whole = parties.round(number, NAMES)
        parties.helper.countersign(parties.confirmed(number, NAMES))
    theirs = FIELD64.decode(parties.helper.reveal(FinalRequest(tier=TIER)).share, DIMENSION)
    own = ModelShares.decode(parties.provider.folder.shares(TIER, 3), DIMENSION)
    assert np.array_equal(FIELD64.add(own.distance[:-1], theirs), whole.distance[:-1])


def test_scores_are_not_added_up_without_one_member_who_was_in_before(parties):
    losses = []
    for number, names in enumerate((NAMES, "abcd", NAMES), 1):
        parties.round(number, NAMES)
        losses.append(parties.scores(number, names))
    assert losses == [Mean(total=2.5, count=11111), Mean(), Mean(total=2.5, count=11111)]


def test_the_second_tiers_scores_keep_the_groups_of_the_first(parties):
    for number in (1, 2, 3):
        parties.round(number, NAMES)
    assert parties.scores(3, NAMES).count == 11111
    topic = Topic(kind="update", tier=Tier.CLASSIFIER, round=1)
    parties.provider.commit(parties.provider.draft(topic, {}))
    parties.helper.aggregate(RoundBatch(topic=topic, submissions={}, provider_sha256=MODEL))
    assert parties.scores(1, "abcd", Tier.CLASSIFIER) == Mean()


@pytest.mark.parametrize("members", ["c", "ccc", "abcd"])
def test_the_provider_opens_no_sum_of_scores_whose_members_the_helper_chose(parties, monkeypatch, members):
    def chosen(batch):
        valid = parties.helper._all_valid(batch)
        total = FIELD64.sum([valid[name].values for name in members])
        return TallyShare(members=tuple(members), share=FIELD64.encode(total))

    parties.round(1, NAMES)
    monkeypatch.setattr(parties.helper, "tally", chosen)
    with pytest.raises(FederationError, match="of other members"):
        parties.scores(1, NAMES)


@pytest.mark.parametrize(("weights", "roster_weight"), [((5, 4), 5), ((3, 5), 5), ((4, 3), 104)])
def test_a_last_model_does_not_come_apart_into_two_rounds_sums(weights, roster_weight):
    steps = {"multipliers": tuple(map(to_multiplier, (1.3, 1.29, 1.27)))}
    tier = terms().tiers[TIER].model_copy(update=steps)
    factors = np.array([tier.factor(1, weights[0], roster_weight), tier.factor(3, weights[1], roster_weight)])
    # The total gives each sum only modulo the other's factor, and a sum's entries run into the thousands.
    assert (factors // np.gcd(*factors)).max() <= 64
    assert tier.factor(3, 4, 5) == pytest.approx(tier.multipliers[2] / 4, rel=0.02)


def test_the_verifier_share_of_the_largest_model_fits_a_request():
    vdaf = Pine(UpdateStatement(MAX_DIMENSION))
    size = vdaf.proofs * vdaf.flp.verifier_length * FIELD64.encoded_size + vdaf.part_size
    assert len(Submission(part=b"", verifier_share=bytes(size)).verifier_share) > 2**20


def test_the_helper_keeps_to_its_operators_roster_and_to_one_run(parties, tmp_path, deployment):
    with pytest.raises(DistrustError, match="serves one run"):
        parties.helper.open(terms(quorum=4))
    with pytest.raises(DistrustError, match="demands at least 4"):
        Helper(tmp_path / "strict", deployment, parties.roster, 4).open(terms())
    noise = Noise(budget=PrivacyBudget(epsilon=8), update_scale=1, vote_scale=1, total_weight=6)
    with pytest.raises(DistrustError, match="adds noise only if its operator"):
        Helper(tmp_path / "plain", deployment, parties.roster).open(terms(noise=noise))
    with pytest.raises(InputError, match="each with its own key"):
        Helper(tmp_path / "twins", deployment, parties.roster | {"z": parties.roster["b"]})
    del parties.roster["e"]
    with pytest.raises(InputError, match="began with other members"):
        parties.restart_helper()

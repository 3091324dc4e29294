"""Checks all that a member is sent in private training, and opens the models from their shares."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from isletguard.clients.device import Device
from isletguard.clients.private.storage import MemberFolder
from isletguard.core.errors import DistrustError
from isletguard.fl import network
from isletguard.fl.network import Tier, Weights
from isletguard.fl.private.keys import GroupKey, HelperKeys, Signed, digest
from isletguard.fl.private.messages import MemberRequest, RoundFiles
from isletguard.fl.private.rounds import ModelShares, RoundRecord, Standing, fingerprint_key, moved
from isletguard.fl.private.terms import Charter, Terms
from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.field import Vec
from isletguard.fl.vdaf.prio3 import ReportOutput
from isletguard.ledger.crypto import merkle


@dataclass(frozen=True)
class OpenModel:
    """A tier's global model and its latest sum, with their record. The initial model has none."""

    record: RoundRecord | None
    weights: Weights
    last_sum: Vec

    @property
    def round(self) -> int:
        return self.record.round if self.record else 0

    @property
    def root(self) -> bytes:
        return digest(self.record) if self.record else merkle.EMPTY_ROOT


@dataclass(frozen=True)
class Membership:
    """A run whose charter a member has checked, with the secrets of its members."""

    helper: HelperKeys
    terms: Terms
    charter_sha256: bytes
    group_key: GroupKey
    fingerprint_keys: Mapping[Tier, ReportOutput]
    initial_models: Mapping[Tier, OpenModel]

    @classmethod
    def checked(
        cls,
        device: Device,
        folder: MemberFolder,
        helper: HelperKeys,
        request: MemberRequest,
        files: RoundFiles,
    ) -> Self:
        """Check a charter and what came with it. The terms are derived once for each design and seed."""
        charter = Signed[Charter].model_validate_json(files.charter).checked(helper, "the charter")
        terms, charter_sha256 = charter.terms, digest(charter)
        group_key = GroupKey.unseal(request.group_key, folder.secret_keys())
        committed = [(digest(group_key), charter.group_key_sha256)]
        committed += [(_sha256(request.fingerprint_seed), terms.fingerprint_seed_sha256)]
        committed += [
            (_sha256(files.initial_models[tier]), terms.tiers[tier].initial_sha256) for tier in Tier
        ]
        if any(given != due for given, due in committed):
            raise DistrustError("its keys or the initial models are not those in the charter")
        initial = {tier: network.decode(content) for tier, content in files.initial_models.items()}
        # The provider sends the design and the seed too, and could send others after the check.
        agreement = _sha256(charter_sha256 + digest(device.design) + str(device.seed).encode())
        if not folder.has_agreed(agreement):
            # A process that only refuses need not wait for TensorFlow.
            from isletguard.clients.private.reference import check_terms

            device.check_helper(terms.run_id, helper.address)
            check_terms(terms, initial, device.design, device.seed)
            folder.agree(agreement, files.charter)
        keys, models, seeds = {}, {}, (request.fingerprint_seed, group_key.fingerprint_seed)
        for tier, each in terms.tiers.items():
            keys[tier] = ReportOutput(fingerprint_key(each.dimension, *seeds), charter_sha256)
            models[tier] = OpenModel(None, initial[tier], ModelShares.initial(each.dimension).last_sum)
        return cls(helper, terms, charter_sha256, group_key, keys, models)

    def records(self, name: str, request: MemberRequest) -> dict[Tier, RoundRecord]:
        """Return a request's records, if they are this run's and the latest holds the member's standing."""
        records = {tier: each.checked(self.helper, "a round") for tier, each in request.records.items()}
        if any((each.charter_sha256, each.tier) != (self.charter_sha256, t) for t, each in records.items()):
            raise DistrustError("it was sent a round of another run or tier")
        first, standing = records.get(Tier.ESTIMATOR), request.standing
        if request.tier is Tier.CLASSIFIER and not (first and first.round == self.terms.rounds):
            raise DistrustError("it was asked about the classifier before the estimator's last round")
        if latest := records.get(request.tier, first):
            is_right = merkle.verify(latest.standings_root, standing.leaf(), request.siblings)
        else:
            is_right = standing == Standing(name=name, weight=standing.weight)
        if not is_right or standing.name != name:
            raise DistrustError("its standing is not the one that the helper signed")
        return records

    def open(self, record: RoundRecord, provider_shares: bytes, sealed_shares: bytes) -> OpenModel:
        """Add the aggregators' shares, and refuse a result that is not made of the members' updates."""
        tier, dimension = record.tier, self.terms.tiers[record.tier].dimension
        helper_shares = self.group_key.decrypt(sealed_shares, record.helper_sha256)
        altered = DistrustError(f"an aggregator has altered its share of {tier} round {record.round}")
        if (_sha256(provider_shares), _sha256(helper_shares)) != (
            record.provider_sha256,
            record.helper_sha256,
        ):
            raise altered
        try:
            whole = ModelShares.decode(provider_shares, dimension) + ModelShares.decode(
                helper_shares, dimension
            )
        except InvalidReportError:
            raise altered from None
        if not self.terms.noise and not whole.match(self.fingerprint_keys[tier].values):
            raise altered
        return OpenModel(
            record, moved(self.initial_models[tier].weights, whole.distance[:-1]), whole.last_sum
        )


def _sha256(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()

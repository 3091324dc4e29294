"""The calls that the provider makes to the helper, each with one request and one answer."""

from typing import Annotated, Literal, Protocol

from pydantic import Field, NonNegativeInt

from isletguard.core.values import Value
from isletguard.fl.messages import DeviceName, Hash
from isletguard.fl.network import Tier
from isletguard.fl.private.keys import Ed25519Signature, HelperKeys, SealedKey, Secret, Signed
from isletguard.fl.private.rounds import RoundRecord, Topic
from isletguard.fl.private.terms import Charter, Terms
from isletguard.fl.vdaf.statement import MAX_DIMENSION, MAX_UPDATES
from isletguard.ledger.registry import Countersignature
from isletguard.server.private.aggregator import PinnedRoster

_MAX_PART_BYTES, _MAX_VERIFIER_BYTES, _MAX_VECTOR_BYTES = 2**10, 2**21, 16 * (MAX_DIMENSION + 2)
VerifierShare = Annotated[bytes, Field(max_length=_MAX_VERIFIER_BYTES)]
_Vector = Annotated[bytes, Field(max_length=_MAX_VECTOR_BYTES, repr=False)]


class Opening(Value):
    """The helper's answer to the terms."""

    helper: HelperKeys
    charter: Signed[Charter]
    roster: PinnedRoster
    verify_key: Secret
    group_keys: dict[DeviceName, SealedKey]


class Submission(Value):
    """The helper's part of a member's report, and the provider's share of the verifier."""

    part: bytes = Field(max_length=_MAX_PART_BYTES)
    verifier_share: VerifierShare


class ReportBatch(Value):
    """The reports on one topic."""

    topic: Topic
    submissions: dict[DeviceName, Submission] = Field(max_length=MAX_UPDATES)


class VerifierShares(Value):
    """The helper's share of the verifier of each report that it found valid."""

    shares: dict[DeviceName, VerifierShare]


class RoundBatch(ReportBatch):
    """A round's valid reports, and the hash of the shares that the provider made of them."""

    provider_sha256: Hash


class Release(Value):
    """A round's record, and the helper's shares of its sum and model under the group key."""

    record: Signed[RoundRecord]
    sealed_shares: _Vector


class RecordRequest(Value):
    """Asks for the signature of a record on the chain. A trained round needs a quorum of confirmations."""

    tier: Tier | Literal["detector"]
    round: NonNegativeInt
    model_sha256: Hash
    confirmations: dict[DeviceName, Ed25519Signature] = Field(default_factory=dict, max_length=MAX_UPDATES)


class TallyShare(Value):
    """The helper's share of a sum of scores, and whose scores are in it. Both are empty if there is none."""

    members: tuple[DeviceName, ...]
    share: _Vector


class FinalRequest(Value):
    """Asks for the helper's share of a tier's last model."""

    tier: Tier


class FinalShare(Value):
    """The helper's share of a last model's distance from the initial one, without the fingerprint."""

    share: _Vector


class HelperApi(Protocol):
    """The helper as the provider sees it. Any call may be repeated, and a refusal is a `DistrustError`."""

    def open(self, request: Terms) -> Opening:
        """Agree to a run's terms."""

    def verify(self, request: ReportBatch) -> VerifierShares:
        """Verify reports. Nothing is stored or added up."""

    def aggregate(self, request: RoundBatch) -> Release:
        """Add up a round's updates. For a round that is decided, the reports are not read."""

    def countersign(self, request: RecordRequest) -> Countersignature:
        """Sign a record for the chain."""

    def tally(self, request: ReportBatch) -> TallyShare:
        """Add up scores. For a topic that has its sum, the reports are not read."""

    def reveal(self, request: FinalRequest) -> FinalShare:
        """Let the provider open a tier's last model."""


CALLS: dict[str, tuple[type[Value], type[Value]]] = {
    "open": (Terms, Opening),
    "verify": (ReportBatch, VerifierShares),
    "aggregate": (RoundBatch, Release),
    "countersign": (RecordRequest, Countersignature),
    "tally": (ReportBatch, TallyShare),
    "reveal": (FinalRequest, FinalShare),
}


def max_request_bytes(members: int) -> int:
    """Return a size that the JSON of no request or answer exceeds, for a roster of this many members."""
    return 2 * max(_MAX_VECTOR_BYTES, members * (_MAX_PART_BYTES + _MAX_VERIFIER_BYTES)) + 2**20

"""What a wallet and a relayer tell each other: the relayer's terms, and signed claims and reports as JSON.

Nothing in a request names its owner.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, StrictInt

from isletguard.core.errors import InputError, IsletGuardError
from isletguard.core.files import read_bytes
from isletguard.core.values import Document, Value
from isletguard.ledger.chain.connection import Address
from isletguard.ledger.crypto.ring import RingStep, Signature
from isletguard.ledger.crypto.triptych import POINTS, TriptychProof
from isletguard.ledger.errors import RefusedError
from isletguard.ledger.incidents.reports import SignedReport
from isletguard.ledger.rewards.notes import Claim

INFO_PATH, CLAIMS_PATH = "/v1/notice", "/v1/claims"
FORMAT = "isletguard-parcel/1"
MAX_BYTES = 32 * 1024
"""The limit on a request. The largest, a report in a ring of 32, takes about 18 KiB."""

_Word = Annotated[bytes, Field(min_length=32, max_length=32)]
_Point = Annotated[bytes, Field(min_length=33, max_length=33)]


class RelayInfo(Document):
    """What a relayer publishes at INFO_PATH: the contract that it serves, its account and its closing time.

    It does not say how many claims are in, since that would time their arrivals for anyone who asks.
    """

    format: Literal["isletguard-relayer/1"] = "isletguard-relayer/1"
    chain_id: int
    contract: Address
    relayer: Address
    closing: AwareDatetime


@dataclass(frozen=True)
class AddressedClaim:
    """A claim, with the one relayer account that can send it."""

    claim: Claim
    relayer: str


RelayRequest = AddressedClaim | SignedReport


def write_request(
    path: Path, request: RelayRequest, *, replace: bool = False, error: type[IsletGuardError] = InputError
) -> None:
    """Write a request to a file, which must be new unless `replace`, or raise `error`.

    Only the file's owner may read it, since having the file shows who signed.
    """
    _message(request).write(path, replace=replace, error=error)


def write_claims(folder: Path, claims: Iterable[Claim], relayer: str) -> list[Path]:
    """Write each claim to a file named for its recipient, and return the files."""
    by_path = {folder / f"{claim.recipient}.json": claim for claim in claims}
    # By name, since the order of writing would follow the wallets and their keys' positions in the ring.
    paths = sorted(by_path)
    for path in paths:
        write_request(path, AddressedClaim(by_path[path], relayer))
    return paths


def read_request(path: Path) -> RelayRequest:
    """Read a stranger's request file, or raise InputError. Only its size and form are checked here."""
    return _parse(read_bytes(path, MAX_BYTES, error=InputError), path)


def encode_request(request: RelayRequest) -> bytes:
    """Return the body to post to CLAIMS_PATH."""
    return json.dumps(_message(request).model_dump(mode="json")).encode()


def decode_request(content: bytes) -> RelayRequest:
    """Parse the body that a stranger posted, or raise RefusedError. Only its form is checked here."""
    try:
        return _parse(content, "The request")
    except InputError:
        raise RefusedError(f"The request is not JSON of format {FORMAT!r}.") from None


class _SignatureFields(Value):
    image_x: _Word
    image_y: _Word
    challenge: _Word
    steps: tuple[tuple[_Word, _Word, _Word], ...]

    @classmethod
    def of(cls, signature: Signature) -> Self:
        return cls(
            image_x=signature.image_x.to_bytes(32),
            image_y=signature.image_y.to_bytes(32),
            challenge=signature.challenge.to_bytes(32),
            steps=tuple(
                (step.ratio.to_bytes(32), step.witness_x.to_bytes(32), step.slope.to_bytes(32))
                for step in signature.steps
            ),
        )

    def value(self) -> Signature:
        image_x, image_y, challenge = map(int.from_bytes, (self.image_x, self.image_y, self.challenge))
        steps = tuple(RingStep(*map(int.from_bytes, step)) for step in self.steps)
        return Signature(image_x, image_y, challenge, steps)


class _ProofFields(Value):
    points: tuple[_Point, ...] = Field(min_length=POINTS, max_length=POINTS)
    responses: tuple[_Word, ...]

    @classmethod
    def of(cls, proof: TriptychProof) -> Self:
        return cls(points=proof.points, responses=tuple(each.to_bytes(32) for each in proof.responses))

    def value(self) -> TriptychProof:
        return TriptychProof(self.points, tuple(map(int.from_bytes, self.responses)))


class _Message(Document):
    format: str = FORMAT
    kind: Literal["claim", "report"]


class _ClaimMessage(_Message):
    pool_id: _Word
    recipient: Address
    relayer: Address
    signature: _ProofFields | _SignatureFields
    fee_wei: Annotated[str, Field(pattern="^[0-9]{1,30}$")] | None = None


class _ReportMessage(_Message):
    content: bytes
    epoch: StrictInt
    keys: tuple[_Word, ...]
    signature: _SignatureFields


def _message(request: RelayRequest) -> _Message:
    if isinstance(request, AddressedClaim):
        signature, fee_wei = request.claim.signature, request.claim.fee_wei
        return _ClaimMessage(
            kind="claim",
            pool_id=request.claim.pool_id,
            recipient=request.claim.recipient,
            relayer=request.relayer,
            signature=_ProofFields.of(signature)
            if isinstance(signature, TriptychProof)
            else _SignatureFields.of(signature),
            fee_wei=None if fee_wei is None else str(fee_wei),
        )
    return _ReportMessage(
        kind="report",
        content=request.sealed,
        epoch=request.epoch,
        keys=tuple(key.to_bytes(32) for key in request.keys),
        signature=_SignatureFields.of(request.signature),
    )


def _parse(content: bytes, source: object) -> RelayRequest:
    if _Message.parse(content, source, error=InputError).kind == "claim":
        fields = _ClaimMessage.parse(content, source, error=InputError)
        fee_wei = None if fields.fee_wei is None else int(fields.fee_wei)
        claim = Claim(fields.pool_id, fields.recipient, fields.signature.value(), fee_wei)
        return AddressedClaim(claim, fields.relayer)
    report = _ReportMessage.parse(content, source, error=InputError)
    keys = tuple(map(int.from_bytes, report.keys))
    return SignedReport(report.content, report.epoch, keys, report.signature.value())

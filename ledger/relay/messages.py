"""Signed claims and reports as JSON, which an owner hands to a relayer. Nothing in one names its owner."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from isletguard.core.files import read_document, write_document
from isletguard.ledger.chain.connection import checksum
from isletguard.ledger.crypto.ring import RingStep, Signature
from isletguard.ledger.errors import RefusedError
from isletguard.ledger.incidents.reports import SignedReport
from isletguard.ledger.rewards.notes import Claim

FORMAT = "isletguard-parcel/1"
MAX_BYTES = 32 * 1024
"""The largest, a report in a ring of 32, takes about 18 KiB."""


INFO_PATH, CLAIMS_PATH = "/v1/notice", "/v1/claims"
_Address = Annotated[str, Field(pattern="^0x[0-9a-fA-F]{40}$")]


class RelayInfo(BaseModel):
    """It does not say how many claims are in: that would time their arrivals for anyone who asks."""

    model_config = ConfigDict(frozen=True)

    format: Literal["isletguard-relayer/1"] = "isletguard-relayer/1"
    chain_id: int
    contract: _Address
    relayer: _Address
    closing: AwareDatetime


@dataclass(frozen=True)
class AddressedClaim:
    claim: Claim
    relayer: str
    """The one account that can send it."""


RelayRequest = AddressedClaim | SignedReport


def write_request(path: Path, request: RelayRequest) -> None:
    """For its owner's eyes alone, since having the file shows who signed. Never overwrites."""
    write_document(path, FORMAT, _fields(request), replace=False)


def read_request(path: Path) -> RelayRequest:
    """A stranger's file. Only its form is checked here."""
    with read_document(path, FORMAT, max_bytes=MAX_BYTES) as fields:
        return _request(fields)


def encode_request(request: RelayRequest) -> bytes:
    return json.dumps({"format": FORMAT, **_fields(request)}).encode()


def decode_request(content: bytes) -> RelayRequest:
    """A stranger's request. Only its form is checked here."""
    try:
        fields = json.loads(content)
        if fields["format"] != FORMAT:
            raise ValueError
        return _request(fields)
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise RefusedError(f"The request is not JSON of format {FORMAT!r}.") from None


def _fields(request: RelayRequest) -> dict[str, Any]:
    fields: dict[str, Any]
    if isinstance(request, AddressedClaim):
        claim, signature = request.claim, request.claim.signature
        fields = {
            "kind": "claim",
            "pool_id": claim.pool_id.hex(),
            "recipient": claim.recipient,
            "relayer": request.relayer,
        }
    else:
        signature = request.signature
        fields = {
            "kind": "report",
            "content": request.sealed.hex(),
            "epoch": request.epoch,
            "keys": list(map(_word, request.keys)),
        }
    fields["signature"] = {
        "image_x": _word(signature.image_x),
        "image_y": _word(signature.image_y),
        "challenge": _word(signature.challenge),
        "steps": [list(map(_word, step)) for step in signature.steps],
    }
    return fields


def _request(fields: Mapping[str, Any]) -> RelayRequest:
    signed = fields["signature"]
    signature = Signature(
        _number(signed["image_x"]),
        _number(signed["image_y"]),
        _number(signed["challenge"]),
        tuple(RingStep(*map(_number, step)) for step in signed["steps"]),
    )
    if fields["kind"] == "claim":
        pool_id = _number(fields["pool_id"]).to_bytes(32)
        claim = Claim(pool_id, checksum(fields["recipient"]), signature)
        return AddressedClaim(claim, checksum(fields["relayer"]))
    if fields["kind"] != "report" or type(fields["epoch"]) is not int:
        raise ValueError
    keys = tuple(map(_number, fields["keys"]))
    return SignedReport(bytes.fromhex(fields["content"]), fields["epoch"], keys, signature)


def _word(number: int) -> str:
    return f"{number:064x}"


def _number(word: str) -> int:
    if len(digits := bytes.fromhex(word)) != 32:
        raise ValueError
    return int.from_bytes(digits)

"""A device's report to two aggregators: its shares, sealed by HPKE (RFC 9180) and signed by Ed25519.

A report is the nonce, the public share, the helper's sealed input share, the signature, and last the leader's
input share. The VDAF fixes the size of each.
"""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite

from isletguard.fl.vdaf.errors import InvalidReportError
from isletguard.fl.vdaf.prio3 import NONCE_SIZE, ReportOutput, Vdaf, VerifyState

M = TypeVar("M")
_LABEL = b"isletguard-shares/1"
_SUITE = Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.CHACHA20_POLY1305)
_SEAL_OVERHEAD = 32 + 16
_SIGNATURE_SIZE = 64


class _HelperPart(NamedTuple):
    nonce: bytes
    public_share: bytes
    sealed_share: bytes


@dataclass(frozen=True, eq=False, repr=False)
class PendingReport:
    """A report that one aggregator has queried. It sends `verifier_share` to the other."""

    verifier_share: bytes
    _vdaf: Vdaf[Any]
    _ctx: bytes
    _state: VerifyState
    _is_leader: bool

    def finish(self, other_share: bytes) -> ReportOutput:
        """Return this aggregator's output share, or raise InvalidReportError."""
        shares = [self.verifier_share, other_share] if self._is_leader else [other_share, self.verifier_share]
        return self._vdaf.verify_next(self._state, self._vdaf.verifier_shares_to_message(self._ctx, shares))


def make_report(
    vdaf: Vdaf[M], measurement: M, context: bytes, helper_key: X25519PublicKey, signing_key: Ed25519PrivateKey
) -> tuple[bytes, ReportOutput]:
    """Return a report with fresh shares, and what they add up to. Raise StatementError if there is no proof.

    `context` names the run, tier, round and device. The report is refused under any other.
    """
    ctx, nonce = _ctx(vdaf, context), secrets.token_bytes(NONCE_SIZE)
    public_share, [leader, helper], output = vdaf.shard(
        ctx, measurement, nonce, secrets.token_bytes(vdaf.rand_size)
    )
    signed = nonce + public_share + _SUITE.encrypt(helper, helper_key, info=ctx + nonce + public_share)
    return signed + signing_key.sign(ctx + signed) + leader, output


def report_size(vdaf: Vdaf[Any]) -> int:
    return _helper_part_size(vdaf) + vdaf.leader_share_size


def helper_part(vdaf: Vdaf[Any], report: bytes) -> bytes:
    """Return what the helper gets of a report. Its public share commits to both measurement shares."""
    if len(report) != report_size(vdaf):
        raise InvalidReportError(f"the report has {len(report)} bytes, where {report_size(vdaf)} are needed")
    return report[: _helper_part_size(vdaf)]


def verify_as_leader(
    vdaf: Vdaf[Any], report: bytes, context: bytes, verify_key: bytes, device_key: Ed25519PublicKey
) -> PendingReport:
    """Check a report's form and signature, and query the leader's share."""
    ctx, part = _ctx(vdaf, context), helper_part(vdaf, report)
    nonce, public_share, _ = _authenticate(vdaf, part, ctx, device_key)
    state, verifier_share = vdaf.verify_init(verify_key, ctx, 0, nonce, public_share, report[len(part) :])
    return PendingReport(verifier_share, vdaf, ctx, state, True)


def verify_as_helper(
    vdaf: Vdaf[Any],
    part: bytes,
    context: bytes,
    verify_key: bytes,
    device_key: Ed25519PublicKey,
    helper_key: X25519PrivateKey,
) -> PendingReport:
    """Check the form and signature of the helper's part of a report, and open and query its share."""
    ctx = _ctx(vdaf, context)
    nonce, public_share, sealed = _authenticate(vdaf, part, ctx, device_key)
    try:
        share = _SUITE.decrypt(sealed, helper_key, info=ctx + nonce + public_share)
    except (InvalidTag, ValueError):
        raise InvalidReportError("the helper's share was not sealed to its key for this report") from None
    state, verifier_share = vdaf.verify_init(verify_key, ctx, 1, nonce, public_share, share)
    return PendingReport(verifier_share, vdaf, ctx, state, False)


def _ctx(vdaf: Vdaf[Any], context: bytes) -> bytes:
    """Return the draft's application context, which binds the statement too.

    Otherwise a leader could have one proof queried under two statements, and learn from the difference.
    """
    return _LABEL + hashlib.sha256(context).digest() + hashlib.sha256(vdaf.parameters).digest()


def _helper_part_size(vdaf: Vdaf[Any]) -> int:
    return NONCE_SIZE + vdaf.public_share_size + vdaf.helper_share_size + _SEAL_OVERHEAD + _SIGNATURE_SIZE


def _authenticate(vdaf: Vdaf[Any], part: bytes, ctx: bytes, device_key: Ed25519PublicKey) -> _HelperPart:
    size = _helper_part_size(vdaf)
    if len(part) != size:
        raise InvalidReportError(f"the helper's part has {len(part)} bytes, where {size} are needed")
    signed, end = part[:-_SIGNATURE_SIZE], NONCE_SIZE + vdaf.public_share_size
    try:
        device_key.verify(part[-_SIGNATURE_SIZE:], ctx + signed)
    except InvalidSignature:
        raise InvalidReportError("the device did not sign this report for this round and statement") from None
    return _HelperPart(signed[:NONCE_SIZE], signed[NONCE_SIZE:end], signed[end:])

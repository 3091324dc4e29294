"""Ties each member of a roster to the key that its site handed over, since a node chooses its own name."""

from collections.abc import Collection

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from isletguard.core.errors import FederationError
from isletguard.fl.messages import Enrolment

_ECDSA = ec.ECDSA(hashes.SHA384())


def sign_enrolment(enrolment: Enrolment, run_id: bytes, key: ec.EllipticCurvePrivateKey) -> Enrolment:
    """Return the enrolment with the node's signature of its name and keys, for this run."""
    return enrolment.model_copy(update={"signature": key.sign(_message(enrolment, run_id), _ECDSA)})


def site_weights(
    run_id: bytes, sites: Collection[tuple[ec.EllipticCurvePublicKey, int]], enrolments: Collection[Enrolment]
) -> dict[str, int]:
    """Return each member's weight, which is that of the site whose key signed its enrolment.

    A member that no site signed for, or a second one of a site, raises FederationError.
    """
    unused, weights = list(sites), {}
    for each in enrolments:
        site = next((site for site in unused if _signed(each, run_id, site[0])), None)
        if site is None:
            raise FederationError(
                f"{each.name} did not enrol with a site's key of its own; check that its node.pub was named, "
                "and that it runs this version of IsletGuard"
            )
        unused.remove(site)
        weights[each.name] = site[1]
    return weights


def _signed(enrolment: Enrolment, run_id: bytes, key: ec.EllipticCurvePublicKey) -> bool:
    try:
        key.verify(enrolment.signature or b"", _message(enrolment, run_id), _ECDSA)
    except InvalidSignature:
        return False
    return True


def _message(enrolment: Enrolment, run_id: bytes) -> bytes:
    # The provider may cap the counts of samples.
    stated = enrolment.model_dump_json(exclude={"samples", "signature"})
    return f"isletguard/1/enrolment {run_id.hex()} {stated}".encode()

"""Carries the provider's calls to a helper on another host, and waits for one that is down."""

import ssl
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

import httpx
from pydantic import ValidationError

from isletguard.core.errors import FederationError, InputError
from isletguard.core.values import Value
from isletguard.distributed.credentials import split_address
from isletguard.distributed.helper_setup import HelperAccess
from isletguard.fl.messages import DeviceName
from isletguard.fl.private.terms import Terms
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.registry import Countersignature
from isletguard.server.private import helper_api as api

Answer = TypeVar("Answer", bound=Value)
CONNECT = "connect"
_PAUSE_S, _MAX_REASON_BYTES = 1, 300
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class PinnedWeights(Value):
    """The members that the helper's operator has pinned, with their weights."""

    weights: dict[DeviceName, int]


class HelperClient:
    """Implements `HelperApi` over HTTPS. It trusts no certificate but the one in `access`.

    A call is repeated until it is answered, for up to `timeout_s`. `remark` is told when that wait begins.
    """

    def __init__(
        self, access: HelperAccess, members: int, timeout_s: float, remark: Callable[[str], None]
    ) -> None:
        self._access, self._timeout_s, self._remark = access, timeout_s, remark
        self._name, self._max_bytes = f"the helper at {access.address}", api.max_request_bytes(members)
        self._weights: dict[str, int] = {}
        split_address(access.address, "helper")
        try:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._tls.load_verify_locations(cadata=access.authority)
        except (ssl.SSLError, TypeError, ValueError):
            raise InputError("the helper's access file is damaged; ask its operator for it again") from None

    def connect(self, deployment: Deployment) -> PinnedWeights:
        """Name the contracts for which the helper is to sign, before any other call."""
        pinned = self._call(CONNECT, deployment, PinnedWeights)
        self._weights = pinned.weights
        return pinned

    def open(self, request: Terms) -> api.Opening:
        opening = self._call("open", request, api.Opening)
        if {name: keys.weight for name, keys in opening.roster.members.items()} != self._weights:
            raise FederationError(f"{self._name} has signed other members or weights than it first stated")
        return opening

    def verify(self, request: api.ReportBatch) -> api.VerifierShares:
        return self._call("verify", request, api.VerifierShares)

    def aggregate(self, request: api.RoundBatch) -> api.Release:
        return self._call("aggregate", request, api.Release)

    def countersign(self, request: api.RecordRequest) -> Countersignature:
        return self._call("countersign", request, Countersignature)

    def tally(self, request: api.ReportBatch) -> api.TallyShare:
        return self._call("tally", request, api.TallyShare)

    def reveal(self, request: api.FinalRequest) -> api.FinalShare:
        return self._call("reveal", request, api.FinalShare)

    def _call(self, name: str, request: Value, kind: type[Answer]) -> Answer:
        status, content = self._post_until_answered(name, request.model_dump_json().encode())
        if status == HTTPStatus.UNAUTHORIZED:
            raise FederationError(f"{self._name} does not know this provider; give its own file as `helper=`")
        if status == HTTPStatus.UNPROCESSABLE_ENTITY:
            reason = content[:_MAX_REASON_BYTES].decode(errors="replace")
            raise FederationError(f"{self._name} refused {name}: {reason!r}")
        try:
            return kind.model_validate_json(content)
        except ValidationError:
            # Pydantic's own message quotes the answer, which may hold a key.
            raise FederationError(
                f"{self._name} gave no usable answer to {name} (HTTP {status}); check that it runs this "
                "version of IsletGuard"
            ) from None

    def _post_until_answered(self, name: str, body: bytes) -> tuple[int, bytes]:
        deadline, waiting = time.monotonic() + self._timeout_s, False
        while True:
            try:
                status, content = self._post(name, body, deadline)
            except httpx.TransportError as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise FederationError(
                        f"{self._name} does not have the certificate of its access file, or that has expired"
                    ) from None
                problem = "is down or cannot be reached"
            else:
                if status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _PASSING:
                    return status, content
                problem = f"answers with HTTP {status}"
            if time.monotonic() + _PAUSE_S > deadline:
                raise FederationError(
                    f"{self._name} {problem}, after {self._timeout_s:g} s of trying; ask its operator to "
                    "start it again. Nothing is lost."
                )
            if not waiting:
                self._remark(f"Waiting up to {self._timeout_s:g} s, as {self._name} {problem}.")
            waiting = True
            time.sleep(_PAUSE_S)

    def _post(self, name: str, body: bytes, deadline: float) -> tuple[int, bytes]:
        with httpx.stream(
            "POST",
            f"https://{self._access.address}/v1/{name}",
            content=body,
            headers={"Authorization": f"Bearer {self._access.token.hex()}", "Accept-Encoding": "identity"},
            verify=self._tls,
            timeout=max(deadline - time.monotonic(), _PAUSE_S),
        ) as response:
            content = bytearray()
            for part in response.iter_raw():
                content += part
                if len(content) > self._max_bytes:
                    raise FederationError(f"{self._name} sent over {self._max_bytes:,} bytes for {name}")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the answer came too slowly")
            return response.status_code, bytes(content)

"""Carries a wallet's claims to a relayer's HTTP service: each at a random time, on its own connection."""

import ipaddress
import secrets
import time
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from urllib.parse import urlsplit

import requests
from pydantic import ValidationError

from isletguard.ledger.errors import AddressError, LedgerError, RefusedError
from isletguard.ledger.relay.messages import CLAIMS_PATH, INFO_PATH, AddressedClaim, RelayInfo, encode_request
from isletguard.ledger.relay.window import schedule
from isletguard.ledger.rewards.notes import Claim
from isletguard.ledger.rewards.pools import RewardPools

_TIMEOUT_S = 60
_LONGEST_PAUSES_S = (1, 2, 4, 8, 16)
_MAX_ANSWER_BYTES = 1024
# The library's own headers name its version and what it can decompress, which would tell wallets apart.
_HEADERS = {"User-Agent": "isletguard", "Accept-Encoding": "identity", "Connection": "close"}


def is_loopback(host: str) -> bool:
    """Return whether a host name or address is this machine's loopback."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class RelayClient:
    """A wallet's connection to a relayer's HTTP service. Beyond loopback, it insists on HTTPS."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or parts.query or parts.fragment or parts.username:
            raise AddressError(
                "The relayer's address is not valid. A valid one looks like https://relayer.example.org:8600."
            )
        if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
            raise AddressError("Over plain HTTP, anyone on the way could tie a claim to you. Use https.")
        self._url, self._name = url.rstrip("/"), f"The relayer at {parts.scheme}://{parts.netloc}"

    def info(self, pools: RewardPools) -> RelayInfo:
        """Fetch the relayer's terms, and check that it serves these pools and is still open."""
        try:
            info = RelayInfo.model_validate_json(self._ask("GET", INFO_PATH, HTTPStatus.OK))
        except (ValidationError, RefusedError):
            raise LedgerError(f"{self._name} does not answer as one. Check the address.") from None
        if (info.chain_id, info.contract) != (pools.chain.chain_id, pools.contract.address):
            raise LedgerError(f"{self._name} serves another deployment.")
        if info.closing.timestamp() <= time.time():
            raise LedgerError(f"{self._name} closed at {info.closing.isoformat(timespec='seconds')}.")
        return info

    def deliver(self, claims: Sequence[Claim], info: RelayInfo, window_s: float) -> Iterator[Claim]:
        """Post the claims in random order at random times, yielding each once it is acknowledged.

        The delays take at most half of the time left until closing.
        """
        started, left_s = time.monotonic(), max(info.closing.timestamp() - time.time(), 0)
        for delay_s, claim in schedule(claims, min(window_s, left_s / 2)):
            time.sleep(max(started + delay_s - time.monotonic(), 0))
            body = encode_request(AddressedClaim(claim, info.relayer))
            self._ask("POST", CLAIMS_PATH, HTTPStatus.ACCEPTED, body)
            yield claim

    def _ask(self, method: str, path: str, expected: HTTPStatus, body: bytes | None = None) -> bytes:
        for longest_s in (0, *_LONGEST_PAUSES_S):
            time.sleep(secrets.SystemRandom().uniform(longest_s / 2, longest_s))
            try:
                # With no session, no connection, cookie or TLS ticket passes from one request to the next.
                with requests.request(
                    method,
                    self._url + path,
                    data=body,
                    headers=_HEADERS,
                    timeout=_TIMEOUT_S,
                    allow_redirects=False,
                    stream=True,
                ) as response:
                    status, answer = (
                        response.status_code,
                        next(response.iter_content(_MAX_ANSWER_BYTES), b""),
                    )
            except requests.exceptions.SSLError:
                raise LedgerError(
                    f"{self._name} has no certificate that is trusted here. "
                    "REQUESTS_CA_BUNDLE can name its authority's file."
                ) from None
            except requests.RequestException:
                problem = "is down or cannot be reached"
                continue
            if status == expected:
                return answer
            if status == HTTPStatus.UNPROCESSABLE_ENTITY:
                raise RefusedError(f"{self._name} refused a claim: {answer.decode(errors='replace')}")
            problem = f"answers with HTTP {status}"
            if status != HTTPStatus.TOO_MANY_REQUESTS and status < HTTPStatus.INTERNAL_SERVER_ERROR:
                break
        raise LedgerError(f"{self._name} {problem}. Check the address, and try again: no claim counts twice.")

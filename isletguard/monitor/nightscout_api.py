"""Reads entries, treatments and profiles from a Nightscout site, by version 1 of its API.

The facts are from nightscout/cgm-remote-monitor: lib/server/swagger.yaml, lib/server/query.js and
lib/authorization/index.js. A query gives its newest `count` documents, and only those of the last four days
unless it has a condition on the time.
"""

import hashlib
import re
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from typing import Any

import httpx
import msgspec

from isletguard.core.errors import InputError, IsletGuardError

TOKEN_VARIABLE = "ISLETGUARD_NIGHTSCOUT_TOKEN"
SECRET_VARIABLE = "ISLETGUARD_NIGHTSCOUT_SECRET"
PAGE_COUNT = 1000
MAX_ANSWER_BYTES = 16 * 2**20
MAX_QUERY_BYTES = 128 * 2**20  # over all of a query's pages
_MAX_PAGES = 1000
_TIMEOUT_S = 30
_ANSWER_TIMEOUT_S = 120
_PROFILE_COUNTS = (10, 100, 1000)
_EARLIER_SWITCHES = 20

NightscoutDocument = dict[str, Any]


class SiteError(IsletGuardError):
    """The site gave no usable answer. It may do so later, but not within `retry_after_s`."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class NightscoutSite:
    """Sends GET requests to one site. No error quotes the credential, or anything that the site said."""

    def __init__(self, url: str, environment: Mapping[str, str]) -> None:
        """Check the address, and take the token or the API secret from the environment. Nothing is sent."""
        address, credential = _checked_address(url), _credential(environment)
        is_local = _is_loopback(address.host)
        if credential and address.scheme == "http" and not is_local:
            raise InputError("plain http would show the credential to the network; give an https address")
        self.url = str(address).rstrip("/")
        # The header takes a token too, and unlike `?token=` it stays out of servers' access logs.
        headers = {"api-secret": credential} if credential else {}
        self._client = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers=headers | {"Accept": "application/json", "Accept-Encoding": "gzip"},
            timeout=_TIMEOUT_S,
            follow_redirects=False,
            # The environment may name a proxy, which could read plain http.
            trust_env=address.scheme == "https",
        )

    def close(self) -> None:
        """Close the connections."""
        self._client.close()

    def newest_reading_s(self, until_s: float) -> float | None:
        """Return the time of the newest sensor reading up to `until_s`, however old it is."""
        query = {"find[date][$gte]": 1, "find[date][$lte]": round(1000 * until_s), "count": 10}
        documents, _ = self._get("entries/sgv", query)
        return max(filter(None, map(entry_time_s, documents)), default=None)

    def entries(self, since_s: float, until_s: float) -> list[NightscoutDocument]:
        """Return the sensor's and the meter's entries between two times."""
        return self._paged("entries", "date", since_s, until_s)

    def treatments(self, since_s: float, until_s: float) -> list[NightscoutDocument]:
        """Return the treatments between two times."""
        return self._paged("treatments", "created_at", since_s, until_s)

    def switches_before(self, time_s: float) -> list[NightscoutDocument]:
        """Return the last profile switches before a time, of which one may still be in force."""
        query = {"find[eventType]": "Profile Switch", "find[created_at][$lt]": _iso(time_s)}
        return self._get("treatments", query | {"count": _EARLIER_SWITCHES})[0]

    def profiles(self, since_s: float) -> list[NightscoutDocument]:
        """Return the profiles back to the one in force at `since_s`. This endpoint takes only a count."""
        for count in _PROFILE_COUNTS:
            documents, _ = self._get("profile", {"count": count})
            if len(documents) < count or str(documents[-1].get("startDate")) <= _iso(since_s):
                break
        return documents

    def _paged(self, collection: str, field: str, since_s: float, until_s: float) -> list[NightscoutDocument]:
        """Ask again for what is no newer than the oldest document so far, until nothing new comes.

        Pages overlap, since documents of one time may lie on both sides of a page's end. A short page is not
        taken for the last, since a site may cap the count.
        """
        spelled = _iso if field == "created_at" else lambda time_s: round(1000 * time_s)
        found: dict[bytes, NightscoutDocument] = {}
        upper, size = {f"find[{field}][$lte]": spelled(until_s)}, 0
        for _ in range(_MAX_PAGES):
            query = {f"find[{field}][$gte]": spelled(since_s), **upper, "count": PAGE_COUNT}
            page, page_size = self._get(collection, query)
            if (size := size + page_size) > MAX_QUERY_BYTES:
                break
            known = len(found)
            # Of a document that was edited between two pages, the later answer is kept.
            found |= {msgspec.json.encode(each.get("_id", each)): each for each in page}
            times_s = map(entry_time_s if field == "date" else _written_time_s, page)
            oldest_s = min(filter(None, times_s), default=None)
            if oldest_s is None or (len(found) == known and len(page) < PAGE_COUNT):
                return list(found.values())
            if len(found) > known:
                upper = {f"find[{field}][$lte]": spelled(oldest_s + 1)}
            elif f"find[{field}][$lte]" in upper:  # a full page of one time
                upper = {f"find[{field}][$lt]": spelled(oldest_s)}
            else:
                raise SiteError(f"the site does not select {collection} by {field}")
        raise SiteError(
            f"the site's {collection} pass the limit of {MAX_QUERY_BYTES // 2**20} MiB or {_MAX_PAGES} pages"
        )

    def _get(self, path: str, query: Mapping[str, Any]) -> tuple[list[NightscoutDocument], int]:
        """Return an answer's documents, and its size in bytes."""
        try:
            with self._client.stream("GET", f"{path}.json", params=query) as response:
                _check_status(response)
                content = _bounded_content(response)
            return msgspec.json.decode(content, type=list[NightscoutDocument]), len(content)
        except httpx.ConnectError as error:
            problem = f"cannot connect to the site: {error}"
        except httpx.HTTPError as error:
            problem = f"the site gave no whole answer ({type(error).__name__})"
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, zlib.error):
            problem = f"the site's answer for {path} is not a JSON list of records"
        # Raised outside the handlers, since their errors hold the request and its headers.
        raise SiteError(problem)


def entry_time_s(entry: NightscoutDocument) -> float | None:
    """Return an entry's `date` in seconds, if it is a number of milliseconds that can be a time."""
    date_ms = entry.get("date")
    return date_ms / 1000 if isinstance(date_ms, int | float) and 0 < date_ms < 1e13 else None


def _written_time_s(treatment: NightscoutDocument) -> float | None:
    """Return `created_at` to the second and without its offset, since the site compares it as text."""
    with suppress(ValueError):
        return datetime.fromisoformat(str(treatment.get("created_at"))[:19]).replace(tzinfo=UTC).timestamp()
    return None


def _iso(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _checked_address(url: str) -> httpx.URL:
    """Return the site's root. A wrong address is not quoted, since it may hold a credential."""
    if "@" in url or "?" in url:
        raise InputError(
            f"`nightscout=` takes no credential and no query; set {TOKEN_VARIABLE} or {SECRET_VARIABLE}"
        )
    with suppress(httpx.InvalidURL, UnicodeError):
        address = httpx.URL(url.strip().partition("#")[0])
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address.copy_with(path=re.sub(r"/api/v1(/.*)?$", "", address.path))
    raise InputError("`nightscout=` is not an address like https://name.example.org")


def _credential(environment: Mapping[str, str]) -> str | None:
    """Return the token, or else the API secret's SHA-1, which is how the site takes it."""
    if token := environment.get(TOKEN_VARIABLE, "").strip():
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError(f"{TOKEN_VARIABLE} holds characters that no token has")
        return token
    secret = environment.get(SECRET_VARIABLE, "").strip()
    return hashlib.sha1(secret.encode(errors="surrogateescape")).hexdigest() if secret else None


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _check_status(response: httpx.Response) -> None:
    """Raise InputError where the address or the credential looks wrong, and SiteError for other failures."""
    status = response.status_code
    if status in (401, 403):
        raise InputError(
            f"the site refuses access ({status}); set {TOKEN_VARIABLE} to a token with the role readable"
        )
    if 300 <= status < 400:
        raise InputError(f"the site redirects ({status}), which is never followed; give its final address")
    if status == 404:
        raise InputError("there is no Nightscout API at this address (404)")
    if status != 200:
        raise SiteError(f"the site answers {status}", _retry_after_s(response.headers.get("Retry-After", "")))


def _retry_after_s(header: str) -> float:
    """Return the wait that a Retry-After header asks for, in seconds or as a date (RFC 9110, 10.2.3)."""
    if re.fullmatch(r"[0-9]{1,9}", header):
        return int(header)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0


def _bounded_content(response: httpx.Response) -> bytes:
    """Return the body. It is unpacked here, since httpx would unpack a chunk to any size."""
    deadline_s, content = time.monotonic() + _ANSWER_TIMEOUT_S, bytearray()
    for chunk in response.iter_raw():
        content += chunk
        if time.monotonic() > deadline_s:
            raise SiteError(f"the site's answer takes more than {_ANSWER_TIMEOUT_S} s")
        if len(content) > MAX_ANSWER_BYTES:
            break
    else:
        if response.headers.get("Content-Encoding") == "gzip":
            content[:] = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(content, MAX_ANSWER_BYTES + 1)
    if len(content) > MAX_ANSWER_BYTES:
        raise SiteError(f"the site's answer passes the limit of {MAX_ANSWER_BYTES // 2**20} MiB")
    return bytes(content)

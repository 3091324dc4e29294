"""Pins content to a Kubo (IPFS) node and reads it back, trusting only CIDs computed here."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import ipfshttpclient
from ipfshttpclient import exceptions

from isletguard.ledger.errors import AddressError, LedgerError
from isletguard.ledger.ipfs.unixfs import CHUNK_BYTES, cid_of


class Kubo:
    """A connection to a Kubo node's RPC API. Opening it raises at once if the node does not answer.

    Whatever is pinned is public permanently.
    """

    def __init__(self, address: str, *, timeout_s: float = 60) -> None:
        self.name = f"The IPFS node at {address}"
        # `ipfshttpclient.connect` would refuse every current version of Kubo.
        try:
            self._client = ipfshttpclient.Client(_multiaddress(address), timeout=timeout_s)
        except (exceptions.AddressError, ValueError):
            raise AddressError(
                "The IPFS node's address is not valid. A valid one looks like http://127.0.0.1:5001, "
                "with nothing after the port."
            ) from None
        with self._asking():
            self._client.version()

    def pin(self, content: bytes) -> str:
        """Add and pin content, and return its CID, which must be the one computed here."""
        with self._asking():
            added = self._client.add(
                io.BytesIO(content), cid_version=1, raw_leaves=True, chunker=f"size-{CHUNK_BYTES}", pin=True
            )
        cid = cid_of(content)
        if added["Hash"] != cid:
            raise LedgerError(
                f"{self.name} stored the content as {added['Hash']}, not as {cid}. "
                "Set its Import options back to Kubo's defaults."
            )
        return cid

    def get(self, cid: str) -> bytes:
        """Fetch content, and check that it has this CID."""
        with self._asking():
            content = self._client.cat(cid)
        if cid_of(content) != cid:
            raise LedgerError(f"{self.name} answered with content that is not {cid}. Use another node.")
        return content

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                # ipfshttpclient passes urllib3 an argument that has no effect any more.
                warnings.filterwarnings("ignore", "The 'strict' parameter")
                yield
        except exceptions.ConnectionError as error:
            raise LedgerError(
                f"{self.name} is down or cannot be reached. Start it or check the address."
            ) from error
        except exceptions.TimeoutError as error:
            raise LedgerError(f"{self.name} gave no answer in time. It may not have the content.") from error
        except exceptions.ErrorResponse as error:
            raise LedgerError(f"{self.name} refused the request: {error}") from error
        except exceptions.Error as error:
            raise LedgerError(
                f"{self.name} does not answer as Kubo's RPC API, usually on port 5001."
            ) from error


def _multiaddress(address: str) -> str:
    if address.startswith("/"):
        return address
    parts = urlsplit(address)
    more = "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment
    if parts.scheme not in ("http", "https") or not parts.hostname or more:
        raise ValueError(address)
    family = "ip6" if ":" in parts.hostname else "dns"
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return f"/{family}/{parts.hostname}/tcp/{port}/{parts.scheme}"

"""The HTTP side of a relayer. It bounds what strangers can ask of it, and keeps nothing about who asked."""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from threading import Thread

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from isletguard.core.errors import InputError, StorageError
from isletguard.ledger.errors import LedgerError, RefusedError
from isletguard.ledger.relay.client import is_loopback
from isletguard.ledger.relay.messages import (
    CLAIMS_PATH,
    INFO_PATH,
    MAX_BYTES,
    RelayInfo,
    RelayRequest,
    decode_request,
)

_log = logging.getLogger(__name__)

REQUESTS_PER_S, BURST = 10, 100
_MAX_CONNECTIONS, _BODY_TIMEOUT_S = 128, 10


@dataclass(frozen=True)
class ListenAddress:
    """Where a service listens, with its TLS certificate and key. Beyond loopback these are required."""

    host: str
    port: int
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __post_init__(self) -> None:
        if self.tls_cert is None:
            if self.tls_key or not is_loopback(self.host):
                given = "`tls_key=`" if self.tls_key else "a `host=` beyond loopback"
                raise InputError(f"{given} needs `tls_cert=`")
            return
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert, self.tls_key, password="")
        except OSError:
            raise InputError("`tls_cert=` and `tls_key=` must be a certificate and its key, in PEM") from None


class _RateLimiter:
    """A token bucket for all senders together, since one for each would be a list of senders."""

    def __init__(self) -> None:
        self._left, self._since = float(BURST), time.monotonic()

    def spend(self) -> bool:
        now = time.monotonic()
        self._left, self._since = min(self._left + REQUESTS_PER_S * (now - self._since), BURST), now
        if self._left < 1:
            return False
        self._left -= 1
        return True


def service(
    info: RelayInfo, take: Callable[[RelayRequest], None], say: Callable[[str], None] = _log.error
) -> Starlette:
    """Return the web application that publishes `info` and hands each posted request to `take`.

    `say` receives the relayer's own failures, which the sender is not told.
    """
    limiter = _RateLimiter()

    async def get_info(_: Request) -> Response:
        if not limiter.spend():
            return plain_answer(HTTPStatus.TOO_MANY_REQUESTS)
        return Response(info.model_dump_json(), media_type="application/json")

    async def post_claim(request: Request) -> Response:
        if not limiter.spend():
            return plain_answer(HTTPStatus.TOO_MANY_REQUESTS)
        if isinstance(body := await read_body(request, MAX_BYTES, _BODY_TIMEOUT_S), Response):
            return body
        try:
            await run_in_threadpool(take, decode_request(body))
        except RefusedError as refusal:
            return plain_answer(HTTPStatus.UNPROCESSABLE_ENTITY, str(refusal))
        except (LedgerError, StorageError) as error:
            # It names the relayer's node or disk, which is not for strangers.
            say(str(error))
            return plain_answer(HTTPStatus.SERVICE_UNAVAILABLE)
        return plain_answer(HTTPStatus.ACCEPTED)

    return Starlette(routes=[Route(INFO_PATH, get_info), Route(CLAIMS_PATH, post_claim, methods=["POST"])])


async def read_body(request: Request, max_bytes: int, timeout_s: float) -> bytes | Response:
    """Return a request's body, or the answer that refuses one which is too large or too slow."""
    body = bytearray()
    try:
        async with asyncio.timeout(timeout_s):
            async for part in request.stream():
                body += part
                if len(body) > max_bytes:
                    return plain_answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    except (TimeoutError, ClientDisconnect):
        return plain_answer(HTTPStatus.REQUEST_TIMEOUT)
    return bytes(body)


def plain_answer(status: HTTPStatus, reason: str = "") -> Response:
    """Return an answer in plain text, after which the connection closes."""
    return PlainTextResponse(reason or status.phrase, status, {"Connection": "close"})


@contextmanager
def listening(listen_address: ListenAddress, app: Starlette) -> Iterator[str]:
    """Serve for the length of the block, at the URL that it yields."""
    is_v6 = ":" in listen_address.host
    try:
        bound = socket.create_server(
            (listen_address.host, listen_address.port), family=socket.AF_INET6 if is_v6 else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on port {listen_address.port} of {listen_address.host}: {error.strerror}"
        ) from error
    config = uvicorn.Config(
        app,
        ssl_certfile=listen_address.tls_cert,
        ssl_keyfile=listen_address.tls_key,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=_BODY_TIMEOUT_S,
        access_log=False,
        log_config=None,
        log_level="error",
        server_header=False,
        lifespan="off",
        ws="none",
    )
    server, host = uvicorn.Server(config), f"[{listen_address.host}]" if is_v6 else listen_address.host
    scheme = "https" if listen_address.tls_cert else "http"
    url = f"{scheme}://{host}:{bound.getsockname()[1]}"
    thread = Thread(target=server.run, args=([bound],), daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
        bound.close()

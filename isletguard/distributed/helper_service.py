"""Serves private training's helper over HTTPS, to the one provider that holds its token."""

import hmac
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from threading import Lock

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from isletguard.core.errors import DistrustError, InputError, IsletGuardError
from isletguard.core.locks import BusyError, locked
from isletguard.core.values import Value
from isletguard.distributed.credentials import split_address
from isletguard.distributed.folders import HelperFolder
from isletguard.distributed.helper_client import CONNECT, PinnedWeights
from isletguard.distributed.helper_setup import HelperAccess, HelperRoster
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.registry import Countersignature
from isletguard.ledger.relay.http_server import ListenAddress, listening, plain_answer, read_body
from isletguard.server.private.aggregator import AggregatorFolder
from isletguard.server.private.helper import SHARES, Helper
from isletguard.server.private.helper_api import CALLS, RecordRequest, max_request_bytes

_BODY_TIMEOUT_S = 120


class _HelperCalls:
    """Passes calls to the helper of a folder, one at a time. `remark` is told what it signs and refuses."""

    def __init__(self, folder: HelperFolder, remark: Callable[[str], None]) -> None:
        self.roster = HelperRoster.read(folder.roster, error=InputError)
        self._folder, self._remark, self._lock = folder, remark, Lock()
        self._helper = self._open() if folder.deployment.exists() else None

    def answer(self, name: str, body: bytes) -> Response:
        """Make the named call with the request in `body`."""
        try:
            request = (Deployment if name == CONNECT else CALLS[name][0]).model_validate_json(body)
        except ValidationError:
            return plain_answer(HTTPStatus.BAD_REQUEST)
        try:
            with self._lock:
                answer = self._call(name, request)
        except DistrustError as refusal:
            self._remark(f"Refused {name}: {refusal}")
            return plain_answer(HTTPStatus.UNPROCESSABLE_ENTITY, str(refusal))
        except IsletGuardError as error:
            # It names the helper's disk, which is not the provider's business.
            self._remark(f"Could not answer {name}: {error}")
            return plain_answer(HTTPStatus.SERVICE_UNAVAILABLE)
        if isinstance(request, RecordRequest) and isinstance(answer, Countersignature):
            self._remark(f"Signed {request.tier} round {request.round}")
        return Response(answer.model_dump_json(), media_type="application/json")

    def _call(self, name: str, request: Value) -> Value:
        if isinstance(request, Deployment):
            return self._connect(request)
        if self._helper is None:
            raise DistrustError("the helper has agreed to no run; it needs the folder with which it began")
        return getattr(self._helper, name)(request)

    def _connect(self, deployment: Deployment) -> PinnedWeights:
        """Sign for the contracts that the provider names before the run begins. Each site checks its own."""
        if self._helper is None or not AggregatorFolder(self._folder.root / SHARES).setup.exists():
            deployment.save(self._folder.deployment)
            self._helper = self._open()
            self._remark(
                f"Signing for the contracts of {deployment.provider} on chain {deployment.chain_id}."
            )
        if deployment != Deployment.load(self._folder.deployment):
            raise DistrustError("the helper serves one run, and has agreed to other contracts")
        return PinnedWeights(weights={name: keys.weight for name, keys in self.roster.members.items()})

    def _open(self) -> Helper:
        deployment = Deployment.load(self._folder.deployment)
        roster = self.roster
        return Helper(self._folder.root, deployment, roster.members, roster.least_quorum, roster.most_epsilon)


def _service(calls: _HelperCalls, token: bytes) -> Starlette:
    expected, max_bytes = f"Bearer {token.hex()}".encode(), max_request_bytes(len(calls.roster.members))

    async def post(request: Request) -> Response:
        # Nothing of a stranger's is read, parsed or logged.
        if not hmac.compare_digest(request.headers.get("Authorization", "").encode(), expected):
            return plain_answer(HTTPStatus.UNAUTHORIZED)
        if (name := request.path_params["name"]) not in (CONNECT, *CALLS):
            return plain_answer(HTTPStatus.NOT_FOUND)
        if isinstance(body := await read_body(request, max_bytes, _BODY_TIMEOUT_S), Response):
            return body
        return await run_in_threadpool(calls.answer, name, body)

    return Starlette(routes=[Route("/v1/{name}", post, methods=["POST"])])


@contextmanager
def serving(
    folder: HelperFolder, host: str, port: int | None, remark: Callable[[str], None]
) -> Iterator[str]:
    """Serve for the length of the block, at the URL that it yields. The port is by default its address's."""
    if not folder.roster.is_file():
        raise InputError(f"{folder.root} is not a helper's folder; make one with `helper init`")
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder.lock, timeout_s=0))
        except BusyError:
            raise InputError(f"another process is serving {folder.root}") from None
        access = HelperAccess.read(folder.access, error=InputError)
        port = split_address(access.address, "address")[1] if port is None else port
        address = ListenAddress(host, port, folder.certificate, folder.key)
        yield stack.enter_context(listening(address, _service(_HelperCalls(folder, remark), access.token)))

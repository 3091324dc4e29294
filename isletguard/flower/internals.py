"""Runs the installed apps at a SuperLink or a SuperNode, in place of Flower's own executor.

That executor starts a new process for each message, and in it runs whatever bundle the SuperLink was handed.
Under `--isolation process` Flower leaves the job to another program. This one never opens a bundle, and
stays loaded between messages. Like running/grid.py, it needs Flower's internal names.
"""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import tomli_w
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
from flwr.app import Message, UserConfig
from flwr.cli.build import build_fab_from_files
from flwr.clientapp.typing import ClientAppCallable
from flwr.common.constant import SubStatus
from flwr.common.serde import context_from_proto, fab_to_proto, run_from_proto
from flwr.proto.control_pb2 import RegisterNodeRequest, StartRunRequest
from flwr.proto.runtime_pb2 import AcquireTaskRequest, AcquireTaskResponse, PullTaskInputRequest
from flwr.serverapp import ServerApp
from flwr.supercore.constant import TaskType
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.fab import Fab
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.run import RunNotRunningException
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.grid import HttpGrid
from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output

from isletguard.distributed.credentials import LOOPBACK

SUPERLINK, SUPERNODE = "flwr.superlink.cli:flower_superlink", "flwr.supernode.cli:flower_supernode"
LOST = (httpx.HTTPError, RunNotRunningException)
"""What a call raises when the SuperLink or the SuperNode has ended, or has ended the run."""
_POLL_S = 0.25
_COMPONENTS = {
    "serverapp": "isletguard.distributed.provider_app:app",
    "clientapp": "isletguard.distributed.node_app:app",
}


@dataclass(frozen=True)
class FlowerService:
    """A SuperLink or a SuperNode on this machine."""

    port: int
    secret: Path
    """Without it, any local user could take the service's tasks."""
    authority: bytes | None = None

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def options(self) -> list[object]:
        isolated = ["--isolation", "process", "--superexec-auth-secret-file", self.secret]
        return ["--host", LOOPBACK, "--port", self.port, *isolated]

    def executor(self) -> RuntimeHttpClient:
        return self.client(
            SuperExecAuthHttpInterceptor(
                master_secret=self.secret.read_bytes(), protected_methods={"/flwr.proto.Runtime/AcquireTask"}
            )
        )

    def client(self, proof: RuntimeTokenHttpInterceptor | SuperExecAuthHttpInterceptor) -> RuntimeHttpClient:
        return RuntimeHttpClient.from_server_address(
            self.address, self.authority is None, self.authority, [proof]
        )


def answer_messages(node: FlowerService, app: ClientAppCallable) -> Iterator[tuple[Message, Message]]:
    """Yield each message with the reply that it got. It ends only by raising one of LOST."""
    with node.executor() as executor:
        while True:
            token = _next_task(executor, TaskType.CLIENT_APP).token
            with node.client(RuntimeTokenHttpInterceptor(token)) as client, _alive(client):
                message, context, _, _ = pull_task_input(client)
                push_message(client, reply := app(message, context), context)
                push_task_output(client, context, SubStatus.COMPLETED, "")
            yield message, reply


def register(link: FlowerService, keys: Iterable[EllipticCurvePublicKey]) -> list[int]:
    """The ids of the nodes that may now connect."""
    with ControlHttpClient.from_server_address(link.address, False, link.authority, []) as control:
        return [
            control.RegisterNode(RegisterNodeRequest(public_key=public_key_to_bytes(key))).node_id
            for key in keys
        ]


def serve(
    link: FlowerService,
    app: ServerApp,
    run_config: UserConfig,
    nodes: Collection[int],
    check: Callable[[], None],
) -> None:
    """Start a Flower run, and be its ServerApp. `check` is called during each wait, and may raise."""
    with ControlHttpClient.from_server_address(link.address, False, link.authority, []) as control:
        run_id = control.StartRun(StartRunRequest(fab=fab_to_proto(_empty_bundle(run_config)))).run_id
    with link.executor() as executor:
        while (acquired := _next_task(executor, TaskType.SERVER_APP)).task.run_id != run_id:
            pass
    grid = _Grid(link, acquired.token, nodes, check)
    try:
        with link.client(RuntimeTokenHttpInterceptor(acquired.token)) as client, _alive(client):
            given = client.PullTaskInput(PullTaskInputRequest())
            TaskIdentity.task_id, TaskIdentity.run_id = given.task_id, run_id
            TaskIdentity.node_id = given.context.node_id
            grid.set_run(run_from_proto(given.run))
            app(grid, context_from_proto(given.context))
    finally:
        grid.close()


def _empty_bundle(run_config: UserConfig) -> Fab:
    """Flower starts no run without a bundle. This one holds no code, and names the installed apps."""
    app = {"publisher": "isletguard", "components": _COMPONENTS, "config": run_config}
    project = {"project": {"name": "isletguard", "version": "1"}, "tool": {"flwr": {"app": app}}}
    content, _ = build_fab_from_files({"pyproject.toml": tomli_w.dumps(project).encode()})
    return Fab(hashlib.sha256(content).hexdigest(), content, {})


def _next_task(executor: RuntimeHttpClient, kind: TaskType) -> AcquireTaskResponse:
    while not (acquired := executor.AcquireTask(AcquireTaskRequest(supported_task_types=[kind]))).token:
        time.sleep(_POLL_S)
    return acquired


@contextmanager
def _alive(client: RuntimeHttpClient) -> Iterator[None]:
    heartbeat = HeartbeatSender(make_task_heartbeat_fn_http(client))
    heartbeat.start()
    try:
        yield
    finally:
        if heartbeat.is_running:
            heartbeat.stop()


class _Grid(HttpGrid):
    """Flower's own would wait for ever on a SuperLink that has ended, and looks for replies every 3 s."""

    def __init__(
        self, link: FlowerService, token: str, nodes: Collection[int], check: Callable[[], None]
    ) -> None:
        super().__init__(link.address, root_certificates=link.authority, token=token)
        self._retry_invoker.max_tries = 3
        self._registered, self._check = set(nodes), check

    def get_node_ids(self) -> Iterable[int]:
        """Whoever reaches the SuperLink's Control API can register a node, but not bring it into the run."""
        self._check()
        return [node for node in super().get_node_ids() if node in self._registered]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        awaited, replies = set(self.push_messages(list(messages))) - {""}, list[Message]()
        deadline = time.monotonic() + (timeout or float("inf"))
        while awaited and time.monotonic() < deadline:
            time.sleep(_POLL_S)
            self._check()
            replies += self.pull_messages(awaited)
            awaited -= {reply.metadata.reply_to_message_id for reply in replies}
        return replies

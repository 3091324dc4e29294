"""Holds every use of Flower's internal names, which any release of Flower may change.

Most of it runs the installed apps at a SuperLink or a SuperNode, in place of Flower's own executor. That
executor starts a new process for each message, and in it runs whatever bundle the SuperLink was handed. Under
`--isolation process` Flower leaves the job to another program. This one never opens a bundle, and stays
loaded between messages.

Flower's service modules take a second to import and a run in one process needs none, so the functions that
use them import them.
"""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
import tomli_w
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey
from flwr.app import Message, Metadata, RecordDict, UserConfig
from flwr.app.message import make_message
from flwr.clientapp.typing import ClientAppCallable
from flwr.common.constant import SYSTEM_TIME_TOLERANCE, TIMESTAMP_TOLERANCE, SubStatus
from flwr.common.serde import context_from_proto, fab_to_proto, run_from_proto
from flwr.proto.control_pb2 import RegisterNodeRequest, StartRunRequest
from flwr.proto.runtime_pb2 import AcquireTaskRequest, AcquireTaskResponse, PullTaskInputRequest
from flwr.serverapp import ServerApp
from flwr.supercore.constant import TaskType
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.fab import Fab
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.run import Run, RunNotRunningException
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity

if TYPE_CHECKING:
    from flwr.superlink.grid import HttpGrid

SUPERLINK, SUPERNODE = "flwr.superlink.cli:flower_superlink", "flwr.supernode.cli:flower_supernode"
LOST = (httpx.HTTPError, RunNotRunningException)
"""What a call raises when the SuperLink or the SuperNode has ended, or has ended the run."""
MAX_AHEAD_S, MAX_BEHIND_S = SYSTEM_TIME_TOLERANCE, TIMESTAMP_TOLERANCE + SYSTEM_TIME_TOLERANCE
"""How far a node's clock may be from the SuperLink's, which otherwise turns it away as unauthenticated."""
_POLL_S = 0.25


FlowerRun = Run
"""The type that a `Grid` must name in its methods."""


def set_task_identity(run_id: int, node_id: int, task_id: int) -> None:
    """Say whom new messages come from. Flower keeps this for the whole process, so runs would share it."""
    TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = run_id, node_id, task_id


@contextmanager
def task_identity(run_id: int, node_id: int, task_id: int) -> Iterator[None]:
    """Say whom the block's new messages come from, and afterwards restore what was said before."""
    before: tuple[Any, ...] = TaskIdentity._run_id, TaskIdentity._node_id, TaskIdentity._task_id
    set_task_identity(run_id, node_id, task_id)
    try:
        yield
    finally:
        set_task_identity(*before)


def unsent_message(content: RecordDict, src_node_id: int) -> Message:
    """Wrap content in a training message that belongs to no run, and so needs no task identity."""
    return make_message(Metadata(0, "", src_node_id, 0, "", "", 0.0, 1.0, "train"), content)


@dataclass(frozen=True)
class FlowerService:
    """A SuperLink or a SuperNode on this machine."""

    host: str
    port: int
    secret: Path
    """Without it, any local user could take the service's tasks."""
    authority: bytes | None = None

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def options(self) -> list[object]:
        """The command-line options that make the service leave its tasks to our executor."""
        isolated = ["--isolation", "process", "--superexec-auth-secret-file", self.secret]
        return ["--host", self.host, "--port", self.port, *isolated]

    def executor(self) -> RuntimeHttpClient:
        """Open a client that may acquire the service's tasks."""
        return self.client(
            SuperExecAuthHttpInterceptor(
                master_secret=self.secret.read_bytes(), protected_methods={"/flwr.proto.Runtime/AcquireTask"}
            )
        )

    def client(self, proof: RuntimeTokenHttpInterceptor | SuperExecAuthHttpInterceptor) -> RuntimeHttpClient:
        """Open a client of the service's Runtime API, which authenticates with `proof`."""
        return RuntimeHttpClient.from_server_address(
            self.address, self.authority is None, self.authority, [proof]
        )


def answer_messages(node: FlowerService, app: ClientAppCallable) -> Iterator[tuple[Message, Message]]:
    """Answer a SuperNode's messages with the app, and yield each message with its reply.

    It ends only by raising one of LOST.
    """
    from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output

    with node.executor() as executor:
        while True:
            token = _next_task(executor, TaskType.CLIENT_APP).token
            with node.client(RuntimeTokenHttpInterceptor(token)) as client, _heartbeats(client):
                message, context, _, _ = pull_task_input(client)
                push_message(client, reply := app(message, context), context)
                push_task_output(client, context, SubStatus.COMPLETED, "")
            yield message, reply


def register(link: FlowerService, keys: Iterable[EllipticCurvePublicKey]) -> list[int]:
    """Register the nodes' public keys with the SuperLink, and return their node ids."""
    with ControlHttpClient.from_server_address(link.address, False, link.authority, []) as control:
        return [
            control.RegisterNode(RegisterNodeRequest(public_key=public_key_to_bytes(key))).node_id
            for key in keys
        ]


def serve(
    link: FlowerService,
    app: ServerApp,
    components: Mapping[str, str],
    run_config: UserConfig,
    nodes: Collection[int],
    check: Callable[[], None],
) -> None:
    """Start a Flower run, and be its ServerApp.

    `components` names the installed apps, as a Flower project does. Only `nodes` take part. `check` is called
    during each wait, and may raise.
    """
    with ControlHttpClient.from_server_address(link.address, False, link.authority, []) as control:
        bundle = fab_to_proto(_empty_bundle(components, run_config))
        run_id = control.StartRun(StartRunRequest(fab=bundle)).run_id
    with link.executor() as executor:
        while (acquired := _next_task(executor, TaskType.SERVER_APP)).task.run_id != run_id:
            pass
    grid = _open_grid(link, acquired.token, nodes, check)
    try:
        with link.client(RuntimeTokenHttpInterceptor(acquired.token)) as client, _heartbeats(client):
            given = client.PullTaskInput(PullTaskInputRequest())
            set_task_identity(run_id, given.context.node_id, given.task_id)
            grid.set_run(run_from_proto(given.run))
            app(grid, context_from_proto(given.context))
    finally:
        grid.close()


def _empty_bundle(components: Mapping[str, str], run_config: UserConfig) -> Fab:
    """Build a bundle that holds no code and names the installed apps. Flower starts no run without one."""
    from flwr.cli.build import build_fab_from_files

    app = {"publisher": "isletguard", "components": dict(components), "config": run_config}
    project = {"project": {"name": "isletguard", "version": "1"}, "tool": {"flwr": {"app": app}}}
    content, _ = build_fab_from_files({"pyproject.toml": tomli_w.dumps(project).encode()})
    return Fab(hashlib.sha256(content).hexdigest(), content, {})


def _next_task(executor: RuntimeHttpClient, kind: TaskType) -> AcquireTaskResponse:
    while not (acquired := executor.AcquireTask(AcquireTaskRequest(supported_task_types=[kind]))).token:
        time.sleep(_POLL_S)
    return acquired


@contextmanager
def _heartbeats(client: RuntimeHttpClient) -> Iterator[None]:
    """Send the task's heartbeats for as long as the block runs."""
    from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http

    heartbeat = HeartbeatSender(make_task_heartbeat_fn_http(client))
    heartbeat.start()
    try:
        yield
    finally:
        if heartbeat.is_running:
            heartbeat.stop()


def _open_grid(
    link: FlowerService, token: str, nodes: Collection[int], check: Callable[[], None]
) -> "HttpGrid":
    """Connect a Grid that reaches only `nodes`, and calls `check` whenever it waits.

    Flower's own would wait for ever on a SuperLink that has ended, and looks for replies every 3 s.
    """
    from flwr.superlink.grid import HttpGrid

    registered = set(nodes)

    class CheckedGrid(HttpGrid):
        def get_node_ids(self) -> Iterable[int]:
            # Whoever reaches the SuperLink's Control API can register a node, but not bring it into the run.
            check()
            return [node for node in super().get_node_ids() if node in registered]

        def send_and_receive(
            self, messages: Iterable[Message], *, timeout: float | None = None
        ) -> Iterable[Message]:
            awaited, replies = set(self.push_messages(list(messages))) - {""}, list[Message]()
            deadline = time.monotonic() + (timeout or float("inf"))
            while awaited and time.monotonic() < deadline:
                time.sleep(_POLL_S)
                check()
                replies += self.pull_messages(awaited)
                awaited -= {reply.metadata.reply_to_message_id for reply in replies}
            return replies

    grid = CheckedGrid(link.address, root_certificates=link.authority, token=token)
    grid._retry_invoker.max_tries = 3
    return grid

"""A Flower Grid whose nodes run in this process, so that a federation needs no service."""

import secrets
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from flwr.app import Context, Error, Message, RecordDict, UserConfig
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

from isletguard.core.errors import DistrustError
from isletguard.core.progress import WORKERS
from isletguard.flower.base_grid import BaseGrid
from isletguard.flower.internals import FlowerRun, set_task_identity

_PROVIDER_NODE = 1


class LocalGrid(BaseGrid):
    """Delivers messages to one ClientApp, as a node for each config.

    Node ids are random and replies come in any order, as on a real grid.
    """

    def __init__(self, app: ClientApp, node_configs: Sequence[UserConfig]) -> None:
        self._app = app
        self._run = FlowerRun.create_empty(secrets.randbits(63))
        contexts = [
            self.context(_PROVIDER_NODE + 1 + secrets.randbits(62), config) for config in node_configs
        ]
        self._contexts = {context.node_id: context for context in contexts}
        self._replies: dict[str, Message] = {}

    def context(self, node_id: int, node_config: UserConfig) -> Context:
        """Return a new Flower context for a node of this run."""
        return Context(self._run.run_id, node_id, node_config, RecordDict(), {})

    def serve(self, app: ServerApp) -> None:
        """Run a ServerApp on this grid until it ends."""
        set_task_identity(self._run.run_id, _PROVIDER_NODE, task_id=1)
        app(self, self.context(_PROVIDER_NODE, {}))

    def get_node_ids(self) -> Iterable[int]:
        return list(self._contexts)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        # Devices share no state that changes, so working side by side alters no hash.
        with ThreadPoolExecutor(WORKERS) as workers:
            replies = {secrets.token_hex(16): reply for reply in workers.map(self._deliver, messages)}
        self._replies |= replies
        return list(replies)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return [self._replies.pop(message_id) for message_id in sorted(message_ids)]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        return self.pull_messages(self.push_messages(messages))

    def _deliver(self, message: Message) -> Message:
        try:
            return self._app(message, self._contexts[message.metadata.dst_node_id])
        except DistrustError as refusal:
            return Message(Error(0, str(refusal)), reply_to=message)

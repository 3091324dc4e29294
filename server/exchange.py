"""The provider's side of Flower's messages: ask each node, and check what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from flwr.app import ArrayRecord, ConfigRecord, Message, RecordDict
from flwr.serverapp import Grid
from pydantic import ValidationError

from fl.messages import BODY, Action
from fl.values import Value
from server.errors import FederationError

TIMEOUT_S = 3600
Answer = TypeVar("Answer", bound=Value)
Attachments = Mapping[str, ArrayRecord | ConfigRecord]


@dataclass
class Exchange:
    grid: Grid
    names: Mapping[int, str] = field(default_factory=dict)  # by node id, once they have enrolled

    def send(
        self, action: Action, bodies: Mapping[int, Value], attached: Attachments
    ) -> dict[int, RecordDict]:
        """Each node's reply, in the order of `bodies`."""
        messages = [
            Message(
                RecordDict({BODY: ConfigRecord({"json": body.model_dump_json()}), **attached}), node, action
            )
            for node, body in bodies.items()
        ]
        replies = {r.metadata.src_node_id: r for r in self.grid.send_and_receive(messages, timeout=TIMEOUT_S)}
        for node in bodies:
            if node not in replies:
                raise FederationError(f"{self._name(node)} did not answer {action} within {TIMEOUT_S} s")
            if replies[node].has_error():
                raise FederationError(f"{self._name(node)} refused {action}: {replies[node].error.reason}")
        return {node: replies[node].content for node in bodies}

    def ask(
        self, action: Action, bodies: Mapping[int, Value], attached: Attachments, kind: type[Answer]
    ) -> dict[int, Answer]:
        answers = {}
        for node, reply in self.send(action, bodies, attached).items():
            try:
                answers[node] = body_of(reply, kind)
            except (KeyError, ValidationError) as error:
                raise FederationError(f"{self._name(node)} gave a malformed answer to {action}") from error
        return answers

    def _name(self, node: int) -> str:
        return self.names.get(node, f"node {node}")


def body_of(reply: RecordDict, kind: type[Answer]) -> Answer:
    return kind.model_validate_json(str(reply.config_records[BODY]["json"]))

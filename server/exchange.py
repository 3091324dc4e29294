"""Sends the provider's messages over Flower's grid, and continues with the devices that answer."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from flwr.app import ArrayRecord, ConfigRecord, Message, RecordDict
from flwr.serverapp import Grid

from isletguard.core.errors import FederationError
from isletguard.core.values import Value
from isletguard.fl.messages import BODY, Action
from isletguard.fl.network import Tier, Weights
from isletguard.flower.weight_records import record_of
from isletguard.server.strategies import AggregationPolicy

Answer = TypeVar("Answer")
Body = TypeVar("Body", bound=Value)
Attachments = Mapping[str, ArrayRecord | ConfigRecord]
MALFORMED = (EOFError, KeyError, TypeError, ValueError)
_MAX_REASON_CHARS = 300
_POLL_S = 0.5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Replies(Generic[Answer]):
    """The answers to one message, and the devices that gave none."""

    given: dict[str, Answer]
    absent: dict[str, str]  # with the reason


@dataclass
class Exchange:
    """Asks the devices, and requires a quorum of answers. Results are by name, in the order asked."""

    grid: Grid
    policy: AggregationPolicy
    nodes: Mapping[str, int] = field(default_factory=dict)
    _warned: set[tuple[str, str]] = field(default_factory=set)

    def gather(self) -> None:
        """Wait for all nodes to connect, or for the time-out. Until they enrol, their ids name them."""
        deadline = time.monotonic() + self.policy.timeout_s
        while len(nodes := list(self.grid.get_node_ids())) < self.policy.devices:
            if time.monotonic() > deadline:
                break
            time.sleep(_POLL_S)
        if len(nodes) > self.policy.devices:
            raise FederationError(
                f"{len(nodes)} nodes are connected, but the run is for {self.policy.devices}"
            )
        self.nodes = {f"node {node}": node for node in nodes}

    def send(
        self,
        action: str,
        bodies: Mapping[str, Value],
        attached: Attachments,
        read: Callable[[RecordDict], Answer],
        quorum: int | None = None,
    ) -> Replies[Answer]:
        """Send each named device its body with the attachments, and parse each reply with `read`.

        A device counts as absent if `read` raises any of MALFORMED. Without a quorum of answers the run ends;
        `quorum` replaces the policy's.
        """
        connected, timeout_s = set(self.grid.get_node_ids()), self.policy.timeout_s
        messages = [
            Message(RecordDict({BODY: _record(body), **attached}), node, action, ttl=timeout_s)
            for name, body in bodies.items()
            if (node := self.nodes.get(name)) in connected and node is not None
        ]
        replies = {r.metadata.src_node_id: r for r in self.grid.send_and_receive(messages, timeout=timeout_s)}
        answers: Replies[Answer] = Replies({}, {})
        for name in bodies:
            if (node := self.nodes.get(name, -1)) not in connected:
                answers.absent[name] = "is not connected"
            elif node not in replies:
                answers.absent[name] = f"did not answer {action} within {timeout_s:g} s"
            elif replies[node].has_error():
                reason = (replies[node].error.reason or "")[:_MAX_REASON_CHARS]
                answers.absent[name] = f"refused {action}: {reason!r}"
            else:
                try:
                    answers.given[name] = read(replies[node].content)
                except MALFORMED:
                    answers.absent[name] = f"gave a malformed answer to {action}"
        self._check_quorum(action, answers, self.policy.quorum if quorum is None else quorum)
        return answers

    def ask(
        self,
        action: Action,
        bodies: Mapping[str, Value],
        attached: Attachments,
        kind: type[Body],
        quorum: int | None = None,
    ) -> dict[str, Body]:
        """Send the messages, and return the body of each answer as a `kind`."""
        return self.send(action, bodies, attached, partial(body_of, kind=kind), quorum).given

    def _check_quorum(self, action: str, answers: Replies[Answer], quorum: int) -> None:
        """Raise if too few devices answered, and otherwise warn once of each absence."""
        if len(answers.given) < quorum:
            # A device that did not enrol was never asked.
            asked = max(len(answers.given) + len(answers.absent), self.policy.asked)
            causes = "".join(f"; {name} {reason}" for name, reason in list(answers.absent.items())[:3])
            raise FederationError(
                f"{len(answers.given)} of {asked} devices answered {action}, "
                f"and the quorum is {quorum}{causes}"
            )
        for name, reason in sorted(answers.absent.items() - self._warned):
            _log.warning("%s %s; going on without it", name, reason)
        self._warned.update(answers.absent.items())


def attach_models(models: Mapping[Tier, Weights]) -> Attachments:
    """Return the records in which the global models travel beside an instruction."""
    return {tier: record_of(weights) for tier, weights in models.items()}


def _record(body: Value) -> ConfigRecord:
    return ConfigRecord({"json": body.model_dump_json()})


def body_of(reply: RecordDict, kind: type[Body]) -> Body:
    """Parse and check the JSON body of a message's content."""
    return kind.model_validate_json(str(reply.config_records[BODY]["json"]))

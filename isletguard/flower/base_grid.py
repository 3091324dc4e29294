"""Implements the part of Flower's `Grid` that is the same for every grid in this process."""

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from isletguard.flower.internals import FlowerRun


class BaseGrid(Grid):
    """Holds a run and makes messages. A subclass sets `_run`, lists the nodes and delivers."""

    _run: FlowerRun

    def set_run(self, run: FlowerRun) -> None:
        self._run = run

    @property
    def run(self) -> FlowerRun:
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

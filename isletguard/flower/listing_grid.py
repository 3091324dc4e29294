"""A Flower Grid that only lists nodes, for a strategy to choose among."""

import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from isletguard.flower.base_grid import BaseGrid
from isletguard.flower.internals import FlowerRun, task_identity


class ListingGrid(BaseGrid):
    """Lists the same nodes at every call, and delivers nothing: what it did, an audit could not repeat."""

    def __init__(self, nodes: Sequence[int], timeout_s: float) -> None:
        self._nodes, self._deadline = nodes, time.monotonic() + timeout_s
        self._run = FlowerRun.create_empty(0)

    def identity(self) -> AbstractContextManager[None]:
        """Let the block make messages for these nodes, whether or not a run is going on."""
        return task_identity(self._run.run_id, node_id=0, task_id=1)

    def get_node_ids(self) -> Iterable[int]:
        if time.monotonic() > self._deadline:
            raise TimeoutError(f"it waits for more nodes than the round's {len(self._nodes)}")
        return list(self._nodes)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError("a strategy returns its messages, and cannot send any itself")

    push_messages = pull_messages = send_and_receive = _refuse

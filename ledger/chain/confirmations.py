"""Decides when a mined transaction counts as done."""

import statistics
import time
from itertools import pairwise

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.results import Block

DEFAULT_CONFIRMATIONS = 3
_BFT_MIX_HASH = "0x" + b"ctical byzantine fault tolerance".hex()
"""What QBFT and IBFT put in every block. Their blocks are final once made."""
_SAMPLED_BLOCKS, _MISSED_BLOCKS = 6, 5
_LEAST_IDLE_S, _MOST_IDLE_S = 4, 90


class Confirmations:
    """Tells whether a block is deep enough in its chain.

    With `chain.confirmations`, that many blocks are needed, its own included. By default a block counts once
    it is final or DEFAULT_CONFIRMATIONS deep. A chain that mines only on demand would never get there, so
    a block also counts once the chain has stood still for several of its usual intervals.
    """

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._head_hash, self._idle_at = "", 0.0
        self._idle_head: int | None = None

    def are_enough(self, number: int) -> bool:
        """Return whether the block with this number is confirmed. Ask again until it is."""
        chain = self._chain
        if chain.confirmations is None and chain.is_development:
            return True
        head = chain.latest_block()
        depth = head.number - number + 1
        if chain.confirmations is not None:
            return depth >= chain.confirmations
        if depth < 1:
            return False
        if depth >= DEFAULT_CONFIRMATIONS or head.mix_hash == _BFT_MIX_HASH:
            return True
        return number <= chain.finalized_number() or self._stands_still(head, number)

    def _stands_still(self, head: Block, number: int) -> bool:
        if head.hash != self._head_hash:
            # Once a chain is seen to mine on demand, it does so for as long as it makes no other blocks.
            on_demand = self._idle_head is not None and head.number == number == self._idle_head + 1
            self._head_hash = head.hash
            self._idle_at = time.monotonic() + (0 if on_demand else self._idle_s(head))
        if time.monotonic() < self._idle_at:
            return False
        self._idle_head = head.number
        return True

    def _idle_s(self, head: Block) -> float:
        # The genesis block's time says nothing of the pace.
        earlier = map(self._chain.block, range(max(head.number - _SAMPLED_BLOCKS, 1), head.number))
        times = [block.timestamp for block in (*earlier, head) if block]
        interval_s = statistics.median_low([b - a for a, b in pairwise(times)] or [0])
        return min(max(_MISSED_BLOCKS * interval_s, _LEAST_IDLE_S), _MOST_IDLE_S)

"""The provider's refund of the notes that were not claimed by their pool's deadline."""

from dataclasses import dataclass

from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.rewards.pools import RewardPools


@dataclass(frozen=True)
class Refunds:
    """What a refund took back, with a receipt for each pool that it closed."""

    refunded_wei: int
    receipts: tuple[Receipt, ...]


def refund_expired(pools: RewardPools, provider: Sender, run_id: bytes | None = None) -> Refunds:
    """Refund each pool, of one run or of all, that is past its deadline and has unclaimed notes.

    If notes are unclaimed but no deadline has passed, the error names the first.
    """
    now = pools.chain.now()
    chosen = [pool for pool in pools.pools() if run_id in (None, pool.name.run_id)]
    unclaimed = [pool for pool in chosen if pools.unclaimed_wei(pool.name.id)]
    expired = [pool for pool in unclaimed if pool.deadline <= now]
    if unclaimed and not expired:
        first_day = min(pool.deadline_day for pool in unclaimed)
        raise LedgerError(f"No deadline has passed: owners have until {first_day} (UTC) to claim.")
    receipts = tuple(pools.refund(provider, pool.name.run_id, pool.name.index) for pool in expired)
    refunded_wei = pools.history().refunded_wei
    return Refunds(sum(refunded_wei[pool.name.id] for pool in expired), receipts)

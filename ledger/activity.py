"""Reads what one run did from the chain alone: its transactions and the state of its pools."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.registry import Registry
from isletguard.ledger.rewards.commitments import COMMIT_PAY, pay_id
from isletguard.ledger.rewards.notes import Pool, window_hash
from isletguard.ledger.rewards.pools import Payout, RewardPools, Totals


@dataclass(frozen=True)
class PoolState:
    """A pool, with the claims that it has paid and how much was refunded."""

    pool: Pool
    payouts: tuple[Payout, ...]
    refunded_wei: int

    @property
    def claimed(self) -> int:
        return len(self.payouts)

    @property
    def in_one_window(self) -> bool:
        """Whether one relayer claimed every note, and named them all in each batch as sent together."""
        whole = window_hash(payout.image_x for payout in self.payouts)
        return (
            self.claimed == len(self.pool.notes)
            and len({payout.relayer for payout in self.payouts}) == 1
            and all(payout.window == whole for payout in self.payouts)
        )


@dataclass(frozen=True)
class Activity:
    """A run's transactions and pools."""

    receipts: tuple[Receipt, ...]
    """Oldest first, without the deployment's."""
    pools: tuple[PoolState, ...]

    @property
    def claims(self) -> Mapping[str, int]:
        """How many notes each claim transaction paid, by its hash."""
        return Counter(payout.transaction for each in self.pools for payout in each.payouts)

    @property
    def totals(self) -> Totals:
        funded_wei = sum(each.pool.note_wei * len(each.pool.notes) for each in self.pools)
        claimed_wei = sum(each.pool.note_wei * each.claimed for each in self.pools)
        fees_wei = sum(payout.fee_wei for each in self.pools for payout in each.payouts)
        refunded_wei = sum(each.refunded_wei for each in self.pools)
        unclaimed_wei = funded_wei - claimed_wei - refunded_wei
        return Totals(funded_wei, claimed_wei - fees_wei, fees_wei, refunded_wei, unclaimed_wei)


def read_activity(
    chain: Chain, deployment: Deployment, run_id: bytes, until_block: int | None = None
) -> Activity:
    """Read all of a run's records and pools, with the claims and refunds up to `until_block`."""
    last_block = chain.block_number() if until_block is None else until_block
    rewards = RewardPools(chain, deployment)
    history = rewards.history()
    pools = {pool.name.id: pool for pool in history.pools if pool.name.run_id == run_id}
    payouts = [each for each in history.payouts if each.pool_id in pools and each.block <= last_block]
    refunds = {
        pool_id: log
        for log, (pool_id, _) in rewards.contract.events("PoolRefunded")
        if pool_id in pools and log.block <= last_block
    }
    registry = Registry(chain, deployment)
    ring_sizes = {each.transaction: len(pools[each.pool_id].notes) for each in payouts}
    receipts = [
        *(chain.receipt("record_round", each.transaction) for each in registry.records(run_id)),
        *(chain.receipt(COMMIT_PAY, each.transaction) for each in registry.records(pay_id(run_id))),
        *(
            chain.receipt("fund_pool", log.transaction)
            for log, _ in rewards.contract.events("PoolFunded", run_id)
        ),
        *(chain.receipt("claim", transaction, size) for transaction, size in ring_sizes.items()),
        *(chain.receipt("refund", log.transaction) for log in refunds.values()),
    ]
    states = (
        PoolState(
            pool,
            tuple(each for each in payouts if each.pool_id == pool_id),
            history.refunded_wei[pool_id] if pool_id in refunds else 0,
        )
        for pool_id, pool in pools.items()
    )
    return Activity(tuple(sorted(receipts, key=lambda receipt: receipt.block)), tuple(states))

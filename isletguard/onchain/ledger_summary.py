"""Reads the parts of a summary that come from the chain: for a new run, after later claims, and to audit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from isletguard.ledger.activity import Activity, PoolState, read_activity
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import Deployment
from isletguard.ledger.chain.gas import Receipt, running_gas
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.rewards.allocation import Anonymity
from isletguard.run import summary
from isletguard.run.summary import PoolCover, Summary


@dataclass(frozen=True)
class LedgerSummary:
    """A run's contracts, transactions and pools, as the chain has them."""

    ledger: summary.ChainSummary
    transactions: tuple[summary.TransactionSummary, ...]
    activity: Activity

    def gas_per_update(self, updates: int) -> float | None:
        """Return the run's gas for each accepted update, or None until every note is claimed."""
        claims_are_in = all(each.claimed == len(each.pool.notes) for each in self.activity.pools)
        return self.gas_so_far_per_update(updates) if claims_are_in else None

    def gas_so_far_per_update(self, updates: int) -> float:
        """Return the gas spent so far, without the deployment's, for each accepted update."""
        return running_gas(self.activity.receipts) / max(updates, 1)

    def rewards(
        self, owners: Sequence[Anonymity | PoolCover], one_window: Sequence[bool]
    ) -> summary.RewardTotals:
        """Return the reward totals. Both arguments are by pool, and hold what the chain cannot tell.

        `one_window` is the sender's word, and counts only on contracts of version 1.
        """
        if len(owners) != len(self.activity.pools):
            raise LedgerError(f"The run lists {len(owners)} pools, and the chain {len(self.activity.pools)}.")
        totals = self.activity.totals
        return summary.RewardTotals(
            funded_wei=str(totals.funded_wei),
            paid_wei=str(totals.paid_wei),
            fees_wei=str(totals.fees_wei),
            refunded_wei=str(totals.refunded_wei),
            unclaimed_wei=str(totals.unclaimed_wei),
            pools=tuple(
                PoolCover(
                    notes=len(state.pool.notes),
                    devices=cover.devices,
                    largest_share=cover.largest_share,
                    effective_devices=cover.effective_devices,
                    one_window=_in_one_window(state, together),
                    claimed=state.claimed,
                    refunded=state.refunded_wei > 0,
                    deadline=state.pool.deadline,
                )
                for state, cover, together in zip(self.activity.pools, owners, one_window, strict=True)
            ),
        )

    def update_summary(self, old: Summary, claimed_whole: Collection[bytes] = ()) -> Summary:
        """Return `old` with these figures from the chain.

        `claimed_whole` holds the ids of the pools that were just claimed in one window.
        """
        one_window = [
            cover.one_window or state.pool.name.id in claimed_whole
            for cover, state in zip(old.rewards.pools, self.activity.pools, strict=False)
        ]
        fields = {
            "ledger": self.ledger,
            "transactions": self.transactions,
            "gas_per_update": self.gas_per_update(sum(each.accepted for each in old.rounds)),
            "rewards": self.rewards(old.rewards.pools, one_window),
        }
        return old.model_copy(update=fields)


def read_ledger_summary(
    chain: Chain, deployment: Deployment, run_id: bytes, deployed_by_run: bool, until_block: int | None = None
) -> LedgerSummary:
    """Read a run's figures from the chain, with its claims and refunds up to `until_block`."""
    activity = read_activity(chain, deployment, run_id, until_block)
    if not activity.receipts:
        raise LedgerError(f"{chain.name} has no transaction of run {run_id.hex()}.")
    receipts = [*(deployment.receipts(chain) if deployed_by_run else ()), *activity.receipts]
    ledger = summary.ChainSummary(
        chain_id=chain.chain_id,
        embedded=chain.is_embedded,
        provider=deployment.provider,
        contracts=deployment.contracts,
        deployed_by_run=deployed_by_run,
        block=receipts[-1].block,
    )
    claims = activity.claims
    return LedgerSummary(ledger, tuple(_transaction(each, claims) for each in receipts), activity)


def _in_one_window(state: PoolState, vouched: bool) -> bool:
    if state.pool.name.version == 1:
        return vouched and state.claimed == len(state.pool.notes)
    return state.in_one_window


def _transaction(receipt: Receipt, claims: Mapping[str, int]) -> summary.TransactionSummary:
    return summary.TransactionSummary(
        operation=receipt.operation,
        hash=receipt.hash,
        gas_used=receipt.gas_used,
        gas_price_wei=str(receipt.gas_price_wei),
        block=receipt.block,
        ring_size=receipt.ring_size,
        claims=claims.get(receipt.hash) if receipt.operation == "claim" else None,
    )

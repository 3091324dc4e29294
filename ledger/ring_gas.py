"""Measures what a claim costs by the size of its ring, on a chain in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import deploy, new_run_id
from isletguard.ledger.chain.gas import OperationGas, by_operation
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto.stealth import StealthKeys
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.rewards.notes import RewardTerms
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.ledger.rewards.wallet import Wallet

RING_SIZES = (2, 4, 5, 8, 16, 32, 64)


@dataclass(frozen=True)
class RingGas:
    """The gas to fund one pool of a given size, and to claim its notes."""

    ring_size: int
    fund_gas: int
    claims: OperationGas
    """Of all the pool's claims: a later one reads more storage."""


def measure(ring_sizes: Iterable[int] = RING_SIZES) -> Iterator[RingGas]:
    """Fund and claim one whole pool of each size. The time grows with the square of the size."""
    all_terms = [RewardTerms(pool_size=size) for size in ring_sizes]
    chain, wallet = Chain.embedded(), Wallet(StealthKeys.generate())
    with tempfile.TemporaryDirectory() as folder:
        provider = Sender(chain, new_account(), Path(folder, "provider"))
        pools = RewardPools(chain, deploy(provider)[0])
        relayer = Relayer(pools, Sender(chain, new_account(), Path(folder, "relayer")))
        for terms in all_terms:
            run_id = new_run_id()
            funding = pools.fund(provider, run_id, 0, [wallet.meta_address] * terms.pool_size, terms)
            claims = wallet.claims(pools.history(), relayer.address, run_id)
            yield RingGas(terms.pool_size, funding.gas_used, *by_operation(map(relayer.relay, claims)))

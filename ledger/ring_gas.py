"""Measures what a claim costs by the size of its ring, on a chain in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from isletguard.ledger.chain.accounts import new_account
from isletguard.ledger.chain.connection import Chain
from isletguard.ledger.chain.deployment import deploy, new_run_id
from isletguard.ledger.chain.gas import OperationGas, Receipt, by_operation
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto import ring
from isletguard.ledger.crypto.stealth import StealthKeys
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.rewards.notes import RewardTerms
from isletguard.ledger.rewards.pools import RewardPools
from isletguard.ledger.rewards.wallet import Wallet

RING_SIZES = (2, 4, 5, 8, 16, 32, 64, 128, 256)


@dataclass(frozen=True)
class RingGas:
    """The gas to fund one pool of a given size, and to claim its notes."""

    ring_size: int
    fund_gas: int
    claims: OperationGas
    """Of all the pool's claims, each at its share of its batch."""
    batches: int
    alone_gas: int
    """Of the first claim of a pool, in a transaction of its own."""


def measure(ring_sizes: Iterable[int] = RING_SIZES) -> Iterator[RingGas]:
    """Fund two pools of each size, and claim one whole and one note of the other."""
    all_terms = [RewardTerms(pool_size=size) for size in ring_sizes]
    chain, wallet = Chain.embedded(), Wallet(StealthKeys.generate())
    with tempfile.TemporaryDirectory() as folder:
        provider = Sender(chain, new_account(), Path(folder, "provider"))
        pools = RewardPools(chain, deploy(provider)[0])
        relayer = Relayer(pools, Sender(chain, new_account(), Path(folder, "relayer")))
        for terms in all_terms:
            whole, lone = typical_run_id(pools), typical_run_id(pools)
            payees = [wallet.meta_address] * terms.pool_size
            funding, _ = (pools.fund(provider, run_id, 0, payees, terms) for run_id in (whole, lone))
            history = pools.history()
            batches = relayer.split(wallet.claims(history, relayer.address, whole))
            shares = [each for batch in batches for each in _shares(relayer.send(batch), len(batch.claims))]
            alone = relayer.relay(wallet.scan(history, lone)[0].claim(relayer.address))
            (claims,) = by_operation(shares)
            yield RingGas(terms.pool_size, funding.gas_used, claims, len(batches), alone.gas_used)


def typical_run_id(pools: RewardPools) -> bytes:
    """Draw a run id whose first pool hashes its base in two attempts, the mean. Each attempt costs gas."""
    while True:
        run_id = new_run_id()
        if ring.base_attempt(pools.name(run_id, 0).scope, 0) == 1:
            return run_id


def _shares(receipt: Receipt, claims: int) -> list[Receipt]:
    return [replace(receipt, gas_used=(receipt.gas_used + index) // claims) for index in range(claims)]

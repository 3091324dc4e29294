"""Upper bounds on the gas of funding and claiming, and the batch sizes and fees that follow from them."""

import math

from isletguard.ledger.chain.artifact import CONTRACTS_VERSION
from isletguard.ledger.crypto.triptych import radix

MAX_BATCH_GAS = 6_721_975
"""Ganache's block gas limit. Larger batches would save little, and near geth's limit of 128 KiB."""


def fund_gas_limit(pool_size: int, version: int = CONTRACTS_VERSION) -> int:
    """Return enough gas to fund one pool."""
    if version == 1:
        return 120_000 + 17_000 * pool_size
    # It allows for 30 attempts at the base of the pool's tags, where two are usual.
    return 200_000 + 5_600 * pool_size


def claim_gas_limit(pool_size: int, claims: int = 1, version: int = CONTRACTS_VERSION) -> int:
    """Return enough gas for one transaction with so many claims, late in a pool and paid to new accounts."""
    if version == 1:
        return claims * (100_000 + 14_000 * pool_size)
    return _shared_gas(pool_size) + claims * _own_gas(pool_size)


def max_batch_size(pool_size: int, block_gas_limit: int = MAX_BATCH_GAS) -> int:
    """Return how many claims fit one transaction. It is 0 if a block cannot hold even one."""
    room = min(block_gas_limit, MAX_BATCH_GAS) - _shared_gas(pool_size)
    return min(max(room // _own_gas(pool_size), 0), pool_size)


def batch_sizes(claims: int, most: int) -> list[int]:
    """Split a number of claims into the fewest batches of at most `most`, as evenly as can be."""
    batches = math.ceil(claims / most)
    return [(claims + index) // batches for index in range(batches)]


def pool_gas_limit(pool_size: int, block_gas_limit: int, version: int = CONTRACTS_VERSION) -> int:
    """Return the summed gas limits of claiming a whole pool."""
    most = 1 if version == 1 else max(max_batch_size(pool_size, block_gas_limit), 1)
    return sum(claim_gas_limit(pool_size, claims, version) for claims in batch_sizes(pool_size, most))


def fee_batch_size(pool_size: int) -> int:
    """Return the least batch that a pool's fee pays for: a quarter of a full one."""
    return math.ceil(max_batch_size(pool_size) / 4)


def fee_gas(pool_size: int, version: int = CONTRACTS_VERSION) -> int:
    """Return the gas that a pool's fee pays for: one claim's share of the least batch."""
    claims = 1 if version == 1 else fee_batch_size(pool_size)
    return math.ceil(claim_gas_limit(pool_size, claims, version) / claims)


def _shared_gas(pool_size: int) -> int:
    return 110_000 + 6_500 * pool_size + 10_000 * radix(pool_size)


def _own_gas(pool_size: int) -> int:
    n = radix(pool_size)
    return 96_000 + 1_500 * n + 70 * n * n

"""Sends other people's claims in batches for their fees, so that no device needs an account."""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast

from eth_utils import is_address

from isletguard.ledger.chain.connection import ether
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto import triptych
from isletguard.ledger.crypto.triptych import TriptychProof
from isletguard.ledger.errors import LedgerError, RefusedError
from isletguard.ledger.rewards import costs
from isletguard.ledger.rewards.notes import MIN_RECIPIENT, Claim, Pool, window_hash
from isletguard.ledger.rewards.pools import PoolHistory, RewardPools


@dataclass(frozen=True)
class ClaimBatch:
    """Claims on one pool that go into one transaction."""

    pool: Pool
    claims: tuple[Claim, ...]
    window: bytes
    """The `window_hash` of all claims on the pool that are sent together, in this batch and in others."""

    @property
    def gas_limit(self) -> int:
        return costs.claim_gas_limit(len(self.pool.notes), len(self.claims), self.pool.name.version)

    @property
    def fees_wei(self) -> int:
        return sum(map(self.pool.fee_of, self.claims))

    @property
    def least_fee_wei(self) -> int:
        return min(map(self.pool.fee_of, self.claims))

    @property
    def paid_wei(self) -> int:
        """What the recipients get."""
        return len(self.claims) * self.pool.note_wei - self.fees_wei

    def arguments(self, relayer: str) -> tuple[Any, ...]:
        """Return the arguments of the contract's `claim`, for the account that sends it."""
        pool = self.pool
        if pool.name.version == 1:
            (claim,) = self.claims
            return pool.name.id, pool.keys, claim.recipient, claim.signature
        signed = [
            (pool.statement(each.recipient, relayer, each.fee_wei), cast(TriptychProof, each.signature))
            for each in self.claims
        ]
        return pool.name.id, pool.keys, *triptych.encode_batch(signed), self.window


class Relayer:
    """Checks claims and sends them from its own account.

    Unless it is to relay `at_a_loss`, it sends nothing while gas costs more than the fees allow for.
    """

    def __init__(self, pools: RewardPools, sender: Sender, *, at_a_loss: bool = False) -> None:
        self.pools = pools
        self.sender = sender
        self._at_a_loss = at_a_loss
        self._known: dict[bytes, Pool] = {}
        self._verified: dict[int, Claim] = {}

    @property
    def address(self) -> str:
        return self.sender.address

    def dry_run(self, claim: Claim, history: PoolHistory | None = None) -> None:
        """Refuse a claim that is invalid, or whose note `history` shows as paid or refunded.

        The node is told nothing of the claim, or it would learn the order and the times in which claims
        arrive. By default the history is read now.
        """
        self.verify(claim)
        history = history or self.pools.history()
        if claim.signature.image_x in history.payout_by_image:
            raise RefusedError("This note is claimed already.")
        if claim.pool_id in history.refunded_wei:
            raise RefusedError("The pool holds nothing: it was refunded.")

    def split(self, claims: Iterable[Claim], sent_before: Iterable[Claim] = ()) -> list[ClaimBatch]:
        """Shuffle each pool's claims, and split them evenly into the fewest batches that fit a block.

        `sent_before` are claims of the same window that went out before it was interrupted.
        """
        by_pool: dict[bytes, list[Claim]] = defaultdict(list)
        for claim in claims:
            by_pool[claim.pool_id].append(claim)
        earlier, batches = list(sent_before), []
        for pool_id, own in by_pool.items():
            pool = self.pool(pool_id)
            together = [*own, *(claim for claim in earlier if claim.pool_id == pool_id)]
            window = window_hash({claim.signature.image_x for claim in together})
            secrets.SystemRandom().shuffle(own)
            rest = iter(own)
            for size in costs.batch_sizes(len(own), self._max_batch_size(pool)):
                batches.append(ClaimBatch(pool, tuple(islice(rest, size)), window))
        return batches

    def check_price(self, batch: ClaimBatch) -> None:
        """Refuse a batch while gas costs more than its fees allow for, unless relaying at a loss.

        Each claim counts with the batch's lowest fee: an owner who signs a high one can claim elsewhere
        first, and then pays nothing. A batch that is smaller than the fee was sized for is judged as one of
        that size. See `shortfall_wei`.
        """
        claims, share_gas = len(batch.claims), costs.fee_gas(len(batch.pool.notes), batch.pool.name.version)
        max_wei = min(batch.gas_limit, claims * share_gas) * self.sender.chain.gas_price_wei()
        if max_wei > claims * batch.least_fee_wei and not self._at_a_loss:
            sign_again = "have a higher fee signed, " if batch.pool.max_fee_wei > batch.least_fee_wei else ""
            raise RefusedError(
                f"A claim's gas may cost {ether(max_wei // claims)}, more than the fee of "
                f"{ether(batch.least_fee_wei)}. Wait for cheaper gas, {sign_again}or relay at a loss."
            )

    def shortfall_wei(self, batches: Iterable[ClaimBatch]) -> int:
        """Return the most by which these batches' gas may exceed their fees, as that of a small one can."""
        price_wei = self.sender.chain.gas_price_wei()
        return max(sum(batch.gas_limit * price_wei - batch.fees_wei for batch in batches), 0)

    def settle(self) -> None:
        """Wait until the batches sent before are confirmed. One that is stuck is replaced within the fees."""
        prices_wei = (
            pool.fee_wei // costs.fee_gas(len(pool.notes), pool.name.version)
            for pool in self._known.values() or self.pools.pools()
        )
        self.sender.settle(None if self._at_a_loss else max(prices_wei, default=0))

    def send(self, batch: ClaimBatch) -> Receipt:
        """Check a batch here, then send it. One that the contract refuses costs no gas."""
        for claim in batch.claims:
            self.verify(claim)
        self.check_price(batch)
        names = (
            each.signature.image_x.to_bytes(32) + each.recipient.lower().encode() for each in batch.claims
        )
        return self.pools.contract.send(
            self.sender,
            "claim",
            "claim",
            batch.arguments(self.address),
            gas=batch.gas_limit,
            ring_size=len(batch.pool.notes),
            intent=b"".join(sorted(names)),
        )

    def relay(self, claim: Claim) -> Receipt:
        """Send one claim alone."""
        self.verify(claim)
        return self.send(*self.split([claim]))

    def verify(self, claim: Claim) -> None:
        """Refuse an invalid claim. One would revert its whole batch, so each is verified alone."""
        pool = self.pool(claim.pool_id)
        if self._verified.get(claim.signature.image_x) == claim:
            return
        if not is_address(claim.recipient):
            raise RefusedError("The claim's recipient is not an Ethereum address.")
        if int(claim.recipient, 16) < MIN_RECIPIENT:
            raise RefusedError("The claim's recipient is a reserved address, where ether would be lost.")
        if not pool.fee_wei <= pool.fee_of(claim) < pool.note_wei:
            raise RefusedError("The claim's fee must be at least the pool's, and less than a note.")
        if not pool.accepts(claim, self.address):
            raise RefusedError("The claim's signature is not valid for this pool, recipient and relayer.")
        self._verified[claim.signature.image_x] = claim

    def _max_batch_size(self, pool: Pool) -> int:
        if pool.name.version == 1:
            return 1
        chain, size = self.pools.chain, len(pool.notes)
        block_gas_limit = chain.block_gas_limit()
        if most := costs.max_batch_size(size, block_gas_limit):
            return most
        raise LedgerError(
            f"{chain.name} has blocks of {block_gas_limit:,} gas, and one claim in a pool of {size} may need "
            f"{costs.claim_gas_limit(size):,}."
        )

    def pool(self, pool_id: bytes) -> Pool:
        """Return a funded pool by its id, or raise RefusedError."""
        if pool_id not in self._known:
            self._known = {pool.name.id: pool for pool in self.pools.pools()}
        if pool_id not in self._known:
            raise RefusedError(f"Pool 0x{pool_id.hex()} is not funded in this deployment.")
        return self._known[pool_id]

"""Sends other people's claims for the pool's fee, so that no device needs an account."""

from eth_utils import is_address

from isletguard.ledger.chain.connection import ether
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto import ring
from isletguard.ledger.errors import RefusedError
from isletguard.ledger.rewards.notes import Claim, Pool, claim_gas_limit
from isletguard.ledger.rewards.pools import RewardPools


class Relayer:
    """Checks claims and sends them from its own account.

    Unless it is to relay `at_a_loss`, it refuses a claim whose gas may cost more than the fee.
    """

    def __init__(self, pools: RewardPools, sender: Sender, *, at_a_loss: bool = False) -> None:
        self.pools = pools
        self.sender = sender
        self._at_a_loss = at_a_loss
        self._known: dict[bytes, Pool] = {}

    @property
    def address(self) -> str:
        return self.sender.address

    def relay(self, claim: Claim) -> Receipt:
        """Check the claim here, then send it. One that the contract refuses costs no gas."""
        pool = self._check(claim)
        return self.pools.contract.send(
            self.sender,
            "claim",
            "claim",
            (claim.pool_id, pool.keys, claim.recipient, claim.signature),
            gas=claim_gas_limit(len(pool.notes)),
            ring_size=len(pool.notes),
            intent=claim.signature.image_x.to_bytes(32) + claim.recipient.lower().encode(),
        )

    def dry_run(self, claim: Claim) -> None:
        """Refuse what `relay` would refuse now, and send nothing."""
        pool = self._check(claim)
        arguments = (claim.pool_id, pool.keys, claim.recipient, claim.signature)
        self.pools.contract.read(
            "claim", *arguments, sender=self.address, gas=claim_gas_limit(len(pool.notes))
        )

    def _check(self, claim: Claim) -> Pool:
        pool = self._pool(claim.pool_id)
        if not is_address(claim.recipient):
            raise RefusedError("The claim's recipient is not an Ethereum address.")
        if not ring.verify(pool.statement(claim.recipient, self.address), claim.signature):
            raise RefusedError("The claim's signature is not valid for this pool, recipient and relayer.")
        max_wei = claim_gas_limit(len(pool.notes)) * self.sender.chain.gas_price_wei()
        if max_wei > pool.fee_wei and not self._at_a_loss:
            raise RefusedError(
                f"The claim's gas may cost {ether(max_wei)}, more than the fee of {ether(pool.fee_wei)}. "
                "Wait for cheaper gas, or relay at a loss."
            )
        return pool

    def _pool(self, pool_id: bytes) -> Pool:
        if pool_id not in self._known:
            self._known = {pool.name.id: pool for pool in self.pools.pools()}
        if pool_id not in self._known:
            raise RefusedError(f"Pool 0x{pool_id.hex()} is not funded in this deployment.")
        return self._known[pool_id]

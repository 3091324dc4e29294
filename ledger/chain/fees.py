"""What a transaction offers for its gas, with or without EIP-1559."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Fees:
    """The most that a transaction pays for each gas, and the part of it that goes to the block's maker."""

    max_wei: int
    tip_wei: int | None = None
    """None for a legacy transaction, which pays `max_wei` in full."""

    @classmethod
    def at_market(cls, price_wei: int, base_wei: int | None, tip_wei: int = 0) -> Self:
        """Return an offer from a node's figures, with room for a rise. Before London there is no base fee."""
        if base_wei is None:
            return cls(price_wei * 5 // 4)
        tip_wei = max(tip_wei, price_wei - base_wei)
        # The base fee rises by at most an eighth in a block, so this outlasts three full ones.
        return cls(base_wei * 3 // 2 + tip_wei, tip_wei)

    @property
    def fields(self) -> dict[str, int]:
        """The fields of a transaction with this offer."""
        if self.tip_wei is None:
            return {"gasPrice": self.max_wei}
        return {"maxFeePerGas": self.max_wei, "maxPriorityFeePerGas": self.tip_wei}

    def outbidding(self, pending: "Fees") -> "Fees":
        """Return this offer, raised as far as nodes require to replace a transaction with `pending`."""
        max_wei = max(self.max_wei, _raised(pending.max_wei))
        if self.tip_wei is None:
            return Fees(max_wei)
        pending_tip_wei = pending.max_wei if pending.tip_wei is None else pending.tip_wei
        return Fees(max_wei, max(self.tip_wei, _raised(pending_tip_wei)))


def _raised(wei: int) -> int:
    """Add over an eighth. The pools of geth, Besu and Nethermind ask for a tenth."""
    return wei * 9 // 8 + 1

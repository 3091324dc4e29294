"""Decodes signed transactions of the two kinds that we send: legacy (EIP-155) and EIP-1559."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import rlp
from eth_account import Account
from eth_utils import to_bytes, to_checksum_address

from isletguard.ledger.chain.fees import Fees

_EIP_1559 = b"\x02"


@dataclass(frozen=True)
class SignedTransaction:
    """A transaction's fields, with the account that its signature names."""

    sender: str
    chain_id: int
    nonce: int
    fees: Fees
    gas: int
    to: str | None
    value_wei: int
    data: bytes

    @classmethod
    def decode(cls, raw: bytes) -> Self:
        """Decode a transaction, and recover its sender."""
        number = int.from_bytes
        if raw.startswith(_EIP_1559):
            chain, nonce, tip, price, gas, to, value, data, *_ = rlp.decode(raw[1:])
            chain_id, fees = number(chain), Fees(number(price), number(tip))
        else:
            nonce, price, gas, to, value, data, v, *_ = rlp.decode(raw)
            chain_id, fees = (number(v) - 35) // 2, Fees(number(price))
        sender, recipient = Account.recover_transaction(raw), to_checksum_address(to) if to else None
        return cls(sender, chain_id, number(nonce), fees, number(gas), recipient, number(value), data)


def raw_transaction(fields: Mapping[str, Any]) -> bytes:
    """Encode a transaction again from a node's JSON for it. Only its hash shows that this came out right."""

    def numbers(*names: str) -> list[int]:
        return [int(fields[name], 16) for name in names]

    call = [to_bytes(hexstr=fields["to"] or ""), *numbers("value"), to_bytes(hexstr=fields["input"])]
    if int(fields.get("type") or "0", 16) == _EIP_1559[0]:
        terms = numbers("chainId", "nonce", "maxPriorityFeePerGas", "maxFeePerGas", "gas")
        parity = "yParity" if "yParity" in fields else "v"
        return _EIP_1559 + rlp.encode([*terms, *call, [], *numbers(parity, "r", "s")])
    return rlp.encode([*numbers("nonce", "gasPrice", "gas"), *call, *numbers("v", "r", "s")])

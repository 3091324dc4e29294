"""A connection to an Ethereum chain through web3."""

import re
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from eth_typing import HexStr
from pydantic import AfterValidator
from web3 import HTTPProvider, Web3
from web3.exceptions import BadResponseFormat, TransactionNotFound
from web3.providers import BaseProvider
from web3.types import RPCEndpoint, TxParams, Wei

from isletguard.ledger.chain.embedded import EmbeddedProvider
from isletguard.ledger.chain.gas import PAPER_GAS_PRICE_WEI, Receipt
from isletguard.ledger.chain.node_failures import explaining
from isletguard.ledger.errors import AddressError, LedgerError, NodeRefusedError, PendingError

NOBODY = "0x" + "00" * 20
_DEVELOPMENT_CLIENTS = ("eth-tester", "ganache", "anvil", "hardhat")
_LOG_LIMIT_WORDS = ("range", "limit", "too many", "too large", "more than", "exceed")
_POLL_S = 0.1

checksum = Web3.to_checksum_address
Address = Annotated[str, AfterValidator(lambda text: checksum(text))]
"""An address in a document, respelled with its checksum (EIP-55)."""


@dataclass(frozen=True)
class EventLog:
    """An event that a contract emitted, not yet decoded."""

    topics: tuple[bytes, ...]
    data: bytes
    block: int
    transaction: str


@dataclass(frozen=True)
class TransactionResult:
    """Whether a mined transaction succeeded, and what it cost."""

    succeeded: bool
    gas_used: int
    gas_price_wei: int
    block: int
    contract_address: str | None

    def receipt(self, operation: str, transaction: str, ring_size: int | None) -> Receipt:
        """Return this result as the receipt of a named operation."""
        return Receipt(
            operation,
            transaction,
            self.gas_used,
            self.gas_price_wei,
            self.block,
            ring_size,
            self.contract_address,
        )


@dataclass(frozen=True)
class Transaction:
    """A transaction's sender, recipient and calldata."""

    sender: str
    to: str | None
    data: bytes


class Chain:
    """An Ethereum chain, opened with `embedded` or `connect`. Reading needs no account."""

    def __init__(
        self, provider: BaseProvider, name: str, timeout_s: float = 120, tokens: Sequence[str] = ()
    ) -> None:
        self._tokens = tokens
        self.name = name
        self.timeout_s = timeout_s
        self._provider = provider
        self._web3 = Web3(provider, middleware=[])
        # A contract's revert could otherwise make web3 fetch a URL of the contract's choice (EIP-3668).
        provider.global_ccip_read_enabled = False
        with self._asking():
            try:
                self.chain_id = self._web3.eth.chain_id
            except (AttributeError, UnicodeDecodeError) as error:
                # web3's, for JSON of another shape or no text
                raise BadResponseFormat from error

    @classmethod
    def embedded(cls, path: Path | None = None, *, read_only: bool = False) -> Self:
        """Open the chain kept in `path`, which is made if absent, or else a new one in memory.

        Read-only, a damaged file opens too, with the blocks before the `damage`.
        """
        return cls(EmbeddedProvider(path, read_only=read_only), "The embedded chain")

    @classmethod
    def connect(cls, url: str, *, timeout_s: float = 120) -> Self:
        """Connect to a node by HTTP. `timeout_s` bounds the wait for an answer, and for mining."""
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise AddressError("A node's address looks like http://127.0.0.1:7545.")
        provider = HTTPProvider(url, {"timeout": timeout_s}, exception_retry_configuration=None)
        # The rest of the address often holds an access token.
        login, _, host = parts.netloc.rpartition("@")
        tokens = re.findall(r"[^/?&=:]{8,}", f"{login}/{parts.path}/{parts.query}")
        return cls(provider, f"The node at {parts.scheme}://{host}", timeout_s, tokens)

    @property
    def is_embedded(self) -> bool:
        return isinstance(self._provider, EmbeddedProvider)

    @property
    def damage(self) -> str | None:
        """Where an embedded chain's file stops being valid, if it does."""
        return self._provider.damage if isinstance(self._provider, EmbeddedProvider) else None

    @cached_property
    def is_development(self) -> bool:
        """Whether this is a test node with unlocked accounts, whose ether is worth nothing."""
        with self._asking():
            client = self._web3.client_version.lower()
            return client.startswith(_DEVELOPMENT_CLIENTS) and bool(self._web3.eth.accounts)

    def block_number(self) -> int:
        with self._asking():
            return self._web3.eth.block_number

    def timestamp(self) -> int:
        """Return the latest block's Unix time."""
        return int(self._latest_block()["timestamp"], 16)

    def block_gas_limit(self) -> int:
        """Return the most gas that the latest block could hold."""
        return int(self._latest_block()["gasLimit"], 16)

    def _latest_block(self) -> dict[str, str]:
        with self._asking():
            # Unformatted, since web3 rejects the long extra data of proof-of-authority blocks.
            return self._web3.manager.request_blocking(RPCEndpoint("eth_getBlockByNumber"), ["latest", False])

    def now(self) -> int:
        """Return Unix time by the latest block, or by this machine's clock if the chain has stood idle."""
        return max(self.timestamp(), int(time.time()))

    def catch_up(self) -> None:
        """Have an idle development chain mine a block, so that a dry run sees the present time."""
        if self.is_development and self.timestamp() < int(time.time()):
            with self._asking():
                self._web3.manager.request_blocking(RPCEndpoint("evm_mine"), [])

    def balance_wei(self, address: str) -> int:
        with self._asking():
            return self._web3.eth.get_balance(checksum(address))

    def nonce(self, address: str, *, pending: bool = False) -> int:
        """Return how many transactions an account has had mined, or with `pending` has sent."""
        with self._asking():
            return self._web3.eth.get_transaction_count(checksum(address), "pending" if pending else "latest")

    def code(self, address: str) -> bytes:
        with self._asking():
            return bytes(self._web3.eth.get_code(checksum(address)))

    def gas_price_wei(self) -> int:
        """Return the gas price to offer.

        On a public chain it is a quarter over the node's figure, since the base fee can rise.
        """
        with self._asking():
            price_wei = self._web3.eth.gas_price
        return max(price_wei, PAPER_GAS_PRICE_WEI) if self.is_development else price_wei * 5 // 4

    def call(
        self, to: str | None, data: bytes, *, gas: int, sender: str = NOBODY, value_wei: int = 0
    ) -> bytes:
        """Execute without a transaction. Raises RevertError with the contract's answer."""
        fields: TxParams = {"from": checksum(sender), "data": data, "gas": gas, "value": Wei(value_wei)}
        if to:
            fields["to"] = checksum(to)
        with self._asking():
            return bytes(self._web3.eth.call(fields))

    def broadcast(self, raw: bytes) -> None:
        """Hand a signed transaction to the node, without waiting for it to be mined."""
        with self._asking():
            self._web3.eth.send_raw_transaction(raw)

    def outcome(self, transaction: str) -> TransactionResult | None:
        """Return a transaction's result, or None unless it is mined."""
        with self._asking():
            try:
                receipt = self._web3.eth.get_transaction_receipt(HexStr(transaction))
            except TransactionNotFound:
                return None
        return TransactionResult(
            receipt["status"] == 1,
            receipt["gasUsed"],
            receipt["effectiveGasPrice"],
            receipt["blockNumber"],
            receipt["contractAddress"],
        )

    def receipt(self, operation: str, transaction: str, ring_size: int | None = None) -> Receipt:
        """Return the receipt of a transaction that is known to have succeeded."""
        outcome = self.outcome(transaction)
        if outcome is None or not outcome.succeeded:
            raise LedgerError(f"{self.name} has no receipt of a successful transaction {transaction}.")
        return outcome.receipt(operation, transaction, ring_size)

    def await_outcome(self, transactions: Sequence[str]) -> tuple[str, TransactionResult]:
        """Wait for one of several transactions that exclude each other."""
        deadline = time.monotonic() + self.timeout_s
        while True:
            for transaction in transactions:
                if outcome := self.outcome(transaction):
                    return transaction, outcome
            if time.monotonic() > deadline:
                raise PendingError(
                    f"{self.name} has left transaction {transactions[-1]} pending for {self.timeout_s:g} s. "
                    "Check that it is mining, then try again: nothing will be sent twice."
                )
            time.sleep(_POLL_S)

    def transaction(self, transaction: str) -> Transaction | None:
        """Return a transaction by its hash, or None if the node has it neither mined nor pending."""
        with self._asking():
            try:
                fields = self._web3.eth.get_transaction(HexStr(transaction))
            except TransactionNotFound:
                return None
        return Transaction(fields["from"], fields["to"], bytes(fields["input"]))

    def logs(self, address: str, topics: Sequence[bytes], first_block: int) -> list[EventLog]:
        """Return all matching logs, asking in smaller ranges of blocks where the node limits a query."""
        last_block = self.block_number()
        span = last_block - first_block + 1
        logs: list[EventLog] = []
        while first_block <= last_block:
            end = min(first_block + span - 1, last_block)
            try:
                logs += self._logs_between(address, topics, first_block, end)
                first_block = end + 1
            except NodeRefusedError as refusal:
                if not any(word in refusal.reason.lower() for word in _LOG_LIMIT_WORDS):
                    raise
                if end == first_block:
                    raise LedgerError(
                        f"{self.name} limits log queries even for one block ({refusal.reason}). "
                        "Use another node."
                    ) from refusal
                span = (end - first_block + 1) // 2
        return logs

    def _logs_between(self, address: str, topics: Sequence[bytes], first: int, last: int) -> list[EventLog]:
        wanted = [HexStr("0x" + topic.hex()) for topic in topics]
        with self._asking():
            entries = self._web3.eth.get_logs(
                {"address": [checksum(address)], "topics": wanted, "fromBlock": first, "toBlock": last}
            )
        return [
            EventLog(
                tuple(map(bytes, e["topics"])),
                bytes(e["data"]),
                e["blockNumber"],
                e["transactionHash"].to_0x_hex(),
            )
            for e in entries
        ]

    def give(self, address: str, amount_wei: int) -> None:
        """Send ether from the node's richest account. Only a development chain does this."""
        if not self.is_development:
            raise LedgerError(f"{self.name} is not a development chain, so it gives no ether away.")
        with self._asking():
            donor = max(self._web3.eth.accounts, key=self.balance_wei)
            if self.balance_wei(donor) <= amount_wei:
                raise LedgerError(
                    f"{self.name} has no account with {ether(amount_wei)}. Start it with larger balances."
                )
            sent = self._web3.eth.send_transaction(
                {"from": donor, "to": checksum(address), "value": Wei(amount_wei), "gas": 21_000}
            )
        self.await_outcome([sent.to_0x_hex()])

    def wait(self, seconds: float) -> None:
        """Let time pass. The embedded chain moves its clock instead of sleeping."""
        if not isinstance(self._provider, EmbeddedProvider):
            time.sleep(seconds)
        elif seconds > 0:
            self._provider.skip(seconds)

    def _asking(self) -> AbstractContextManager[None]:
        return explaining(self.name, self.timeout_s, self._tokens)


def ether(amount_wei: int) -> str:
    """Format an amount of wei as ether, for a message."""
    return f"{amount_wei / 10**18:.6g} ether"

"""A connection to an Ethereum chain through web3."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

import rlp
from eth_hash.auto import keccak
from eth_typing import HexStr
from eth_utils import encode_hex, to_bytes
from pydantic import AfterValidator
from web3 import HTTPProvider, Web3
from web3.providers import BaseProvider
from web3.types import RPCEndpoint, TxParams, Wei

from isletguard.ledger.chain.embedded import EmbeddedProvider
from isletguard.ledger.chain.fees import Fees
from isletguard.ledger.chain.gas import PAPER_GAS_PRICE_WEI, Receipt
from isletguard.ledger.chain.results import Block, EventLog, Transaction, TransactionResult
from isletguard.ledger.chain.rpc import RetryingProvider, not_json_rpc
from isletguard.ledger.errors import (
    AddressError,
    LedgerError,
    NodeError,
    NodeRefusedError,
    NodeTimeoutError,
    PendingError,
)

NOBODY = "0x" + "00" * 20
_DEVELOPMENT_CLIENTS = ("eth-tester", "ganache", "anvil", "hardhat")
_LOG_LIMIT = re.compile(r"range|limit|too (many|large|big|wide)|more than|exceed|timed? ?out", re.IGNORECASE)
_FIRST_POLL_S, _LONGEST_POLL_S = 0.05, 2
_SEARCHED_BLOCKS = 1_000

checksum = Web3.to_checksum_address
Address = Annotated[str, AfterValidator(lambda text: checksum(text))]
"""An address in a document, respelled with its checksum (EIP-55)."""


class Chain:
    """An Ethereum chain, opened with `embedded` or `connect`. Reading needs no account.

    `confirmations` is how many blocks make a transaction done, its own included. None leaves that to the
    kind of chain.
    """

    def __init__(
        self,
        provider: BaseProvider,
        name: str,
        timeout_s: float = 120,
        tokens: Sequence[str] = (),
        confirmations: int | None = None,
    ) -> None:
        self.name = name
        self.timeout_s = timeout_s
        self.confirmations = confirmations
        self._provider = provider
        self._retrying = RetryingProvider(provider, name, timeout_s, tokens)
        self._web3 = Web3(self._retrying, middleware=[])
        # The blocks of transactions that are known to have succeeded, for a node that has unindexed them.
        self._block_of: dict[str, int] = {}
        self._log_span: int | None = None
        with self._asking():
            self.chain_id = int(self._request("eth_chainId"), 16)

    @classmethod
    def embedded(cls, path: Path | None = None, *, read_only: bool = False) -> Self:
        """Open the chain kept in `path`, which is made if absent, or else a new one in memory.

        Read-only, a damaged file opens too, with the blocks before the `damage`.
        """
        return cls(EmbeddedProvider(path, read_only=read_only), "The embedded chain")

    @classmethod
    def connect(cls, url: str, *, timeout_s: float = 120, confirmations: int | None = None) -> Self:
        """Connect to a node by HTTP. `timeout_s` bounds the wait for an answer, and for mining."""
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise AddressError(
                "The node's address is not valid. A valid one looks like http://127.0.0.1:7545."
            )
        provider = HTTPProvider(url, {"timeout": timeout_s}, exception_retry_configuration=None)
        # The rest of the address often holds an access token.
        login, _, host = parts.netloc.rpartition("@")
        tokens = re.findall(r"[^/?&=:]{8,}", f"{login}/{parts.path}/{parts.query}")
        return cls(provider, f"The node at {parts.scheme}://{host}", timeout_s, tokens, confirmations)

    def listen(self, listener: Callable[[str, Any, Any], None]) -> None:
        """Tell `listener` the method, parameters and result of each request from now on."""
        self._retrying.listeners.append(listener)
        listener("eth_chainId", (), hex(self.chain_id))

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
        # Besu serves no web3_ methods unless it is told to.
        with self._asking(), suppress(NodeRefusedError):
            client = self._web3.client_version.lower()
            return client.startswith(_DEVELOPMENT_CLIENTS) and bool(self._web3.eth.accounts)
        return False

    def block_number(self) -> int:
        with self._asking():
            return int(self._request("eth_blockNumber"), 16)

    def block(self, number: int | str) -> Block | None:
        """Return a block by its number or tag, or None if the node does not have it."""
        tag = hex(number) if isinstance(number, int) else number
        with self._asking():
            # Unformatted, since web3 rejects the long extra data of proof-of-authority blocks.
            if (fields := self._request("eth_getBlockByNumber", tag, False)) is None:
                return None
            return Block(
                int(fields["number"], 16),
                fields["hash"],
                int(fields["timestamp"], 16),
                int(fields["gasLimit"], 16),
                int(fields["baseFeePerGas"], 16) if fields.get("baseFeePerGas") else None,
                fields.get("mixHash"),
                tuple(fields["transactions"]),
            )

    def latest_block(self) -> Block:
        if (block := self.block("latest")) is None:
            raise not_json_rpc(self.name)
        return block

    def block_hash(self, number: int) -> str | None:
        block = self.block(number)
        return block.hash if block else None

    def finalized_number(self) -> int:
        """Return the number of the last block that the node calls final, or 0 if it names none."""
        with suppress(NodeRefusedError):
            if block := self.block("finalized"):
                return block.number
        return 0

    def timestamp(self) -> int:
        """Return the latest block's Unix time."""
        return self.latest_block().timestamp

    def block_gas_limit(self) -> int:
        """Return the most gas that the latest block could hold."""
        return self.latest_block().gas_limit

    def now(self) -> int:
        """Return Unix time by the latest block, or by this machine's clock if the chain has stood idle."""
        return max(self.timestamp(), int(time.time()))

    def catch_up(self) -> None:
        """Have an idle development chain mine a block, so that a dry run sees the present time."""
        if self.is_development and self.timestamp() < int(time.time()):
            self._request("evm_mine")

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

    def going_price_wei(self) -> int:
        """Return what gas costs now. A development chain is paid at least the paper's price."""
        with self._asking():
            price_wei = int(self._request("eth_gasPrice"), 16)
        return max(price_wei, PAPER_GAS_PRICE_WEI) if self.is_development else price_wei

    def fees(self) -> Fees:
        """Return what to offer for gas now."""
        base_wei, price_wei, tip_wei = self.latest_block().base_fee_wei, self.going_price_wei(), 0
        if self.is_development:
            return Fees(price_wei, None if base_wei is None else price_wei)
        if base_wei is not None:
            with self._asking(), suppress(NodeRefusedError):
                tip_wei = int(self._request("eth_maxPriorityFeePerGas"), 16)
        return Fees.at_market(price_wei, base_wei, tip_wei)

    def gas_price_wei(self) -> int:
        """Return the most that a transaction sent now would pay for each gas."""
        return self.fees().max_wei

    def call(
        self, to: str | None, data: bytes, *, gas: int, sender: str = NOBODY, value_wei: int = 0
    ) -> bytes:
        """Execute without a transaction. Raises RevertError with the contract's answer."""
        with self._asking():
            return bytes(self._web3.eth.call(_trial(to, data, gas, sender, value_wei)))

    def estimate_gas(self, to: str | None, data: bytes, *, gas: int, sender: str, value_wei: int = 0) -> int:
        """Return the node's estimate of the gas that a transaction needs, of at most `gas`."""
        with self._asking():
            return self._web3.eth.estimate_gas(_trial(to, data, gas, sender, value_wei), "latest")

    def broadcast(self, raw: bytes) -> None:
        """Hand a signed transaction to the node, without waiting for it to be mined."""
        with self._asking():
            self._web3.eth.send_raw_transaction(raw)

    def outcome(self, transaction: str) -> TransactionResult | None:
        """Return a transaction's result, or None unless the node's index has it as mined."""
        with self._asking():
            fields = self._request("eth_getTransactionReceipt", transaction)
            return self._result(transaction, fields) if fields and fields["blockNumber"] else None

    def receipt(self, operation: str, transaction: str, ring_size: int | None = None) -> Receipt:
        """Return the receipt of a transaction that is known to have succeeded."""
        outcome = self.outcome(transaction)
        if outcome is None and transaction in self._block_of:
            outcome = self._unindexed_outcome(transaction)
        if outcome is None or not outcome.succeeded:
            raise LedgerError(f"{self.name} has no receipt of a successful transaction {transaction}.")
        return outcome.receipt(operation, transaction, ring_size)

    def locate(self, transactions: Sequence[str], first_block: int) -> None:
        """Find the blocks of successful transactions that emit no event, if the node has unindexed the first.

        The first must be in `first_block`, and the others soon after it.
        """
        if not transactions or transactions[0] in self._block_of or self.outcome(transactions[0]):
            return
        wanted, end = set(transactions), first_block + _SEARCHED_BLOCKS
        for number in range(max(first_block, 0), min(end, self.block_number() + 1)):
            if (block := self.block(number)) is None:
                raise NodeError(f"{self.name} no longer has block {number}. Use a node with full history.")
            self._block_of |= dict.fromkeys(wanted.intersection(block.transactions), number)
            if transactions[0] not in self._block_of or wanted <= self._block_of.keys():
                return
            if number == end - 1 and not all(map(self.outcome, wanted - self._block_of.keys())):
                raise self._unindexed(min(wanted - self._block_of.keys()))

    def transaction(self, transaction: str) -> Transaction | None:
        """Return a transaction by its hash, or None unless the node's index has it as mined or pending."""
        with self._asking():
            fields = self._request("eth_getTransactionByHash", transaction)
            return _transaction(fields) if fields else None

    def mined_transaction(self, transaction: str) -> Transaction:
        """Return a transaction that one of `logs` named, from the node's index or else from its block."""
        with self._asking():
            return self.transaction(transaction) or _transaction(self._in_block(transaction)[1])

    def creation(self, transaction: str) -> tuple[str, bytes] | None:
        """Return the address and the init code of a mined transaction that creates a contract, or else None.

        One that the node has unindexed must have been given to `locate`.
        """
        with self._asking():
            located = transaction in self._block_of
            sent = self.mined_transaction(transaction) if located else self.transaction(transaction)
            if sent is None or sent.to or not sent.fields["blockNumber"]:
                return None
            return _created_address(sent.fields), sent.data

    def _result(self, transaction: str, receipt: Mapping[str, Any]) -> TransactionResult:
        # Nodes from before London state the price only in the transaction.
        price = receipt.get("effectiveGasPrice") or self.mined_transaction(transaction).fields["gasPrice"]
        return TransactionResult(
            int(receipt["status"], 16) == 1,
            int(receipt["gasUsed"], 16),
            int(price, 16),
            int(receipt["blockNumber"], 16),
            checksum(receipt["contractAddress"]) if receipt.get("contractAddress") else None,
            receipt["blockHash"],
            int(receipt.get("l1Fee") or "0", 16),
        )

    def _unindexed_outcome(self, transaction: str) -> TransactionResult:
        """Read a successful transaction's result by its block, which geth keeps after it drops the index."""
        number = self._block_of[transaction]
        with self._asking():
            with suppress(NodeRefusedError):
                for receipt in self._request("eth_getBlockReceipts", hex(number)) or ():
                    if receipt["transactionHash"] == transaction:
                        return self._result(transaction, receipt)
            block, fields = self._in_block(transaction)
            if len(block["transactions"]) > 1:
                raise self._unindexed(transaction)
            # A block's only transaction used all of its gas.
            made = None if fields["to"] else _created_address(fields)
            gas, price_wei = int(block["gasUsed"], 16), int(fields["gasPrice"], 16)
            return TransactionResult(True, gas, price_wei, number, made, block["hash"])

    def _in_block(self, transaction: str) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        """Return the fields of a located transaction's block, and its own."""
        if transaction in self._block_of:
            block = self._request("eth_getBlockByNumber", hex(self._block_of[transaction]), True)
            for fields in block["transactions"] if block else ():
                if fields["hash"] == transaction:
                    return block, fields
        raise self._unindexed(transaction)

    def _unindexed(self, transaction: str) -> NodeError:
        return NodeError(
            f"{self.name} no longer has transaction {transaction}. Use a node that indexes all transactions."
        )

    def logs(self, address: str, topics: Sequence[bytes], first_block: int) -> list[EventLog]:
        """Return all matching logs, asking in smaller ranges of blocks where the node limits a query."""
        last_block, span = self.block_number(), self._log_span
        logs: list[EventLog] = []
        while first_block <= last_block:
            end = min(first_block + span - 1, last_block) if span else last_block
            try:
                logs += self._logs_between(address, topics, first_block, end)
                first_block, self._log_span = end + 1, span
            except NodeTimeoutError:
                # Each try takes long, so the range shrinks faster than after a refusal.
                if not (span := (end - first_block + 1) // 16):
                    raise
            except NodeRefusedError as refusal:
                if not _LOG_LIMIT.search(refusal.reason):
                    raise
                if not (span := (end - first_block + 1) // 2):
                    raise NodeError(
                        f"{self.name} limits log queries even for one block ({refusal.reason}). "
                        "Use another node."
                    ) from refusal
        self._block_of |= {log.transaction: log.block for log in logs}
        return logs

    def _logs_between(self, address: str, topics: Sequence[bytes], first: int, last: int) -> list[EventLog]:
        wanted = [HexStr(encode_hex(topic)) for topic in topics]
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
                if not e.get("removed")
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
            transfer: TxParams = {"from": donor, "to": checksum(address), "value": Wei(amount_wei)}
            # Without a price, web3 would add the fields of EIP-1559, which a chain before London refuses.
            sent = self._web3.eth.send_transaction(
                transfer | {"gas": 21_000, "gasPrice": Wei(self.gas_price_wei())}
            )
        deadline = time.monotonic() + self.timeout_s
        for _ in polling():
            if self.outcome(sent.to_0x_hex()):
                return
            if time.monotonic() > deadline:
                raise PendingError(
                    f"{self.name} has left a transfer pending for {self.timeout_s:g} s. Check that it mines."
                )

    def wait(self, seconds: float) -> None:
        """Let time pass. The embedded chain moves its clock instead of sleeping."""
        if not isinstance(self._provider, EmbeddedProvider):
            time.sleep(seconds)
        elif seconds > 0:
            self._provider.skip(seconds)

    def _request(self, method: str, *params: object) -> Any:
        return self._web3.manager.request_blocking(RPCEndpoint(method), params)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Blame the node if its answer cannot be parsed inside the block."""
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise not_json_rpc(self.name) from error


def _trial(to: str | None, data: bytes, gas: int, sender: str, value_wei: int) -> TxParams:
    fields: TxParams = {"from": checksum(sender), "data": data, "gas": gas, "value": Wei(value_wei)}
    if to:
        fields["to"] = checksum(to)
    return fields


def _transaction(fields: Mapping[str, Any]) -> Transaction:
    to = checksum(fields["to"]) if fields.get("to") else None
    return Transaction(checksum(fields["from"]), to, to_bytes(hexstr=fields["input"]), fields)


def _created_address(fields: Mapping[str, Any]) -> str:
    origin = rlp.encode([to_bytes(hexstr=fields["from"]), int(fields["nonce"], 16)])
    return checksum(keccak(origin)[12:])


def polling() -> Iterator[None]:
    """Yield at once, and then after pauses that grow, so that a long wait stays within rate limits."""
    pause_s = _FIRST_POLL_S
    while True:
        yield
        time.sleep(pause_s)
        pause_s = min(1.5 * pause_s, _LONGEST_POLL_S)


def ether(amount_wei: int) -> str:
    """Format an amount of wei as ether, for a message."""
    return f"{amount_wei / 10**18:.6g} ether"

"""An eth-tester chain in this process, as a web3 provider.

Opening its file executes every block again. Receipts and logs are indexed here, since eth-tester scans the
chain for them.

A transaction that reverts is turned down with its reason and not mined, which spares senders a dry run.
"""

import math
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eth_keys.exceptions import BadSignature
from eth_utils import ValidationError, encode_hex, to_bytes
from rlp.exceptions import RLPException

from isletguard.core.errors import StorageError
from isletguard.core.process import keeping_recursion_limit
from isletguard.ledger.chain.chain_file import ChainFile, StoredBlock
from isletguard.ledger.chain.gas import PAPER_GAS_PRICE_WEI
from isletguard.ledger.errors import LedgerError

with keeping_recursion_limit():
    from eth import EVM_RECURSION_LIMIT
    from eth.exceptions import PyEVMError, Revert
    from eth.vm.spoof import SpoofTransaction
    from eth_tester import PyEVMBackend
    from web3.providers import BaseProvider
    from web3.types import RPCEndpoint, RPCResponse

_DAMAGE = (
    ValueError,
    KeyError,
    TypeError,
    IndexError,
    RecursionError,
    BadSignature,
    ValidationError,
    RLPException,
    PyEVMError,
)


class _RefusedError(Exception):
    def __init__(self, message: str, code: int = -32000, data: str | None = None) -> None:
        self.error = {"code": code, "message": message, "data": data}


class EmbeddedProvider(BaseProvider):
    """Answers JSON-RPC from an EVM in this process, and keeps its blocks in the file `path`.

    With no path, the chain lives in memory. Read-only, it keeps what precedes any `damage`.
    """

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        super().__init__()
        # py-evm recurses for each nested call, of which a contract may make 1,024.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), EVM_RECURSION_LIMIT))
        self.damage: str | None = None
        self._path, self._read_only = path, read_only
        self._receipts: dict[str, dict[str, Any]] = {}
        self._transactions: dict[str, dict[str, Any]] = {}
        self._blocks: list[dict[str, Any]] = []
        self._logs: list[dict[str, Any]] = []
        self._ahead_s = 0
        self._failed_write: str | None = None
        if path and not read_only and not path.exists():
            ChainFile.create(path, int(time.time()))
        self._file = ChainFile(path) if path else None
        try:
            timestamp = self._file.genesis_timestamp() if self._file else int(time.time())
            genesis = PyEVMBackend.generate_genesis_params({"timestamp": timestamp})
            self._backend = PyEVMBackend(genesis, PyEVMBackend.generate_genesis_state(num_accounts=1))
        except _DAMAGE as error:
            raise LedgerError(f"{path} is not an embedded chain, or its first line is damaged.") from error
        self._head = self._backend.chain.get_canonical_head()
        self._index_block([])
        if self._file:
            self._replay(self._file)

    def _replay(self, file: ChainFile) -> None:
        for number, line in enumerate(file.lines[1:], start=1):
            try:
                block = StoredBlock.parse(line)
                self._mine(block.timestamp, block.transactions, block.hash)
            except _DAMAGE as error:
                self.damage = f"Block {number} of {self._path} was changed or is damaged."
                if not self._read_only:
                    raise LedgerError(f"{self.damage} Restore the file from a copy.") from error
                return

    def _mine(self, timestamp: int, raws: list[bytes], expected_hash: str | None = None) -> None:
        """Mine a new block, or with `expected_hash` one from the file."""
        chain = self._backend.chain
        chain.header = chain.create_header_from_parent(self._head).copy(timestamp=timestamp)
        transactions = [chain.get_vm().get_transaction_builder().decode(raw) for raw in raws]
        if any(transaction.chain_id != chain.chain_id for transaction in transactions):
            raise ValidationError("the transaction is signed for another chain")
        effects = [chain.apply_transaction(transaction)[1:] for transaction in transactions]
        if expected_hash is None:
            for _, computation in effects:
                _require_success(computation)
        header = chain.mine_block().header
        if expected_hash is not None and expected_hash != encode_hex(header.hash):
            raise ValueError("the block's hash differs")
        self._head = header
        self._index_block(transactions)
        for transaction, (receipt, computation) in zip(transactions, effects, strict=True):
            self._index(transaction, receipt, computation)

    def _index_block(self, transactions: list[Any]) -> None:
        # With no base fee stated, senders make legacy transactions, as in the paper.
        self._blocks.append(
            {
                "number": hex(self._head.block_number),
                "hash": encode_hex(self._head.hash),
                "timestamp": hex(self._head.timestamp),
                "gasLimit": hex(self._head.gas_limit),
                "gasUsed": hex(self._head.gas_used),
                "transactions": [encode_hex(each.hash) for each in transactions],
            }
        )

    def _index(self, transaction: Any, receipt: Any, computation: Any) -> None:
        name = encode_hex(transaction.hash)
        location = {"transactionHash": name, "blockNumber": hex(self._head.block_number)}
        logs = [
            location
            | {
                "address": encode_hex(log.address),
                "topics": [encode_hex(topic.to_bytes(32)) for topic in log.topics],
                "data": encode_hex(log.data),
                "logIndex": hex(index),
            }
            for index, log in enumerate(receipt.logs)
        ]
        self._logs += logs
        price_wei = min(
            transaction.max_fee_per_gas, self._head.base_fee_per_gas + transaction.max_priority_fee_per_gas
        )
        self._receipts[name] = location | {
            "blockHash": encode_hex(self._head.hash),
            "status": hex(computation.is_success),
            "gasUsed": hex(receipt.gas_used),
            "effectiveGasPrice": hex(price_wei),
            "contractAddress": None if transaction.to else encode_hex(computation.msg.storage_address),
        }
        self._transactions[name] = {
            "hash": name,
            "blockNumber": location["blockNumber"],
            "from": encode_hex(transaction.sender),
            "to": encode_hex(transaction.to) if transaction.to else None,
            "input": encode_hex(transaction.data),
            "gasPrice": hex(price_wei),
            "v": hex(transaction.y_parity + 35 + 2 * transaction.chain_id),
            **{field: hex(getattr(transaction, field)) for field in ("nonce", "gas", "value", "r", "s")},
        }

    def _extend(self, raws: list[bytes]) -> None:
        """Mine one block and save it before anyone hears of it."""
        if self._failed_write:
            raise LedgerError(self._failed_write)
        if self._read_only:
            raise LedgerError(f"{self._path} is open for reading only.")
        timestamp = max(self._head.timestamp + 1, int(time.time()) + self._ahead_s)
        try:
            self._mine(timestamp, raws)
        except (ValidationError, RLPException, PyEVMError) as error:
            raise _RefusedError(str(error)) from error
        if self._file:
            try:
                self._file.append(StoredBlock(timestamp, raws, encode_hex(self._head.hash)))
            except (LedgerError, StorageError) as error:
                # Memory is now ahead of the file, so nothing more may be answered from it or built on it.
                self._failed_write = str(error)
                raise

    def skip(self, seconds: float) -> None:
        """Move the chain's clock on and mine a block at the new time."""
        now = int(time.time())
        self._ahead_s = max(self._ahead_s, self._head.timestamp - now) + math.ceil(seconds)
        self._extend([])

    def is_connected(self, show_traceback: bool = False) -> bool:
        return True

    def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        if self._failed_write:
            raise LedgerError(self._failed_write)
        response: Any = {"jsonrpc": "2.0", "id": 0}
        try:
            return response | {"result": self._answer(method, *params)}
        except _RefusedError as refusal:
            return response | {"error": refusal.error}

    def _answer(self, method: str, first: Any = None, second: Any = None, *_: Any) -> Any:
        """Answer a request. State is read at the latest block, which is all that the ledger asks for."""
        match method:
            case "web3_clientVersion":
                return "eth-tester"
            case "eth_chainId":
                return hex(self._backend.chain.chain_id)
            case "eth_gasPrice":
                return hex(PAPER_GAS_PRICE_WEI)
            case "eth_accounts":
                return [encode_hex(account) for account in self._backend.get_accounts()]
            case "eth_blockNumber":
                return hex(self._head.block_number)
            case "eth_getBlockByNumber" if first == "latest" or first.startswith("0x"):
                return self._block(self._head.block_number if first == "latest" else int(first, 16), second)
            case "eth_getBalance":
                return hex(self._state().get_balance(to_bytes(hexstr=first)))
            case "eth_getTransactionCount":
                return hex(self._state().get_nonce(to_bytes(hexstr=first)))
            case "eth_getCode":
                return encode_hex(self._state().get_code(to_bytes(hexstr=first)))
            case "eth_getTransactionReceipt":
                return self._receipts.get(first)
            case "eth_getTransactionByHash":
                return self._transactions.get(first)
            case "eth_getLogs":
                return matching_logs(self._logs, first)
            case "eth_call":
                return self._call(first)
            case "eth_sendTransaction":
                key = self._backend.account_keys[0]
                unsigned = self._unsigned(self._state(), first, PAPER_GAS_PRICE_WEI)
                return self._send(unsigned.as_signed_transaction(key, self._backend.chain.chain_id).encode())
            case "evm_mine":
                self._extend([])
                return "0x0"
            case "eth_sendRawTransaction":
                return self._send(to_bytes(hexstr=first))
        raise _RefusedError(f"the embedded chain does not serve {method}", -32601)

    def _block(self, number: int, whole: bool) -> dict[str, Any] | None:
        if number >= len(self._blocks):
            return None
        block = self._blocks[number]
        if whole:
            return block | {"transactions": [self._transactions[each] for each in block["transactions"]]}
        return block

    def _state(self) -> Any:
        return self._backend.chain.get_vm(self._head).state

    def _send(self, raw: bytes) -> str:
        self._extend([raw])
        return next(reversed(self._receipts))

    def _unsigned(self, state: Any, fields: dict[str, str], gas_price_wei: int) -> Any:
        return self._backend.chain.create_unsigned_transaction(
            nonce=state.get_nonce(to_bytes(hexstr=fields["from"])),
            gas_price=gas_price_wei,
            gas=int(fields["gas"], 16),
            to=to_bytes(hexstr=fields.get("to", "")),
            value=int(fields.get("value", "0"), 16),
            data=to_bytes(hexstr=fields.get("data", "")),
        )

    def _call(self, fields: dict[str, str]) -> str:
        # As on other nodes, a call pays no gas, so that a device needs no account.
        state = self._backend.chain.get_vm(self._head.copy(base_fee_per_gas=0)).state
        transaction = SpoofTransaction(
            self._unsigned(state, fields, 0), from_=to_bytes(hexstr=fields["from"])
        )
        try:
            computation = state.apply_transaction(transaction)
        except ValidationError as error:
            raise _RefusedError(str(error)) from error
        _require_success(computation)
        return encode_hex(computation.output)


def matching_logs(logs: Iterable[dict[str, Any]], query: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the logs that answer an `eth_getLogs` query of the kind that the ledger makes."""
    blocks = range(int(query["fromBlock"], 16), int(query["toBlock"], 16) + 1)
    addresses, topics = [address.lower() for address in query["address"]], query["topics"]
    return [
        log
        for log in logs
        if log["address"].lower() in addresses
        and log["topics"][: len(topics)] == topics
        and int(log["blockNumber"], 16) in blocks
    ]


def _require_success(computation: Any) -> None:
    if computation.is_error and isinstance(computation.error, Revert):
        raise _RefusedError("execution reverted", 3, encode_hex(computation.output))
    if computation.is_error:
        raise _RefusedError(str(computation.error))

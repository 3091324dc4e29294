"""Keeps a node's answers in a file, and gives them again without the node."""

import json
from collections.abc import Sequence
from typing import Any

from web3.providers import BaseProvider
from web3.types import RPCEndpoint, RPCResponse

from isletguard.core.values import Value
from isletguard.ledger.chain.embedded import matching_logs

_PUBLIC_METHODS = (
    "eth_blockNumber",
    "eth_call",
    "eth_chainId",
    "eth_getBalance",
    "eth_getBlockByNumber",
    "eth_getBlockReceipts",
    "eth_getCode",
    "eth_getLogs",
    "eth_getTransactionByHash",
    "eth_getTransactionReceipt",
)
"""They tell of the chain, and nothing of the node or its accounts."""


class NodeAnswer(Value):
    """A JSON-RPC request with its result."""

    method: str
    params: Any
    result: Any


class Transcript:
    """The last answer to each request about the chain. Give `add` to `Chain.listen`."""

    def __init__(self, answers: Sequence[NodeAnswer] = ()) -> None:
        self._answers = {_key(each.method, each.params): each for each in answers}

    @property
    def answers(self) -> tuple[NodeAnswer, ...]:
        return tuple(self._answers.values())

    def add(self, method: str, params: Any, result: Any) -> None:
        """Keep an answer, unless it is about the node itself."""
        if method in _PUBLIC_METHODS:
            self._answers[_key(method, params)] = NodeAnswer(method=method, params=params, result=result)

    def get(self, method: str, params: Any) -> NodeAnswer | None:
        return self._answers.get(_key(method, params))


class TranscriptProvider(BaseProvider):
    """Answers JSON-RPC from a transcript, and refuses what that does not hold."""

    def __init__(self, transcript: Transcript) -> None:
        super().__init__()
        self._transcript = transcript

    def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        if method == "eth_getLogs":
            return {"result": self._logs(params[0])}
        if answer := self._transcript.get(method, params):
            return {"result": answer.result}
        return {"error": {"code": -32601, "message": "it holds no answer to this request"}}

    def _logs(self, query: dict[str, Any]) -> list[dict[str, Any]]:
        """Answer from all logs together, since the node may have been asked in other ranges of blocks."""
        queries = (each for each in self._transcript.answers if each.method == "eth_getLogs")
        logs = {
            (int(log["blockNumber"], 16), int(log["logIndex"], 16)): log
            for each in queries
            for log in each.result
        }
        return matching_logs((logs[position] for position in sorted(logs)), query)


def _key(method: str, params: Any) -> str:
    return json.dumps([method, params], sort_keys=True)

"""Makes JSON-RPC requests, repeats those that a node puts off, and tells its failures from a contract's."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import requests
from web3.providers import BaseProvider
from web3.types import RPCEndpoint, RPCResponse

from isletguard.ledger.errors import NodeError, NodeRefusedError, NodeTimeoutError, RevertError

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 8
_TRIES_AFTER_FAULT = 3
_INTERNAL_ERROR, _EXECUTION_REVERTED, _TOO_MANY_REQUESTS = -32603, 3, 429
_SENDING = ("eth_sendRawTransaction", "eth_sendTransaction")

_RATE_LIMITED = re.compile(
    r"too many (concurrent )?requests|rate.?limit|request (rate|limit|count)|per second", re.IGNORECASE
)
_LAGGING = re.compile(r"beyond current head|header not found|unknown block|block not found", re.IGNORECASE)
_HALTED = re.compile(r"\brevert|out ?of ?gas|invalid (opcode|jump)", re.IGNORECASE)
_RETURN_DATA = re.compile(r"(?:revert(?:ed)?:? )?0x((?:[0-9a-f]{2})*)", re.IGNORECASE)


@dataclass(frozen=True)
class _ErrorAnswer:
    """A node's error, from the JSON-RPC answer and the HTTP response that carried it."""

    message: str
    code: object = None
    data: object = None
    status: int = 200
    retry_after: str = ""

    @classmethod
    def of(cls, error: object, status: int = 200, retry_after: str = "") -> Self:
        fields = error if isinstance(error, dict) else {"message": error}
        return cls(str(fields.get("message")), fields.get("code"), fields.get("data"), status, retry_after)

    @classmethod
    def of_response(cls, response: requests.Response) -> Self:
        status, retry_after = response.status_code, response.headers.get("Retry-After", "")
        with suppress(ValueError, KeyError, TypeError):
            return cls.of(response.json()["error"], status, retry_after)
        return cls(f"HTTP {status} {response.reason}", None, None, status, retry_after)

    @property
    def return_data(self) -> bytes | None:
        """What the contract answered, or None unless the error is that its execution failed."""
        data = self.data
        if isinstance(data, dict):  # Ganache's and Hardhat's
            data = data.get("result", data.get("data"))
        match = _RETURN_DATA.fullmatch(data) if isinstance(data, str) else None
        answer = bytes.fromhex(match[1]) if match else b""
        # An error of Solidity is a selector and whole words. Nethermind may give only the word in `data`.
        if len(answer) % 32 == 4 or self.code == _EXECUTION_REVERTED:
            return answer
        return answer if _HALTED.search(self.message) or _HALTED.match(str(data)) else None

    @property
    def is_put_off(self) -> bool:
        """Whether the node limits the rate of requests, or has yet to see a block that another has."""
        return _TOO_MANY_REQUESTS in (self.status, self.code) or any(
            pattern.search(self.message) for pattern in (_RATE_LIMITED, _LAGGING)
        )

    @property
    def is_fault(self) -> bool:
        return self.status >= 500 or self.code == _INTERNAL_ERROR

    @property
    def asked_pause_s(self) -> float:
        """The pause that the node asks for, in the header or, as Infura does, in the error's data."""
        data = self.data.get("rate", self.data) if isinstance(self.data, dict) else None
        asked = str(data.get("backoff_seconds", "")) if isinstance(data, dict) else ""
        return max(
            (float(each) for each in (asked, self.retry_after) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", each)),
            default=0,
        )


class RetryingProvider(BaseProvider):
    """Passes requests to a provider, and returns only results. Each failure is raised as a LedgerError.

    A request that the node puts off is repeated for up to `timeout_s`, and one that it fails at twice.
    `tokens` are the secrets in the node's address. They are blanked, since a node may quote them.
    """

    # A contract's revert could otherwise make web3 fetch a URL of the contract's choice (EIP-3668).
    global_ccip_read_enabled = False

    def __init__(self, provider: BaseProvider, name: str, timeout_s: float, tokens: Sequence[str]) -> None:
        super().__init__()
        self._provider, self._name, self._timeout_s, self._tokens = provider, name, timeout_s, tokens
        self._has_answered = False
        self.listeners: list[Callable[[str, Any, Any], None]] = []

    def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        deadline = time.monotonic() + self._timeout_s
        for tries in count(1):
            pause_s = min(_FIRST_PAUSE_S * 2 ** min(tries - 1, 10), _LONGEST_PAUSE_S)
            answer = self._exchange(method, params)
            if answer is None:
                # Whether a transaction arrived is for its sender to find out.
                if not self._has_answered or method in _SENDING or tries >= _TRIES_AFTER_FAULT:
                    raise NodeError(
                        f"{self._name} is down or cannot be reached. Start it or check the address, then "
                        "try again."
                    )
            elif not isinstance(answer, _ErrorAnswer):
                self._has_answered = True
                return self._heard(method, params, answer["result"])
            elif "indexing is in progress" in answer.message:
                # geth says this of any hash that it does not know, until its index is whole.
                return self._heard(method, params, None)
            elif (data := answer.return_data) is not None:
                raise RevertError("The contract reverted without a known reason.", data=data)
            elif answer.is_put_off:
                pause_s = max(pause_s, answer.asked_pause_s)
                if time.monotonic() + pause_s > deadline:
                    raise NodeError(
                        f"{self._name} keeps putting off {method}: {self._reason(answer)}. Try again later."
                    )
            elif not answer.is_fault or method == "eth_sendTransaction" or tries >= _TRIES_AFTER_FAULT:
                break
            time.sleep(pause_s)
        assert isinstance(answer, _ErrorAnswer)
        raise NodeRefusedError(self._name, method, self._reason(answer))

    def _exchange(self, method: RPCEndpoint, params: Any) -> RPCResponse | _ErrorAnswer | None:
        """Make one request. It returns None if the connection failed."""
        # Causes from requests are not chained: they quote the whole address.
        try:
            response = self._provider.make_request(method, params)
        except requests.ConnectionError:
            return None
        except requests.Timeout:
            raise NodeTimeoutError(
                f"{self._name} gave no answer to {method} in {self._timeout_s:g} s. Try again."
            ) from None
        except requests.RequestException as error:
            return None if error.response is None else _ErrorAnswer.of_response(error.response)
        except (ValueError, RecursionError):
            raise not_json_rpc(self._name) from None
        if isinstance(response, dict) and response.get("error"):
            return _ErrorAnswer.of(response["error"])
        if not isinstance(response, dict) or "result" not in response:
            raise not_json_rpc(self._name)
        return response

    def _heard(self, method: str, params: Any, result: Any) -> RPCResponse:
        for listener in self.listeners:
            listener(method, params, result)
        return {"jsonrpc": "2.0", "id": 0, "result": result}

    def _reason(self, answer: _ErrorAnswer) -> str:
        reason = answer.message
        for token in self._tokens:
            reason = reason.replace(token, "…")
        return " ".join(reason.split())[:300]


def not_json_rpc(node: str) -> NodeError:
    """Return the error for an answer of the wrong shape."""
    return NodeError(f"{node} does not answer in Ethereum's JSON-RPC. Check the address.")

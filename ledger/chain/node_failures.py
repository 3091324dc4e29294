"""Tells the failures of a request to an Ethereum node in the user's terms."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from json import JSONDecodeError

import requests
from eth_typing import HexStr
from eth_utils import is_hex, to_bytes
from web3.exceptions import BadResponseFormat, ContractLogicError, Web3RPCError

from isletguard.ledger.errors import LedgerError, NodeRefusedError, RevertError


@contextmanager
def explaining(node: str, timeout_s: float, tokens: Sequence[str]) -> Iterator[None]:
    """Turn a failure of web3 or HTTP inside the block into a LedgerError that names the node.

    `tokens` are the secrets in the node's address. They are blanked, since a node that turns one down may
    quote it.
    """

    def refusal(reason: str) -> NodeRefusedError:
        for token in tokens:
            reason = reason.replace(token, "…")
        return NodeRefusedError(node, reason)

    # Causes from requests are not chained: they quote the whole address.
    try:
        yield
    except ContractLogicError as error:
        raise _revert(error.data) from error
    except Web3RPCError as error:
        details = (error.rpc_response or {}).get("error")
        reason = details["message"] if isinstance(details, dict) else str(error)
        if isinstance(details, dict) and "revert" in reason:
            raise _revert(details.get("data")) from error
        raise refusal(reason) from None
    except requests.Timeout:
        raise LedgerError(f"{node} gave no answer in {timeout_s:g} s. Try again.") from None
    except requests.HTTPError as error:
        response = error.response
        reason = "an HTTP error" if response is None else f"HTTP {response.status_code} {response.reason}"
        raise refusal(reason) from None
    except requests.RequestException:
        raise LedgerError(
            f"{node} is down or cannot be reached. Start it or check the address, then try again."
        ) from None
    except (BadResponseFormat, JSONDecodeError):
        raise LedgerError(f"{node} does not answer in Ethereum's JSON-RPC. Check the address.") from None


def _revert(data: object) -> RevertError:
    answer = to_bytes(hexstr=HexStr(data)) if isinstance(data, str) and is_hex(data) else b""
    return RevertError("The contract reverted without a known reason.", data=answer)

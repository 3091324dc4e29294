"""The ledger's expected failures."""

from isletguard.core.errors import InputError, IsletGuardError


class LedgerError(IsletGuardError):
    """A failure of the chain, a contract, a key or the content store."""


class LedgerInputError(InputError, LedgerError):
    """A key, amount or report that the user gave cannot be used."""


class RevertError(LedgerError):
    """A contract refused a call. `name` is its Solidity error, or empty if it gave none."""

    def __init__(self, message: str, name: str = "", data: bytes = b"") -> None:
        super().__init__(message)
        self.name = name
        self.data = data


class RefusedError(LedgerError):
    """A claim or report is not fit to send. The fault is not the node's."""


class NodeError(LedgerError):
    """The node failed to answer. That says nothing about the contracts, a claim or a run."""


class NodeRefusedError(NodeError):
    """The node answered a request with an error. `reason` holds its own words."""

    def __init__(self, node: str, method: str, reason: str) -> None:
        super().__init__(f"{node} refused {method}: {reason}")
        self.reason = reason


class NodeTimeoutError(NodeError):
    """The node took a request and gave no answer in time."""


class PendingError(LedgerError):
    """A transaction was sent and is not confirmed yet. Repeating the operation waits for the same one."""


class AddressError(LedgerError):
    """What was given as a node's address is not one."""

    exit_status = 2

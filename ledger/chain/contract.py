"""A deployed contract: calls, transactions and events, with its refusals explained."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import eth_abi
from eth_abi.exceptions import DecodingError, EncodingError

from isletguard.ledger.chain.artifact import Artifact
from isletguard.ledger.chain.connection import NOBODY, Chain, checksum
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.results import EventLog
from isletguard.ledger.chain.sender import Call, Sender
from isletguard.ledger.errors import LedgerError, RevertError

_READ_GAS = 6_000_000
_EXPLANATIONS = {
    "NotProvider": "only the account that deployed it may do this, and {0} did not",
    "AlreadyRecorded": "round {1} of this run and tier has a record already, and records cannot change",
    "CountersignatureNeeded": "this run is private, and its helper {0} must sign each record",
    "InvalidCountersignature": "the helper {0} did not sign this record for these contracts",
    "NotTheRunsHelper": "this run began with another helper than {0}, or with none, and that cannot change",
    "ProviderIsHelper": "the helper must have another key than the provider",
    "AlreadyFunded": "pool {0} of this run is funded already",
    "UnknownPoolOrRing": "the pool is not funded here, or has other keys",
    "NothingUnclaimed": "the pool holds nothing: it is unknown, fully claimed or refunded",
    "AlreadyClaimed": "this note is claimed already",
    "DeadlineNotReached": "the pool can be refunded from Unix time {0} on",
    "InvalidSignature": "the ring signature is not valid for this request and sender",
    "PaymentFailed": "{0} does not accept ether",
    "EncryptionKeyIsSet": "another encryption key is published already, and it cannot change",
    "BadMemberKey": "{0:#066x} is not the x of a secp256k1 point",
    "AlreadyAdded": "{0:#066x} is a member, or was excluded for good",
    "NotMember": "{0:#066x} is not a current member",
    "WrongEpoch": "the report is signed for epoch {0}, and it is now {1}; write it again",
    "AlreadyFiled": "this report is filed already",
    "AlreadyReportedInEpoch": "this member has filed a report today (UTC); the next can follow tomorrow",
}


@dataclass(frozen=True)
class Contract:
    """A contract at an address on a chain. A revert raises RevertError with a plain explanation."""

    chain: Chain
    artifact: Artifact
    address: str
    first_block: int = 0

    def read(
        self, function: str, *arguments: Any, sender: str = NOBODY, gas: int = _READ_GAS
    ) -> tuple[Any, ...]:
        """Call a function without a transaction, and return its outputs."""
        with self._explaining(function):
            data = self.artifact.members[function].encode(arguments)
            answer = self.chain.call(self.address, data, gas=gas, sender=sender)
        if not answer:
            self._require_code()
        return eth_abi.decode(self.artifact.members[function].outputs, answer)

    def send(
        self,
        sender: Sender,
        operation: str,
        function: str,
        arguments: Sequence[Any],
        *,
        gas: int,
        value_wei: int = 0,
        ring_size: int | None = None,
        intent: bytes | None = None,
    ) -> Receipt:
        """Call a function in a transaction, at most once, and wait for its receipt. See `Call`."""
        if not self.chain.code(self.address):
            # A reorganisation may have undone the deployment.
            sender.settle()
            self._require_code()
        with self._explaining(operation):
            data = self.artifact.members[function].encode(arguments)
            return sender.send(
                Call(operation, checksum(self.address), data, gas, value_wei, ring_size, intent)
            )

    def events(self, name: str, *indexed: bytes) -> list[tuple[EventLog, tuple[Any, ...]]]:
        """Return each event of this name with its unindexed values, oldest first."""
        event = self.artifact.members[name]
        topics = [event.digest, *(value.ljust(32, b"\0") for value in indexed)]
        logs = self.chain.logs(self.address, topics, self.first_block)
        if not logs:
            self._require_code()
        return [(log, eth_abi.decode(event.inputs, log.data)) for log in logs]

    def arguments_of(self, transaction: str, function: str) -> tuple[Any, ...] | None:
        """Return what a transaction passed to the function.

        None if it called something else, or used offsets that Solidity accepts and `eth_abi` does not.
        """
        member, sent = self.artifact.members[function], self.chain.mined_transaction(transaction)
        if sent.to != checksum(self.address) or sent.data[:4] != member.selector:
            return None
        try:
            return eth_abi.decode(member.inputs, sent.data[4:], strict=False)
        except (DecodingError, OverflowError):
            return None

    def _require_code(self) -> None:
        # An address without code accepts every call, answers nothing, and keeps the ether.
        if not self.chain.code(self.address):
            raise LedgerError(
                f"{self.chain.name} has no {self.artifact.name} at {self.address}: it is another chain, or "
                "was restarted without its data. Use the node that it was deployed to, or deploy again."
            )

    @contextmanager
    def _explaining(self, operation: str) -> Iterator[None]:
        try:
            yield
        except EncodingError as error:
            raise LedgerError(f"A value for {operation} is out of range: {error}") from error
        except RevertError as revert:
            known = (
                member for member in self.artifact.members.values() if member.selector == revert.data[:4]
            )
            if (member := next(known, None)) is None:
                raise
            values = eth_abi.decode(member.inputs, revert.data[4:])
            plain = f"{member.name}({', '.join(map(str, values))})"
            reason = _EXPLANATIONS[member.name].format(*values) if member.name in _EXPLANATIONS else plain
            message = f"{self.artifact.name} refused {operation}: {reason}."
            raise RevertError(message, member.name, revert.data) from revert

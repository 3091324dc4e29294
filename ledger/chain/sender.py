"""Signs transactions locally and sends each at most once, across retries and crashes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eth_account.signers.local import LocalAccount

from isletguard.core.locks import locked
from isletguard.ledger.chain.connection import Chain, TransactionResult, ether
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.journal import Attempt, Entry, Journal
from isletguard.ledger.errors import LedgerError, NodeRefusedError, RevertError

_TOP_UP_WEI = 10**18


@dataclass(frozen=True)
class Call:
    """A transaction to send, under the name of its operation. With no `to`, it deploys a contract."""

    operation: str
    to: str | None
    data: bytes
    gas: int
    """A fixed limit: estimating takes eth-tester longer than all else."""
    value_wei: int = 0
    ring_size: int | None = None
    intent: bytes | None = None
    """What makes two calls the same one, where a retry would draw new random data. By default, the data."""


class Sender:
    """Sends an account's transactions, and writes each to a journal folder first.

    Processes that share an account must name the same `lock` file, at which they take turns to send.

    On a development chain the account is topped up from the node's. Elsewhere `budget_wei` must be given:
    the most that all transactions in this journal may cost, ether sent included.
    """

    def __init__(
        self,
        chain: Chain,
        account: LocalAccount,
        journal: Path,
        budget_wei: int | None = None,
        lock: Path | None = None,
    ) -> None:
        if budget_wei is None and not chain.is_development:
            raise LedgerError(
                f"{chain.name} is not a development chain: ether is real there. Confirm a budget."
            )
        self.chain = chain
        self.address: str = account.address
        self._account = account
        self._journal = Journal(journal)
        self._lock = lock or journal.with_name(f".{journal.name}.lock")
        self._budget_wei = budget_wei
        # The most that each nonce can cost, or did cost once that is known.
        self._cost_wei: dict[int, int] = {}
        if budget_wei is not None:
            for entry in self._journal.entries():
                for attempt in entry.attempts:
                    self._reserve(attempt)
                self._success(entry)

    def forget_spending(self) -> None:
        """Count the budget from now on, and not from the journal's start."""
        self._cost_wei.clear()

    def send(self, call: Call) -> Receipt:
        """Do the call and wait until it is mined. If it was done before, return that receipt."""
        with locked(self._lock):
            return self._send(call)

    def _send(self, call: Call) -> Receipt:
        name = f"{self.chain.chain_id}/{self.address}/{call.to}/{call.operation}/".encode()
        name += call.data if call.intent is None else call.intent
        entry = self._journal.get(name) or Entry(
            operation=call.operation, ring_size=call.ring_size, attempts=()
        )
        # The nonce is read first, so that a transaction mined in between cannot be taken for a lost one.
        next_nonce = self.chain.nonce(self.address)
        if receipt := self._success(entry):
            return receipt

        last = entry.attempts[-1] if entry.attempts else None
        if last is None or last.nonce < next_nonce:
            attempt = self._sign(call, self.chain.nonce(self.address, pending=True))
        elif last.nonce > self.chain.nonce(self.address, pending=True):
            raise LedgerError(
                f"{self.chain.name} has lost transactions that {self.address} sent before: it was probably "
                "restarted without its data. Restore that data, or start a new run."
            )
        elif (
            not self.chain.transaction(last.hash) or self.chain.gas_price_wei() > last.gas_price_wei * 9 // 8
        ):
            # Lost, or underpriced. Under the same nonce, only one of the two can be mined.
            attempt = self._sign(call, last.nonce)
        else:
            attempt = last
        if attempt not in entry.attempts:
            entry = entry.model_copy(update={"attempts": (*entry.attempts, attempt)})
            self._journal.put(name, entry)
        self._reserve(attempt)
        return self._deliver(entry, attempt)

    def receipts(self) -> list[Receipt]:
        """Return the receipts of all calls in this journal that succeeded, in order."""
        return [receipt for entry in self._journal.entries() if (receipt := self._success(entry))]

    def _sign(self, call: Call, nonce: int) -> Attempt:
        price_wei = self.chain.gas_price_wei()
        self._afford(call.operation, nonce, call.gas * price_wei + call.value_wei)
        # A dry run: a refusal then costs no gas, and comes with its reason. The embedded chain sees to both.
        if not self.chain.is_embedded:
            self.chain.call(call.to, call.data, gas=call.gas, sender=self.address, value_wei=call.value_wei)
        fields: dict[str, Any] = {
            "chainId": self.chain.chain_id,
            "nonce": nonce,
            "gas": call.gas,
            "gasPrice": price_wei,
            "to": call.to or b"",
            "value": call.value_wei,
            "data": call.data,
        }
        raw = bytes(self._account.sign_transaction(fields).raw_transaction)
        return Attempt(
            raw=raw.hex(), nonce=nonce, gas=call.gas, gas_price_wei=price_wei, value_wei=call.value_wei
        )

    def _afford(self, operation: str, nonce: int, max_wei: int) -> None:
        if self._budget_wei is not None:
            spent_wei = sum(self._cost_wei.values()) - self._cost_wei.get(nonce, 0)
            if spent_wei + max_wei > self._budget_wei:
                raise LedgerError(
                    f"{operation} may cost {ether(max_wei)}, and {ether(spent_wei)} of the budget of "
                    f"{ether(self._budget_wei)} is spent. Confirm a larger budget."
                )
        missing_wei = max_wei - self.chain.balance_wei(self.address)
        if missing_wei > 0 and self.chain.is_development:
            self.chain.give(self.address, missing_wei + _TOP_UP_WEI)
        elif missing_wei > 0:
            raise LedgerError(
                f"{self.address} lacks {ether(missing_wei)} for {operation}. Send it that much."
            )

    def _deliver(self, entry: Entry, attempt: Attempt) -> Receipt:
        same_nonce = {other.hash: other for other in entry.attempts if other.nonce == attempt.nonce}
        if self.chain.transaction(attempt.hash) is None:
            try:
                self.chain.broadcast(bytes.fromhex(attempt.raw))
            except (NodeRefusedError, RevertError):
                # Nodes also answer with an error when they have the transaction already, or mined its revert.
                if not any(map(self.chain.transaction, same_nonce)):
                    raise
        mined, outcome = self.chain.await_outcome(list(same_nonce))
        if receipt := self._settle(entry, same_nonce[mined], outcome):
            return receipt
        raise RevertError(
            f"{entry.operation} was mined as {mined} but reverted: the contract's state changed after the "
            "dry run, or gas ran out. It had no effect. Try again to see the reason."
        )

    def _success(self, entry: Entry) -> Receipt | None:
        for attempt in entry.attempts:
            outcome = self.chain.outcome(attempt.hash)
            if outcome and (receipt := self._settle(entry, attempt, outcome)):
                return receipt
        return None

    def _reserve(self, attempt: Attempt) -> None:
        self._cost_wei[attempt.nonce] = max(attempt.max_wei, self._cost_wei.get(attempt.nonce, 0))

    def _settle(self, entry: Entry, attempt: Attempt, outcome: TransactionResult) -> Receipt | None:
        # Looking up an old receipt must not bring back spending that was forgotten.
        if attempt.nonce in self._cost_wei:
            sent_wei = attempt.value_wei if outcome.succeeded else 0
            self._cost_wei[attempt.nonce] = outcome.gas_used * outcome.gas_price_wei + sent_wei
        return outcome.receipt(entry.operation, attempt.hash, entry.ring_size) if outcome.succeeded else None

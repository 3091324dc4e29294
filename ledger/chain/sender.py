"""Signs transactions locally and sends each at most once, across retries, crashes and reorganisations."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eth_account.signers.local import LocalAccount

from isletguard.core.locks import locked
from isletguard.ledger.chain.confirmations import Confirmations
from isletguard.ledger.chain.connection import Chain, ether, polling
from isletguard.ledger.chain.fees import Fees
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.chain.journal import Attempt, Entry, Journal
from isletguard.ledger.chain.results import TransactionResult
from isletguard.ledger.errors import LedgerError, NodeRefusedError, PendingError, RevertError

_TOP_UP_WEI = 10**18
_UNDONE = "A reorganisation undid {}, which is being sent again."
_MAX_GAS_FACTOR = 8
"""How far an estimate may exceed a call's own limit. Under EIP-8037 a deployment needs 6.3 times as much."""


@dataclass(frozen=True)
class Call:
    """A transaction to send, under the name of its operation. With no `to`, it deploys a contract."""

    operation: str
    to: str | None
    data: bytes
    gas: int
    """Enough under Ethereum's rules from Berlin to Osaka. A node's estimate can raise it."""
    value_wei: int = 0
    ring_size: int | None = None
    intent: bytes | None = None
    """What makes two calls the same one, where a retry would draw new random data. By default, the data."""


@dataclass(frozen=True)
class _Journaled:
    """An attempt, with the entry that holds it."""

    key: str
    entry: Entry
    attempt: Attempt

    @property
    def was_confirmed(self) -> bool:
        return self.entry.confirmed is not None and self.entry.confirmed[0] == self.attempt.hash

    @property
    def rivals(self) -> list[Attempt]:
        """The call's attempts with this nonce, of which only one can be mined."""
        return [each for each in self.entry.attempts if each.nonce == self.attempt.nonce]


class Sender:
    """Sends an account's transactions, and writes each to a journal folder first.

    Processes that share an account must name the same `lock` file, at which they take turns to send.

    On a development chain the account is topped up from the node's. Elsewhere `budget_wei` must be given:
    the most that all transactions in this journal may cost, ether sent included. `remark` is told of each
    transaction that is replaced, or sent again after a reorganisation.
    """

    def __init__(
        self,
        chain: Chain,
        account: LocalAccount,
        journal: Path,
        budget_wei: int | None = None,
        lock: Path | None = None,
        remark: Callable[[str], None] = lambda _: None,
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
        self._remark = remark
        self._confirmations = Confirmations(chain)
        # The account's nonce when the journal was last known to hold nothing unconfirmed.
        self._settled_nonce: int | None = None
        # The most that each nonce can cost, or did cost once that is known.
        self._cost_wei: dict[int, int] = {}
        if budget_wei is not None:
            for entry in self._journal.entries().values():
                for attempt in entry.attempts:
                    self._reserve(attempt)
                self._success(entry)

    def forget_spending(self) -> None:
        """Count the budget from now on, and not from the journal's start."""
        self._cost_wei.clear()

    def send(self, call: Call) -> Receipt:
        """Do the call and wait until it is confirmed. If it was done before, return that receipt."""
        with locked(self._lock):
            return self._send(call)

    def settle(self, max_price_wei: int | None = None) -> None:
        """Wait until the journal's earlier transactions are confirmed, lowest nonce first.

        One that is stuck is replaced, unless gas costs over `max_price_wei`, and one that a reorganisation
        undid is sent again. `send` does this too; call it before reading what is left to send.
        """
        with locked(self._lock):
            self._settle(max_price_wei=max_price_wei)

    def receipts(self) -> list[Receipt]:
        """Return the receipts of all calls in this journal that succeeded, in order."""
        return [receipt for entry in self._journal.entries().values() if (receipt := self._success(entry))]

    def _send(self, call: Call) -> Receipt:
        name = f"{self.chain.chain_id}/{self.address}/{call.to}/{call.operation}/".encode()
        key = Journal.key(name + (call.data if call.intent is None else call.intent))
        earlier = self._journal.get(key)
        self._settle(needed_nonce=earlier.attempts[-1].nonce if earlier else 0)
        entry = self._journal.get(key) or Entry(
            operation=call.operation, ring_size=call.ring_size, attempts=()
        )
        # The nonce is read first, so that a transaction mined in between cannot be taken for a lost one.
        next_nonce = self.chain.nonce(self.address)
        if receipt := self._success(entry):
            return receipt

        last = entry.attempts[-1] if entry.attempts else None
        # A node behind a load balancer may not have seen the block that another of them confirmed.
        nonce = max(self.chain.nonce(self.address, pending=True), self._settled_nonce or 0)
        fees = self.chain.fees()
        if last and last.nonce > nonce:
            raise self._loss()
        if last and last.nonce >= next_nonce:
            # The node has lost it, but another may not have. Under one nonce, only one can be mined.
            nonce, offered = last.nonce, last.transaction.fees
            fees = fees.outbidding(offered) if fees.max_wei > offered.max_wei else offered
        sent = self._journaled(key, entry, self._sign(call, nonce, self._gas_limit(call, nonce, fees), fees))
        self._settled_nonce = None
        self._broadcast(sent)
        mined, outcome = self._confirm(sent)
        self._settled_nonce = nonce + 1
        if outcome.succeeded:
            return outcome.receipt(entry.operation, mined, entry.ring_size)
        raise RevertError(
            f"{entry.operation} was mined as {mined} but reverted: the contract's state changed after the "
            "dry run, or gas ran out. It had no effect. Try again to see the reason."
        )

    def _settle(self, needed_nonce: int = 0, max_price_wei: int | None = None) -> None:
        """Settle the journal. What the node has lost is given up, unless a later nonce depends on it."""
        if self.chain.is_embedded:
            return
        next_nonce = self.chain.nonce(self.address)
        if self._settled_nonce == next_nonce == self.chain.nonce(self.address, pending=True):
            return
        self._settled_nonce = None
        by_nonce = self._attempts_from(next_nonce - 1)
        for each in by_nonce.pop(next_nonce - 1, ()):
            if not each.was_confirmed and self._result(each.entry, each.attempt):
                self._confirm(each)
        # A development chain that lacks what it had confirmed was restarted, and is not to be filled again.
        restores = not self.chain.is_development
        undone = [nonce for nonce, attempts in by_nonce.items() if any(a.was_confirmed for a in attempts)]
        needed_nonce = max([needed_nonce, *(nonce + 1 for nonce in undone)]) if restores else 0
        for nonce, attempts in sorted(by_nonce.items()):
            pooled = [each for each in attempts if self.chain.transaction(each.attempt.hash)]
            if not pooled and nonce >= needed_nonce:
                break
            if nonce > max(next_nonce, self.chain.nonce(self.address, pending=True)):
                if nonce < needed_nonce:
                    raise self._loss()
                break
            sent = pooled[-1] if pooled else _likeliest(attempts)
            if sent.was_confirmed:
                self._remark(_UNDONE.format(sent.entry.operation))
            sent = self._repriced(sent, max_price_wei)
            self._broadcast(sent)
            self._confirm(sent)
            next_nonce = nonce + 1
        self._settled_nonce = next_nonce

    def _attempts_from(self, first_nonce: int) -> dict[int, list[_Journaled]]:
        """Return this account's attempts on this chain by nonce. A folder may have served others too."""
        by_nonce = defaultdict(list)
        for key, entry in self._journal.entries().items():
            for attempt in entry.attempts:
                if attempt.nonce >= first_nonce:
                    signed = attempt.transaction
                    if (signed.sender, signed.chain_id) == (self.address, self.chain.chain_id):
                        by_nonce[attempt.nonce].append(_Journaled(key, entry, attempt))
        return by_nonce

    def _repriced(self, sent: _Journaled, max_price_wei: int | None) -> _Journaled:
        """Return a replacement for a transaction that is not mined, or itself if a higher fee cannot help."""
        old, market = sent.attempt.transaction, self.chain.fees()
        if sent.was_confirmed:
            # Its hash may be on record, so it is kept unless the margin in its fee is used up.
            is_low = old.fees.max_wei * 3 // 2 < market.max_wei
        else:
            # The bound stops the fee from growing without end on a chain that has halted.
            is_low = old.fees.max_wei < market.max_wei * 5 // 4 or (
                old.fees.tip_wei is not None and old.fees.tip_wei < (market.tip_wei or 0)
            )
        if not is_low or (max_price_wei is not None and market.max_wei > max_price_wei):
            self._afford(sent.entry.operation, old.nonce, sent.attempt.max_wei)
            return sent
        call = Call(sent.entry.operation, old.to, old.data, old.gas, old.value_wei)
        attempt = self._sign(call, old.nonce, old.gas, market.outbidding(old.fees))
        self._remark(f"Replacing the pending {call.operation} {sent.attempt.hash} at a higher fee.")
        return self._journaled(sent.key, sent.entry, attempt)

    def _gas_limit(self, call: Call, nonce: int, fees: Fees) -> int:
        """Try the call and return its gas limit. A refusal then costs no gas, and comes with its reason.

        The embedded chain refuses what would revert, and estimating takes it longer than all else.
        """
        if self.chain.is_embedded:
            return call.gas
        # An estimate shows the call to the node, so none is asked for one that cannot be sent at once.
        block_gas = self.chain.block_gas_limit()
        least, most = min(call.gas, block_gas), min(_MAX_GAS_FACTOR * call.gas, block_gas)
        self._afford(call.operation, nonce, least * fees.max_wei + call.value_wei)
        trial: dict[str, Any] = {"sender": self.address, "value_wei": call.value_wei}
        try:
            estimate = self.chain.estimate_gas(call.to, call.data, gas=most, **trial)
        except (NodeRefusedError, RevertError):
            # Some nodes give no estimates, or no reason with one that fails.
            self.chain.call(call.to, call.data, gas=least, **trial)
            return least
        if estimate > most:
            raise LedgerError(
                f"{self.chain.name} estimates {estimate:,} gas for {call.operation}, which may have {most:,}."
            )
        # The estimate is of the state now. The call's own limit also allows for that when it is mined.
        return min(max(least, estimate * 9 // 8 if call.data else estimate), most)

    def _sign(self, call: Call, nonce: int, gas: int, fees: Fees) -> Attempt:
        self._afford(call.operation, nonce, gas * fees.max_wei + call.value_wei)
        fields: dict[str, Any] = {
            "chainId": self.chain.chain_id,
            "nonce": nonce,
            "gas": gas,
            "to": call.to or b"",
            "value": call.value_wei,
            "data": call.data,
        }
        return Attempt.of(bytes(self._account.sign_transaction(fields | fees.fields).raw_transaction))

    def _journaled(self, key: str, entry: Entry, attempt: Attempt) -> _Journaled:
        if attempt not in entry.attempts:
            entry = entry.model_copy(update={"attempts": (*entry.attempts, attempt)})
            self._journal.put(key, entry)
        return _Journaled(key, entry, attempt)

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

    def _broadcast(self, sent: _Journaled) -> None:
        self._reserve(sent.attempt)
        if self.chain.transaction(sent.attempt.hash) is None:
            try:
                self.chain.broadcast(bytes.fromhex(sent.attempt.raw))
            except (NodeRefusedError, RevertError):
                # Nodes also answer with an error when they have the transaction already, or mined its revert.
                if not self._is_known(sent.rivals):
                    raise

    def _confirm(self, sent: _Journaled) -> tuple[str, TransactionResult]:
        """Wait until the transaction or a rival is confirmed, and return that one's hash and result."""
        seen, deadline = None, time.monotonic() + self.chain.timeout_s
        for _ in polling():
            results = ((each, self._result(sent.entry, each)) for each in sent.rivals)
            mined = next(((each, result) for each, result in results if result), None)
            if mined and self._confirmations.are_enough(mined[1].block) and self._is_canonical(mined[1]):
                break
            if seen is not None and not mined:
                self._remark(_UNDONE.format(sent.entry.operation))
            # Each new block on top of the transaction's is progress.
            head = self.chain.block_number() if mined else None
            if head != seen:
                seen, deadline = head, time.monotonic() + self.chain.timeout_s
            if time.monotonic() > deadline:
                raise self._delay(sent.attempt, is_mined=mined is not None)
            if not mined and not self.chain.is_development:
                self._restore(sent)
        assert mined
        attempt, outcome = mined
        self._account_for(attempt, outcome)
        self._journal.put(sent.key, sent.entry.model_copy(update={"confirmed": (attempt.hash, outcome)}))
        return attempt.hash, outcome

    def _restore(self, sent: _Journaled) -> None:
        """Hand the node again what it has dropped of this transaction and of those that it follows."""
        next_nonce, nonce = self.chain.nonce(self.address), sent.attempt.nonce
        by_nonce = self._attempts_from(next_nonce) if next_nonce < nonce else {}
        earlier = [_likeliest(attempts) for number, attempts in sorted(by_nonce.items()) if number < nonce]
        for each in (*earlier, sent) if next_nonce <= nonce else ():
            if not self._is_known(each.rivals):
                with suppress(NodeRefusedError):
                    self.chain.broadcast(bytes.fromhex(each.attempt.raw))
                    if each.was_confirmed and each is not sent:
                        self._remark(_UNDONE.format(each.entry.operation))

    def _is_known(self, attempts: Sequence[Attempt]) -> bool:
        return any(self.chain.transaction(each.hash) for each in attempts)

    def _is_canonical(self, outcome: TransactionResult) -> bool:
        return self.chain.is_development or self.chain.block_hash(outcome.block) == outcome.block_hash

    def _result(self, entry: Entry, attempt: Attempt) -> TransactionResult | None:
        """Return an attempt's result, or None unless it is in the chain as that is now."""
        if outcome := self.chain.outcome(attempt.hash):
            # Some nodes keep the receipts of blocks that a reorganisation replaced.
            return outcome if self._is_canonical(outcome) else None
        if entry.confirmed and entry.confirmed[0] == attempt.hash:
            # Nodes drop old transactions from their index, but keep the blocks.
            kept = entry.confirmed[1]
            return kept if self.chain.block_hash(kept.block) == kept.block_hash else None
        return None

    def _success(self, entry: Entry) -> Receipt | None:
        for attempt in entry.attempts:
            if outcome := self._result(entry, attempt):
                self._account_for(attempt, outcome)
                if outcome.succeeded:
                    return outcome.receipt(entry.operation, attempt.hash, entry.ring_size)
        return None

    def _reserve(self, attempt: Attempt) -> None:
        self._cost_wei[attempt.nonce] = max(attempt.max_wei, self._cost_wei.get(attempt.nonce, 0))

    def _account_for(self, attempt: Attempt, outcome: TransactionResult) -> None:
        # Looking up an old receipt must not bring back spending that was forgotten.
        if attempt.nonce in self._cost_wei:
            fee_wei = outcome.gas_used * outcome.gas_price_wei + outcome.l1_fee_wei
            self._cost_wei[attempt.nonce] = fee_wei + (attempt.value_wei if outcome.succeeded else 0)

    def _loss(self) -> LedgerError:
        if self.chain.is_development:
            cause = "it was probably restarted without its data. Restore that data, or start a new run."
        else:
            cause = "it is behind, or was reorganised. Try again, or repeat the command that sent them."
        return LedgerError(
            f"{self.chain.name} has lost transactions that {self.address} sent before: {cause}"
        )

    def _delay(self, attempt: Attempt, *, is_mined: bool) -> PendingError:
        left = f"{self.chain.name} has left transaction {attempt.hash}"
        if is_mined:
            return PendingError(
                f"{left} unconfirmed: it is mined, but no block has followed in {self.chain.timeout_s:g} s. "
                "Try again, with `confirmations=1` if the chain mines only on demand."
            )
        if (next_nonce := self.chain.nonce(self.address)) < attempt.nonce:
            cause = f"It waits behind nonce {next_nonce} of {self.address}; repeat the command that sent that"
        else:
            cause = "Its fee is too low by now, or no blocks are made. Try again, which raises a low fee"
        return PendingError(
            f"{left} pending for {self.chain.timeout_s:g} s. {cause}: nothing will be sent twice."
        )


def _likeliest(attempts: Sequence[_Journaled]) -> _Journaled:
    """Choose among one nonce's attempts the one that was confirmed, or else the best paid."""
    return max(attempts, key=lambda each: (each.was_confirmed, each.attempt.gas_price_wei))

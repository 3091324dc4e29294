"""A relayer that wallets reach by HTTP: it holds their claims, and sends each pool's in one window."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime

from isletguard.core.errors import InputError, StorageError
from isletguard.ledger.chain.connection import ether
from isletguard.ledger.errors import LedgerError, PendingError, RevertError
from isletguard.ledger.relay.http_server import ListenAddress, listening, service
from isletguard.ledger.relay.messages import RelayInfo
from isletguard.ledger.relay.queue import ClaimQueue
from isletguard.ledger.relay.relayer import ClaimBatch, Relayer
from isletguard.ledger.relay.window import in_window

_POLL_S, _RETRY_S = 0.25, 10


@dataclass
class RelayCounts:
    """How many claims a service sent and how many failed on the chain, with its transactions' hashes."""

    sent: int = 0
    failed: int = 0
    transactions: list[str] = field(default_factory=list)


@dataclass
class RelayService:
    """Takes claims over HTTP into `queue`, and sends those of a pool in one window once all are in."""

    relayer: Relayer
    queue: ClaimQueue
    window_s: float
    say: Callable[[str], None]
    """Receives remarks for the operator."""
    after_window: Callable[[Collection[bytes]], None]
    """Called after each window, with the ids of the pools that it claimed whole."""
    is_finished: Callable[[], bool]
    """Asked after each window, to end the service before its closing time."""
    counts: RelayCounts = field(default_factory=RelayCounts, init=False)

    def serve(self, listen_address: ListenAddress, closing: datetime) -> RelayCounts:
        """Run until `closing`, when all held claims are sent, or until the service is finished.

        If `closing` has passed, nothing listens, and the claims that an earlier service held are sent.
        """
        when = closing.isoformat(timespec="seconds")
        if closing.timestamp() <= time.time():
            if not self.queue:
                raise InputError(f"`closing=` is {when}, which has passed")
            return self._send_until(closing)
        pools = self.relayer.pools
        info = RelayInfo(
            chain_id=pools.chain.chain_id,
            contract=pools.contract.address,
            relayer=self.relayer.address,
            closing=closing,
        )
        with listening(listen_address, service(info, self.queue.take, self.say)) as url:
            self.say(f"Taking claims for {self.relayer.address} until {when} at {url}")
            return self._send_until(closing)

    def _send_until(self, closing: datetime) -> RelayCounts:
        last_held, retry_at = 0, float("inf")
        while time.time() < closing.timestamp():
            if (held := len(self.queue)) != last_held or time.monotonic() > retry_at:
                last_held, retry_at = held, float("inf")
                try:
                    if self._send_due():
                        last_held = 0
                        if self.is_finished():
                            return self.counts
                except (LedgerError, StorageError) as error:
                    self.say(str(error))
                    retry_at = time.monotonic() + _RETRY_S
            time.sleep(_POLL_S)
        self.queue.close()
        self._send_due()
        return self.counts

    def _send_due(self) -> bool:
        """Send the claims that are due, and return whether there were any.

        They stay on the disk until the last is sent and `after_window` has returned.
        """
        # A claim that is mined but not confirmed must not be taken for paid, and released.
        self.relayer.settle()
        history = self.relayer.pools.history()
        due = self.queue.due(history)
        if not due.claims:
            return False
        unsent = [claim for claim in due.claims if claim.signature.image_x not in history.payout_by_image]
        self.say(f"Sending {len(unsent)} claims.")
        for pool_id in {claim.pool_id for claim in due.claims}.difference(due.whole_pools):
            self.say(f"Pool {history.pool_by_id[pool_id].name.label} is not whole, which gives less cover.")
        batches, errors, kept = self.relayer.split(unsent, due.claims), [], 0
        if shortfall_wei := self.relayer.shortfall_wei(batches):
            self.say(f"Their gas may cost up to {ether(shortfall_wei)} more than their fees.")
        for batch in in_window(self.relayer.pools.chain, batches, self.window_s):
            try:
                self._send(batch)
            except PendingError:
                raise
            except (LedgerError, StorageError) as error:
                # Stopping here would take the anonymity from those already sent.
                errors.append(error)
                kept += len(batch.claims)
        self.after_window(due.whole_pools)
        if errors:
            raise LedgerError(f"{errors[0]} {kept} claims are not sent yet, and are kept.")
        self.queue.release(due.claims)
        return True

    def _send(self, batch: ClaimBatch) -> None:
        """Send a batch, or drop its claims if the contract will never pay them."""
        try:
            self.counts.transactions.append(self.relayer.send(batch).hash)
            self.counts.sent += len(batch.claims)
        except RevertError as error:
            # Only in version 1 can a claim's recipient make it revert with no reason given.
            if not error.name and batch.pool.name.version > 1:
                raise
            # A node that is behind, or a reorganisation, can hide a pool that is still open.
            pool_id, refunded = batch.pool.name.id, self.relayer.pools.history().refunded_wei
            if error.name in ("UnknownPoolOrRing", "NothingUnclaimed") and pool_id not in refunded:
                raise
            self.say(str(error))
            for claim in batch.claims:
                self.queue.bar(claim)
            self.counts.failed += len(batch.claims)

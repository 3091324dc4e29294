"""A relayer that wallets reach by HTTP: it holds their claims, and sends each pool's in one window."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from isletguard.core.errors import InputError, StorageError
from isletguard.core.locks import locked
from isletguard.display.terminal import say
from isletguard.ledger.errors import LedgerError, PendingError, RevertError
from isletguard.ledger.relay.http_server import ListenAddress, listening, service
from isletguard.ledger.relay.messages import RelayInfo
from isletguard.ledger.relay.queue import ClaimQueue
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.relay.window import in_window
from isletguard.onchain.access import ChainAccess, as_input
from isletguard.onchain.session import Session, lock_folder, read_session
from isletguard.report.refresh import refresh
from isletguard.run.folder import LedgerFolder
from isletguard.run.summary import Summary

_POLL_S, _RETRY_S = 0.25, 10


@dataclass
class RelayCounts:
    sent: list[str] = field(default_factory=list)
    failed: int = 0


def held_in(folder: LedgerFolder) -> Path:
    return folder.relayer / "held"


def unclaimed_wei(session: Session) -> int:
    """Of the site's run, or else of its whole deployment."""
    run_id = bytes.fromhex(Summary.load(session.run).run_id) if session.run else None
    return session.pools.totals(run_id).unclaimed_wei


def serve(
    root: Path | None,
    access: ChainAccess,
    listen_address: ListenAddress,
    closing: datetime,
    window_s: float,
    *,
    at_a_loss: bool,
) -> RelayCounts:
    """Until the closing time, or until a window leaves nothing to claim."""
    if access.rpc is None:
        raise InputError("--listen needs the node that the wallets use too; name it with --rpc")
    session = read_session(root, access)
    session = replace(session, payer=access.payer(session.chain))
    with ExitStack() as running:
        with as_input():
            session.folder.make_private(session.folder.relayer)
            running.enter_context(locked(session.folder.relayer / ".service.lock", timeout_s=0))
            relayer = Relayer(session.pools, session.relayer(), at_a_loss=at_a_loss)
            queue = ClaimQueue(held_in(session.folder), relayer)
        when = closing.isoformat(timespec="seconds")
        if closing.timestamp() > time.time():
            info = RelayInfo(
                chain_id=session.chain.chain_id,
                contract=session.pools.contract.address,
                relayer=relayer.address,
                closing=closing,
            )
            url = running.enter_context(listening(listen_address, service(info, queue.take)))
            say(f"Taking claims for {relayer.address} until {when} at {url}")
        elif not queue:
            raise InputError(f"--closing is {when}, which has passed")
        return _Windows(session, relayer, queue, window_s).until(closing)


@dataclass
class _Windows:
    session: Session
    relayer: Relayer
    queue: ClaimQueue
    window_s: float
    tally: RelayCounts = field(default_factory=RelayCounts)

    def until(self, closing: datetime) -> RelayCounts:
        looked_at, retry_at = 0, float("inf")
        while time.time() < closing.timestamp():
            if (held := len(self.queue)) != looked_at or time.monotonic() > retry_at:
                looked_at, retry_at = held, float("inf")
                try:
                    if self._send_due():
                        looked_at = 0
                        if not unclaimed_wei(self.session):
                            return self.tally
                except (LedgerError, StorageError) as error:
                    say(str(error))
                    retry_at = time.monotonic() + _RETRY_S
            time.sleep(_POLL_S)
        self.queue.close()
        self._send_due()
        return self.tally

    def _send_due(self) -> bool:
        """Whether a window opened. Its claims stay on the disk until the last is sent and in the summary."""
        history = self.session.pools.history()
        due = self.queue.due(history)
        if not due.claims:
            return False
        unsent = [claim for claim in due.claims if claim.signature.image_x not in history.payout_by_image]
        say(f"Sending {len(unsent)} claims.")
        for pool_id in {claim.pool_id for claim in due.claims}.difference(due.whole_pools):
            say(f"Pool {history.pool_by_id[pool_id].name.label} is not whole, which gives less cover.")
        troubles = []
        for claim in in_window(self.session.chain, unsent, self.window_s):
            try:
                self.tally.sent.append(self.relayer.relay(claim).hash)
            except PendingError:
                raise
            except RevertError as error:
                say(str(error))
                self.queue.bar(claim)
                self.tally.failed += 1
            except (LedgerError, StorageError) as error:
                # Stopping here would take the cover from those already sent.
                troubles.append(error)
        with lock_folder(self.session.folder):
            refresh(self.session, due.whole_pools)
        if troubles:
            raise LedgerError(f"{troubles[0]} {len(troubles)} claims are not sent yet, and are kept.")
        self.queue.release(due.claims)
        return True

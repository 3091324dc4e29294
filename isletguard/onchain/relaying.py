"""Sets a relayer up on a run's or a deployment's folder. The relayer itself is `ledger.relay`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from isletguard.core.errors import InputError, StorageError
from isletguard.core.locks import locked
from isletguard.display.terminal import say
from isletguard.ledger.relay.files import RelayPlan, plan_relay
from isletguard.ledger.relay.messages import RelayRequest
from isletguard.ledger.relay.queue import ClaimQueue
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.relay.service import RelayService
from isletguard.onchain.access import ChainAccess
from isletguard.onchain.connection import check_funds_suffice
from isletguard.onchain.session import Session, lock_folder, read_session
from isletguard.run.folder import LedgerFolder


def queue_folder(folder: LedgerFolder) -> Path:
    """Return where a relay service keeps the claims that it has acknowledged and not yet sent."""
    return folder.relayer / "held"


def plan_affordable_relay(
    session: Session, relayer: Relayer, files: Sequence[tuple[Path, RelayRequest]], *, incomplete: bool
) -> RelayPlan:
    """Plan a window as `plan_relay` does, and refuse one that the user's budget or balance may not cover."""
    plan = plan_relay(files, relayer, session.incidents, incomplete=incomplete)
    if session.payer:
        check_funds_suffice(session.chain, session.payer, plan.gas)
    return plan


@contextmanager
def open_service(
    root: Path | None,
    access: ChainAccess,
    window_s: float,
    refresh: Callable[[Session, Collection[bytes]], None],
    *,
    at_a_loss: bool = False,
) -> Iterator[RelayService]:
    """Yield the folder's relay service, of which only one can be open. It ends once nothing is unclaimed.

    After each window, `refresh` (such as `report.refresh.refresh`) is called under the folder's lock, with
    the ids of the pools that were claimed whole.
    """
    if access.rpc is None:
        raise InputError("`listen=` needs the node that the wallets use too; name it with `rpc=`")
    session = read_session(root, access)
    session = replace(session, payer=access.payer(session.chain))
    folder = session.folder

    def after_window(whole_pools: Collection[bytes]) -> None:
        with lock_folder(folder):
            refresh(session, whole_pools)

    with ExitStack() as stack:
        try:
            folder.make_private(folder.relayer)
            stack.enter_context(locked(folder.relayer / ".service.lock", timeout_s=0))
            relayer = Relayer(session.pools, session.relayer(), at_a_loss=at_a_loss)
        except StorageError as error:  # The folder that the user named is in use, or cannot be used.
            raise InputError(str(error)) from error
        queue = ClaimQueue(queue_folder(folder), relayer)
        yield RelayService(relayer, queue, window_s, say, after_window, lambda: not session.unclaimed_wei())

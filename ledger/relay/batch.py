"""Checks the files handed to a relayer, all before any gas is spent, and sends them in one window."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from isletguard.core.errors import InputError, StorageError
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.errors import LedgerError, PendingError, RefusedError, RevertError
from isletguard.ledger.incidents.reports import Incidents, SignedReport
from isletguard.ledger.relay.messages import AddressedClaim, RelayRequest, read_request
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.relay.window import in_window
from isletguard.ledger.rewards.notes import Claim, claim_gas_limit
from isletguard.ledger.rewards.pools import PoolHistory

MAX_FILES = 10_000


@dataclass(frozen=True)
class Batch:
    """The checked claims and reports to send in one window, each with its file, and what was left out."""

    requests: tuple[tuple[Path, Claim | SignedReport], ...]
    gas: int
    """The sum of the requests' gas limits."""
    repeated: int
    """How many files hold a claim or report that is on the chain already, or in another file."""
    held_back: int
    """How many claims are left out because their pool is not whole."""
    remarks: tuple[str, ...]
    whole_pools: tuple[bytes, ...]


def read_requests(paths: Sequence[Path]) -> list[tuple[Path, RelayRequest]]:
    """Read the request files for one window, or raise InputError."""
    if len(paths) > MAX_FILES:
        raise InputError(f"a window takes at most {MAX_FILES:,} files, not {len(paths):,}; relay by pool")
    return [(path, read_request(path)) for path in paths]


def plan_batch(
    files: Sequence[tuple[Path, RelayRequest]],
    relayer: Relayer,
    incidents: Incidents,
    *,
    incomplete: bool,
) -> Batch:
    """Check each request, and choose those to send: reports, and the claims of whole pools.

    A relayer cannot tell whose a claim is, so only a whole pool is sure to give all the anonymity that there
    is. With `incomplete`, the other claims are sent too.
    """
    history = relayer.pools.history()
    by_image: dict[int, tuple[Path, Claim | SignedReport]] = {}
    for path, received in files:
        request = received.claim if isinstance(received, AddressedClaim) else received
        if not _is_done(request, history):
            _check(path, received, relayer, incidents)
            by_image.setdefault(request.signature.image_x, (path, request))

    counts = Counter(each.pool_id for _, each in by_image.values() if isinstance(each, Claim))
    pools = {pool_id: history.pool_by_id[pool_id] for pool_id in counts}
    whole = tuple(pool_id for pool_id, count in counts.items() if count == len(pools[pool_id].notes))
    requests = tuple(
        (path, each)
        for path, each in by_image.values()
        if incomplete or isinstance(each, SignedReport) or each.pool_id in whole
    )
    if by_image and not requests:
        raise InputError(
            "no pool has a claim here for each of its notes, and these may all be one wallet's; "
            "wait for the rest, or pass `incomplete=True`"
        )
    consequence = "they hide only among each other" if incomplete else "held back, without `incomplete=True`"
    return Batch(
        requests=requests,
        gas=sum(
            claim_gas_limit(len(each.signature.steps))
            if isinstance(each, Claim)
            else incidents.gas_limit(each)
            for _, each in requests
        ),
        repeated=len(files) - len(by_image),
        held_back=len(by_image) - len(requests),
        remarks=tuple(
            f"Pool {pool.name.label}: claims for {counts[pool_id]} of {len(pool.notes)} notes; {consequence}."
            for pool_id, pool in pools.items()
            if pool_id not in whole
        ),
        whole_pools=whole,
    )


def send_batch(
    batch: Batch, relayer: Relayer, file_report: Callable[[SignedReport], Receipt], window_s: float
) -> Iterator[tuple[Path, Receipt | LedgerError | StorageError]]:
    """Send a batch in one window, yielding each file with its receipt or with why it failed.

    A failure stops no other request, or one sender could take the anonymity from those already sent. Only
    a transaction that stays pending ends the window.
    """
    for path, request in in_window(relayer.pools.chain, batch.requests, window_s):
        try:
            receipt = relayer.relay(request) if isinstance(request, Claim) else file_report(request)
        except PendingError:
            raise
        except (LedgerError, StorageError) as error:
            yield path, error
        else:
            yield path, receipt


def _is_done(request: Claim | SignedReport, history: PoolHistory) -> bool:
    if isinstance(request, Claim):
        return request.signature.image_x in history.payout_by_image
    sha256 = hashlib.sha256(request.sealed).digest()
    return any(filed.content_sha256 == sha256 for filed in history.reports)


def _check(path: Path, received: RelayRequest, relayer: Relayer, incidents: Incidents) -> None:
    try:
        if isinstance(received, SignedReport):
            incidents.check(received)
        elif received.relayer != relayer.address:
            raise RefusedError(f"The claim is for the relayer {received.relayer}, not {relayer.address}.")
        else:
            relayer.dry_run(received.claim)
    except (RefusedError, RevertError) as error:
        raise InputError(f"{path}: {error} Nothing was sent.") from error

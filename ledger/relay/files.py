"""Checks the files handed to a relayer, all before any gas is spent, and sends them in one window."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from isletguard.core.errors import InputError, StorageError
from isletguard.ledger.chain.connection import ether
from isletguard.ledger.chain.gas import Receipt
from isletguard.ledger.errors import LedgerError, PendingError, RefusedError, RevertError
from isletguard.ledger.incidents.reports import Incidents, SignedReport
from isletguard.ledger.relay.messages import AddressedClaim, RelayRequest, read_request
from isletguard.ledger.relay.relayer import ClaimBatch, Relayer
from isletguard.ledger.relay.window import in_window
from isletguard.ledger.rewards.notes import Claim
from isletguard.ledger.rewards.pools import PoolHistory

MAX_FILES = 10_000


@dataclass(frozen=True)
class RelayPlan:
    """The checked batches and reports to send in one window, each with its files, and what was left out."""

    requests: tuple[tuple[tuple[Path, ...], ClaimBatch | SignedReport], ...]
    gas: int
    """The sum of the requests' gas limits."""
    repeated: int
    """How many files hold a claim or report that is on the chain already, or in another file."""
    held_back: int
    """How many claims are left out because their pool is not whole."""
    remarks: tuple[str, ...]
    whole_pools: tuple[bytes, ...]

    @property
    def files(self) -> int:
        """How many files are to be sent."""
        return sum(len(paths) for paths, _ in self.requests)


def read_requests(paths: Sequence[Path]) -> list[tuple[Path, RelayRequest]]:
    """Read the request files for one window, or raise InputError."""
    if len(paths) > MAX_FILES:
        raise InputError(f"a window takes at most {MAX_FILES:,} files, not {len(paths):,}; relay by pool")
    return [(path, read_request(path)) for path in paths]


def plan_relay(
    files: Sequence[tuple[Path, RelayRequest]],
    relayer: Relayer,
    incidents: Incidents,
    *,
    incomplete: bool,
) -> RelayPlan:
    """Check each request, and choose those to send: reports, and the claims of whole pools.

    A relayer cannot tell whose a claim is, so only a whole pool is sure to give all the anonymity that there
    is. With `incomplete`, the other claims are sent too.
    """
    history = relayer.pools.history()
    by_image: dict[int, tuple[Path, Claim | SignedReport]] = {}
    for path, received in files:
        request = received.claim if isinstance(received, AddressedClaim) else received
        if not _is_done(request, history):
            _check(path, received, relayer, incidents, history)
            by_image.setdefault(request.signature.image_x, (path, request))

    counts = Counter(each.pool_id for _, each in by_image.values() if isinstance(each, Claim))
    pools = {pool_id: history.pool_by_id[pool_id] for pool_id in counts}
    whole = tuple(pool_id for pool_id, count in counts.items() if count == len(pools[pool_id].notes))
    path_of = {each: path for path, each in by_image.values()}
    claims = [each for each in path_of if isinstance(each, Claim) and (incomplete or each.pool_id in whole)]
    reports = [each for each in path_of if isinstance(each, SignedReport)]
    if by_image and not (claims or reports):
        raise InputError(
            "no pool has a claim here for each of its notes, and these may all be one wallet's; "
            "wait for the rest, or pass `incomplete=True`"
        )
    consequence = "they hide only among each other" if incomplete else "held back, without `incomplete=True`"
    remarks = [
        f"Pool {pool.name.label}: claims for {counts[pool_id]} of {len(pool.notes)} notes; {consequence}."
        for pool_id, pool in pools.items()
        if pool_id not in whole
    ]
    batches = relayer.split(claims)
    for batch in batches:
        try:
            relayer.check_price(batch)
        except RefusedError as error:
            raise InputError(f"{path_of[batch.claims[0]]}: {error} Nothing was sent.") from error
    if shortfall_wei := relayer.shortfall_wei(batches):
        remarks.append(f"The claims' gas may cost up to {ether(shortfall_wei)} more than their fees.")
    return RelayPlan(
        requests=(
            *((tuple(path_of[claim] for claim in batch.claims), batch) for batch in batches),
            *(((path_of[report],), report) for report in reports),
        ),
        gas=sum(batch.gas_limit for batch in batches) + sum(map(incidents.gas_limit, reports)),
        repeated=len(files) - len(by_image),
        held_back=len(by_image) - len(claims) - len(reports),
        remarks=tuple(remarks),
        whole_pools=whole,
    )


def send_planned(
    plan: RelayPlan, relayer: Relayer, file_report: Callable[[SignedReport], Receipt], window_s: float
) -> Iterator[tuple[tuple[Path, ...], Receipt | LedgerError | StorageError]]:
    """Send a plan in one window, yielding each transaction's files with its receipt or with why it failed.

    A failure stops no other request, or one sender could take the anonymity from those already sent. Only
    a transaction that stays pending ends the window.
    """
    for paths, request in in_window(relayer.pools.chain, plan.requests, window_s):
        try:
            receipt = relayer.send(request) if isinstance(request, ClaimBatch) else file_report(request)
        except PendingError:
            raise
        except (LedgerError, StorageError) as error:
            yield paths, error
        else:
            yield paths, receipt


def _is_done(request: Claim | SignedReport, history: PoolHistory) -> bool:
    if isinstance(request, Claim):
        return request.signature.image_x in history.payout_by_image
    sha256 = hashlib.sha256(request.sealed).digest()
    return any(filed.content_sha256 == sha256 for filed in history.reports)


def _check(
    path: Path, received: RelayRequest, relayer: Relayer, incidents: Incidents, history: PoolHistory
) -> None:
    try:
        if isinstance(received, SignedReport):
            incidents.check(received)
        elif received.relayer != relayer.address:
            raise RefusedError(f"The claim is for the relayer {received.relayer}, not {relayer.address}.")
        else:
            relayer.dry_run(received.claim, history)
    except (RefusedError, RevertError) as error:
        raise InputError(f"{path}: {error} Nothing was sent.") from error

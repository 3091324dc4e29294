"""Keeps the claims that a relayer has acknowledged on its disk, until their pool's window opens."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from isletguard.core.errors import InputError, StorageError
from isletguard.ledger.errors import RefusedError
from isletguard.ledger.relay.messages import AddressedClaim, RelayRequest, read_request, write_request
from isletguard.ledger.relay.relayer import Relayer
from isletguard.ledger.rewards.notes import Claim
from isletguard.ledger.rewards.pools import PoolHistory


@dataclass(frozen=True)
class Due:
    """The claims whose window can open."""

    claims: tuple[Claim, ...]
    """They include any that an interrupted window has sent already."""
    whole_pools: tuple[bytes, ...]
    """The ids of the pools with a claim here for each of their notes."""


class ClaimQueue:
    """A relayer's checked claims, one file each in a folder, and at most one for a note.

    One thread may take claims while another sends them.
    """

    def __init__(self, folder: Path, relayer: Relayer) -> None:
        self._folder, self._relayer, self._lock = folder, relayer, Lock()
        claims = map(self._read, folder.glob("*.json"))
        self._claims = {claim.signature.image_x: claim for claim in claims}
        self._barred: set[int] = set()
        self._is_closed = False
        self._history = relayer.pools.history()

    def __len__(self) -> int:
        return len(self._claims)

    def take(self, request: RelayRequest) -> None:
        """Check a claim and keep it durably, or raise RefusedError.

        Taking it again changes nothing, and one with a higher fee replaces it. It is checked against the
        history that `due` was last given, so that the node hears nothing of it.
        """
        claim = self._claim_in(request)
        image_x = claim.signature.image_x
        with self._lock:
            if self._is_closed:
                raise RefusedError("The closing time has passed.")
            if image_x in self._barred:
                raise RefusedError("A claim of this note has failed on the chain; use another relayer.")
            self._relayer.verify(claim)
            if image_x in self._history.payout_by_image or claim.pool_id in self._history.refunded_wei:
                # A reorganisation may have undone that since.
                self._history = self._relayer.pools.history()
            if image_x in self._history.payout_by_image:
                return
            self._relayer.dry_run(claim, self._history)
            held = self._claims.get(image_x)
            if held is None or self._outbids(claim, held):
                write_request(self._path(claim), request, replace=True, error=StorageError)
                self._claims[image_x] = claim

    def close(self) -> None:
        """Take no more claims, and make all that are here due."""
        with self._lock:
            self._is_closed = True

    def due(self, history: PoolHistory) -> Due:
        """Return the claims on each pool for which no other can come."""
        by_pool: dict[bytes, dict[int, Claim]] = defaultdict(dict)
        with self._lock:
            self._history = history
            for image_x, claim in self._claims.items():
                by_pool[claim.pool_id][image_x] = claim
        claims, whole = list[Claim](), []
        for pool_id, held in by_pool.items():
            # A pool that was funded after `history` was read is looked at next time.
            if pool := history.pool_by_id.get(pool_id):
                paid = {payout.image_x for payout in history.payouts if payout.pool_id == pool_id}
                if self._is_closed or len(held.keys() | paid) == len(pool.notes):
                    claims += held.values()
                if len(held) == len(pool.notes):
                    whole.append(pool_id)
        return Due(tuple(claims), tuple(whole))

    def release(self, claims: Collection[Claim]) -> None:
        """Forget claims and delete their files."""
        with self._lock:
            for claim in claims:
                self._path(claim).unlink(missing_ok=True)
                self._claims.pop(claim.signature.image_x, None)

    def bar(self, claim: Claim) -> None:
        """Drop a claim that failed on the chain, and take no other for its note.

        In version 1, a recipient that passes the dry run and then reverts could burn gas without end.
        """
        self._barred.add(claim.signature.image_x)
        self.release([claim])

    def _outbids(self, claim: Claim, held: Claim) -> bool:
        """Return whether a claim offers more than the one held for its note. Refuse one that conflicts."""
        if claim.recipient != held.recipient:
            raise RefusedError("A claim of this note for another recipient is here already.")
        fee_wei, held_wei = map(self._relayer.pool(claim.pool_id).fee_of, (claim, held))
        if fee_wei < held_wei:
            raise RefusedError("A claim of this note with a higher fee is here already, and it stands.")
        return fee_wei > held_wei

    def _read(self, path: Path) -> Claim:
        try:
            return self._claim_in(read_request(path))
        except RefusedError as refusal:
            raise InputError(f"{path}: {refusal}") from refusal

    def _claim_in(self, request: RelayRequest) -> Claim:
        if not isinstance(request, AddressedClaim):
            raise RefusedError("Only claims are taken here. Hand a report in as a file.")
        if request.relayer != (address := self._relayer.address):
            raise RefusedError(f"The claim is for the relayer {request.relayer}, not {address}.")
        return request.claim

    def _path(self, claim: Claim) -> Path:
        return self._folder / f"{claim.signature.image_x:064x}.json"

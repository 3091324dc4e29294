"""Derives what a run's pay rests on from its settings and folder, for the provider and the audit alike."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from isletguard.clients.storage import DeviceFolder
from isletguard.core.files import read_bytes
from isletguard.fl.network import Tier, Weights
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.rewards.allocation import max_notes
from isletguard.ledger.rewards.commitments import PayTerms
from isletguard.run.folder import RunFolder
from isletguard.run.settings import Settings
from isletguard.server.evidence import EvidenceFolder
from isletguard.server.stored_rounds import StoredRounds

if TYPE_CHECKING:
    from isletguard.server.validation import ValidationSet


def pay_terms(settings: Settings, version: int) -> PayTerms:
    """Return the terms that the settings give on contracts of this version."""
    terms, is_fixed = settings.rewards.terms(), settings.rewards.total_ether is not None
    return PayTerms(
        rule=str(settings.reward),
        seed=settings.seed,
        pool_size=terms.pool_size,
        note_wei=terms.note_wei,
        fee_wei=terms.fee_wei_on(version),
        notes=max_notes(settings.clients, terms.pool_size) if is_fixed else None,
    )


def validation_sha256(folder: RunFolder) -> bytes:
    """Return the hash of the files of the provider's own data, in the order of their names."""
    files = sorted(folder.reference.glob("[!.]*"))
    return hashlib.sha256(b"".join(hashlib.sha256(read_bytes(path)).digest() for path in files)).digest()


def open_rounds(
    settings: Settings, folder: RunFolder, committed_sha256: bytes, cids: Mapping[tuple[Tier, int], str]
) -> StoredRounds:
    """Open a run's rounds for a reward rule. A utility is measured only on the data that were committed."""

    @cache
    def validation_set() -> "ValidationSet":
        # Only a rule that asks for a utility waits for TensorFlow.
        from isletguard.server.validation import ValidationSet

        dataset = DeviceFolder(folder.reference)
        if validation_sha256(folder) != committed_sha256:
            raise LedgerError(f"{folder.reference} does not hold the data that the terms of pay commit to")
        return ValidationSet(settings.detector, dataset.dataset(settings.detector, settings.seed))

    def loss(tier: Tier, models: Mapping[Tier, Weights]) -> Callable[[Weights], float]:
        return validation_set().loss(tier, models)

    return StoredRounds(cids, ContentStore(folder.store), EvidenceFolder(folder.evidence), loss)

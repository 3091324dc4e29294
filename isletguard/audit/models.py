"""Checks the summary's rounds, the stored models and the exported detector against the chain's records."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping

from isletguard.audit.results import Failure, Gap
from isletguard.core.errors import InputError, IsletGuardError, StorageError
from isletguard.fl.detectors.manifest import MANIFEST, Detector, file_name
from isletguard.fl.network import Tier
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.ipfs.unixfs import cid_of
from isletguard.ledger.registry import MinedRecord
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary

RecordIndex = Mapping[tuple[str, int], MinedRecord]
"""By tier and round."""
DETECTOR = ("detector", 0)
_WITHHELD = "The models of real people are not in this folder, so only their hashes were checked."


def check_rounds(summary: Summary, records: RecordIndex) -> Iterator[Failure]:
    """Check that the settings, the summary and the chain have the same rounds, each once."""
    listed: Counter[tuple[str, int]] = Counter(
        (each.tier, each.round) for each in (*summary.initial_models, *summary.rounds)
    )
    listed[DETECTOR] += 1
    expected = [
        *((str(tier), number) for tier in Tier for number in range(summary.config.rounds + 1)),
        DETECTOR,
    ]
    for key in dict.fromkeys([*expected, *listed, *records]):
        if key not in records:
            yield Failure("the chain has no record of it", *key)
        elif listed[key] != 1:
            yield Failure(f"the chain records it, and the summary lists it {listed[key]} times", *key)
        elif key not in expected:
            yield Failure(
                f"the chain records it, but the settings have {summary.config.rounds} rounds",
                *key,
            )
        elif (records[key].record.root == EMPTY_ROOT) != (key[1] == 0):
            yield Failure("a trained round needs a root of updates, and no other may have one", *key)


def check_models(folder: RunFolder, summary: Summary, records: RecordIndex) -> Iterator[Failure | Gap]:
    """Check each stored model against its round's record."""
    if (store := _store(folder, summary)) is None:
        yield Gap(_WITHHELD)
    for model in (*summary.initial_models, *summary.rounds):
        if (mined := records.get((model.tier, model.round))) is None:
            continue
        reason = _mismatch(store, model.model_cid, model.model_sha256, model.tx, mined)
        if model.model_cid is None:
            if model.model_file or not (summary.config.private and 0 < model.round < summary.config.rounds):
                reason = "the summary names no stored model for it"
        elif store and not reason and model.model_file != folder.relative(store.path(model.model_cid)):
            reason = "the summary names another file than the recorded model's"
        if reason:
            yield Failure(reason, model.tier, model.round)


def check_detector(folder: RunFolder, summary: Summary, records: RecordIndex) -> Iterator[Failure]:
    """Check the exported files, and the summary's account of them, against the detector's record."""
    store, listed = _store(folder, summary), summary.detector
    if DETECTOR not in records:
        yield Failure("the chain has no hash to check it against", *DETECTOR)
        return
    if reason := _mismatch(store, listed.cid, listed.sha256, listed.tx, records[DETECTOR]):
        yield Failure(reason, *DETECTOR)
    if store is None:
        return
    try:
        detector = Detector.load(folder.detector)
        if detector.sha256 != records[DETECTOR].record.model_sha256:
            raise InputError(f"{MANIFEST} is not the file that the chain records")
        for content in detector.files.values():
            store.get(cid_of(content))
    except IsletGuardError as error:
        yield Failure(str(error), *DETECTOR)
        return
    sizes = {tier: len(detector.files[file_name(tier)]) for tier in Tier}
    described = (listed.folder, listed.threshold, listed.bytes, summary.config.detector)
    if described != (
        folder.relative(folder.detector),
        detector.manifest.threshold if summary.estimator or summary.differential_privacy else None,
        sizes,
        detector.manifest.design,
    ):
        yield Failure("the summary's folder, threshold, sizes or design are not the detector's", *DETECTOR)


def are_withheld(folder: RunFolder, summary: Summary) -> bool:
    """Return whether the run keeps its models from the public, and this folder lacks them."""
    return summary.withholds_models and not folder.store.is_dir()


def _store(folder: RunFolder, summary: Summary) -> ContentStore | None:
    """Return the store of the run's models, or None if the run withholds them and they are not here."""
    return None if are_withheld(folder, summary) else ContentStore(folder.store)


def _mismatch(
    store: ContentStore | None, cid: str | None, sha256: str, transaction: str, mined: MinedRecord
) -> str | None:
    if sha256 != mined.record.model_sha256.hex():
        return "the summary's hash is not the one that the chain records"
    if transaction != mined.transaction:
        return "the summary names another transaction than the record's"
    try:
        if store and cid and hashlib.sha256(store.get(cid)).digest() != mined.record.model_sha256:
            return "the summary's CID is not that of the recorded model"
    except (LedgerError, StorageError) as error:
        return str(error)
    return None

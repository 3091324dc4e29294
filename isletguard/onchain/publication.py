"""Chooses and publishes those of a run's files that may go to IPFS, where they are public permanently."""

from dataclasses import dataclass
from pathlib import Path

from isletguard.fl.detectors.manifest import Detector
from isletguard.ledger.ipfs.kubo import Kubo
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.ipfs.unixfs import cid_of
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary

MIN_DEVICES = 3
"""The mean of one update is that update, and of two it shows each device the other's."""


@dataclass(frozen=True)
class Selection:
    """The CIDs of a run's files that may be published, and of those that must be withheld."""

    cids: tuple[str, ...]
    withheld: tuple[str, ...]
    store: ContentStore
    lacks_consent: bool
    """Whether all trained models are withheld, since they are of real people who have not agreed."""

    def pin(self, kubo: Kubo) -> None:
        """Pin the files that may be published. Repeating it does no harm."""
        for cid in self.cids:
            kubo.pin(self.store.get(cid))

    def export_car(self, path: Path) -> None:
        """Write the files that may be published as an archive for `ipfs dag import`."""
        self.store.export_car(path, self.cids)


def select(folder: RunFolder, *, members_consent: bool = False) -> Selection:
    """Choose the files to publish: no aggregate of fewer than MIN_DEVICES updates, nor an export of one.

    What real people trained also needs their consent, stated here or for the run, or differential privacy.
    """
    summary = Summary.load(folder)
    lacks_consent = summary.withholds_models and not members_consent
    safe = {each.model_cid: True for each in summary.initial_models if each.model_cid}
    last_models = {}
    for each in summary.rounds:
        if each.model_cid:
            # No sum of private training has fewer updates.
            is_mixed = summary.config.private or each.accepted >= MIN_DEVICES
            safe[each.model_cid], last_models[each.tier] = is_mixed and not lacks_consent, each.model_cid
    exported_is_safe = all(safe[cid] for cid in last_models.values())
    safe |= {cid_of(content): exported_is_safe for content in Detector.load(folder.detector).files.values()}
    return Selection(
        tuple(cid for cid in safe if safe[cid]),
        tuple(cid for cid in safe if not safe[cid]),
        ContentStore(folder.store),
        lacks_consent,
    )

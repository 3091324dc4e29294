"""Makes a model public: its bytes in the content store first, then its hash on the chain."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from isletguard.core.files import write_atomic
from isletguard.fl.detectors.manifest import MANIFEST, Detector
from isletguard.ledger.chain.sender import Sender
from isletguard.ledger.crypto.merkle import EMPTY_ROOT
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.registry import Countersignature, Record, Registry
from isletguard.server.outcome import Publication


@dataclass(frozen=True)
class Publisher:
    """Publishes one run's models, from the provider's account."""

    run_id: bytes
    provider: Sender
    registry: Registry
    store: ContentStore
    detector_folder: Path

    def publish(
        self, tier: str, round_: int, content: bytes, root: bytes, helper: Countersignature | None = None
    ) -> Publication:
        """Store a model's bytes, and record their hash and the round's root on the chain."""
        cid, sha256 = self.store.put(content), hashlib.sha256(content).digest()
        return self.record(tier, round_, sha256, root, helper).model_copy(update={"cid": cid})

    def record(
        self, tier: str, round_: int, sha256: bytes, root: bytes, helper: Countersignature | None
    ) -> Publication:
        """Record a model's hash and the round's root on the chain, with the helper's signature if any."""
        receipt = self.registry.record(self.provider, Record(self.run_id, tier, round_, sha256, root), helper)
        return Publication(sha256=sha256, cid="", transaction=receipt.hash)

    def kept_detector(self) -> Detector | None:
        """Return the detector if one was exported before the run stopped, since it may be on the chain."""
        return Detector.load(self.detector_folder) if (self.detector_folder / MANIFEST).exists() else None

    def keep_detector(self, detector: Detector) -> None:
        """Store the detector's files, with the manifest last."""
        for name, content in sorted(detector.files.items(), key=lambda file: file[0] == MANIFEST):
            self.store.put(content)
            write_atomic(self.detector_folder / name, content, public=True)

    def publish_detector(self, detector: Detector, helper: Countersignature | None = None) -> Publication:
        """Record the hash of a kept detector's manifest."""
        return self.publish("detector", 0, detector.files[MANIFEST], EMPTY_ROOT, helper)

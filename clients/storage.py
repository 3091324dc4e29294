"""Stores a device's history, pump settings and wallet in its own folder, which never leaves the device."""

import io
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from isletguard.clients.population import PatientData
from isletguard.clients.private.storage import MemberFolder
from isletguard.clients.profile import DeviceProfile
from isletguard.clients.site import SiteDataset
from isletguard.core.arrays import NPY_LOCK
from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.seeds import stream
from isletguard.core.signals import CHANNELS, Signals
from isletguard.core.values import Document
from isletguard.fl.detectors.dataset import LocalDataset, Spans
from isletguard.fl.detectors.episodes.attack_episodes import AttackEpisodes, LabelledHistory
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.records.traces import read_trace, trace_frame

EPISODES_FORMAT = "isletguard-drills/2"
_WITHOUT_OPTIONAL_CHANNELS = "isletguard-drills/1"


class _SiteMarker(Document):
    format: str = "isletguard-site/1"


@dataclass(frozen=True)
class DeviceFolder:
    """Reads and writes one device's files. A site has a folder like a device's for each of its patients."""

    folder: Path

    @property
    def is_initialized(self) -> bool:
        return (self.folder / "device.json").exists() or self.is_site

    @property
    def is_site(self) -> bool:
        return (self.folder / "site.json").exists()

    def patients(self) -> list["DeviceFolder"]:
        """Return the folders that hold one person's history each: a site's patients, or else this one."""
        if not self.is_site:
            return [self]
        _SiteMarker.read(self.folder / "site.json", error=InputError)
        if not (folders := sorted((self.folder / "patients").glob("patient-*"))):
            raise InputError(f"{self.folder / 'patients'} holds no patient")
        return list(map(DeviceFolder, folders))

    def initialize_site(self, patients: Sequence[PatientData]) -> None:
        """Write the data of a site's patients, numbered in their order. One alone makes a plain device."""
        if len(patients) == 1:
            self.initialize(patients[0])
            return
        # A write that was cut short may have been of other patients.
        shutil.rmtree(self.folder / "patients", ignore_errors=True)
        for number, patient_data in enumerate(patients, 1):
            DeviceFolder(self.folder / "patients" / f"patient-{number:04}").initialize(patient_data)
        _SiteMarker().write(self.folder / "site.json")

    def initialize(self, patient_data: PatientData) -> None:
        """Write a patient's data. The profile comes last, and marks the folder as complete."""
        # As Python's own floats, the numbers become the same text in half the time.
        trace = trace_frame(patient_data.signals).astype(object)
        write_atomic(self.folder / "trace.csv", trace.to_csv(index=False).encode())
        if patient_data.attack_episodes:
            self._save_episodes(patient_data.attack_episodes)
        write_atomic(self.folder / "device.json", patient_data.profile.model_dump_json(indent=1).encode())

    def _save_episodes(self, attack_episodes: AttackEpisodes) -> None:
        content, channels = (
            io.BytesIO(),
            np.stack([getattr(attack_episodes.signals, name) for name in CHANNELS]),
        )
        labels = {
            "onsets": attack_episodes.onsets,
            "kinds": attack_episodes.kinds,
            "visible_from": attack_episodes.visible_from,
        }
        np.savez(content, allow_pickle=False, format=EPISODES_FORMAT, signals=channels, **labels)
        write_atomic(self.folder / "drills.npz", content.getvalue())

    def labelled_history(self) -> LabelledHistory:
        """Load the history with its attack episodes, of which a real record has none."""
        if self.profile().patient is None:
            return LabelledHistory(self.signals(), AttackEpisodes.none())
        with NPY_LOCK, np.load(io.BytesIO(read_bytes(self.folder / "drills.npz"))) as saved:
            if saved["format"] not in (EPISODES_FORMAT, _WITHOUT_OPTIONAL_CHANNELS):
                raise InputError(f"{self.folder} holds drills of a later version of IsletGuard")
            attack_episodes = AttackEpisodes(
                saved["onsets"], saved["kinds"], saved["visible_from"], Signals(*saved["signals"])
            )
        return LabelledHistory(self.signals(), attack_episodes)

    def spans(self, design: DetectorSpec) -> Spans[LabelledHistory]:
        """Load the history, with attack episodes if the design needs them, and cut it into its spans."""
        if design.requirements.attacks == "episodes":
            return self.profile().cut(self.labelled_history())
        return self.profile().cut(LabelledHistory(self.signals(), AttackEpisodes.none()))

    def dataset(self, design: DetectorSpec, seed: int) -> LocalDataset:
        """Build the device's dataset for a design, with a seed of its own that follows from the run's."""
        seed = int(stream(seed, "study", self.folder.name).integers(2**63))
        if self.is_site:
            patients = {each.folder.name: partial(each.dataset, design, seed) for each in self.patients()}
            return SiteDataset(patients, self.folder / "cache", design.model_dump_json(), seed)
        return design.dataset(self.spans(design), self.profile().therapy, seed)

    def profile(self) -> DeviceProfile:
        """Load the device's profile."""
        return DeviceProfile.stored(read_bytes(self.folder / "device.json"), self.folder / "device.json")

    def signals(self) -> Signals:
        """Load the device's whole history."""
        return read_trace(self.folder / "trace.csv").signals

    def member(self) -> MemberFolder:
        """Return the part of the folder that private training uses."""
        return MemberFolder(self.folder / "private")

    def wallet(self) -> Wallet:
        """Load the device's wallet. A new device creates its own, before it enrols."""
        return Wallet.load_or_create(self.folder / "wallet.json")

"""A device's own folder: its history, its pump settings and its wallet. Nothing in it leaves the device."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isletguard.clients.population import Resident
from isletguard.clients.profile import Profile
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.seeds import stream
from isletguard.core.signals import CHANNELS, Signals
from isletguard.core.values import InputError
from isletguard.fl.detectors.dataset import Study
from isletguard.fl.detectors.episodes.attack_episodes import Drilled, Drills
from isletguard.fl.detectors.episodes.dataset import EpisodeStudy
from isletguard.fl.detectors.paper.dataset import PaperStudy
from isletguard.fl.detectors.paper.spec import PaperDesign
from isletguard.fl.detectors.registry import Design
from isletguard.ledger.rewards.wallet import Wallet
from isletguard.records.traces import read_trace, trace_frame

DRILLS_FORMAT = "isletguard-drills/1"


@dataclass(frozen=True)
class Home:
    folder: Path

    @property
    def is_furnished(self) -> bool:
        return (self.folder / "device.json").exists()

    def furnish(self, resident: Resident) -> None:
        write_atomic(self.folder / "trace.csv", trace_frame(resident.signals).to_csv(index=False).encode())
        if resident.drills:
            self._keep_drills(resident.drills)
        write_atomic(self.folder / "device.json", resident.profile.model_dump_json(indent=1).encode())

    def _keep_drills(self, drills: Drills) -> None:
        content, channels = io.BytesIO(), np.stack([getattr(drills.signals, name) for name in CHANNELS])
        labels = {"onsets": drills.onsets, "kinds": drills.kinds, "visible_from": drills.visible_from}
        np.savez(content, allow_pickle=False, format=DRILLS_FORMAT, signals=channels, **labels)
        write_atomic(self.folder / "drills.npz", content.getvalue())

    def drilled(self) -> Drilled:
        if self.profile().patient is None:
            return Drilled(self.signals(), Drills.none())
        with np.load(io.BytesIO(read_bytes(self.folder / "drills.npz"))) as saved:
            if saved["format"] != DRILLS_FORMAT:
                raise InputError(f"{self.folder} holds drills of a later version of IsletGuard")
            drills = Drills(
                saved["onsets"], saved["kinds"], saved["visible_from"], Signals(*saved["signals"])
            )
        return Drilled(self.signals(), drills)

    def study(self, design: Design, seed: int) -> Study:
        profile, seed = self.profile(), int(stream(seed, "study", self.folder.name).integers(2**63))
        if isinstance(design, PaperDesign):
            return PaperStudy(design, profile.cut(self.signals()), profile.therapy, seed)
        return EpisodeStudy(design, profile.cut(self.drilled()), seed)

    def profile(self) -> Profile:
        return Profile.stored(read_bytes(self.folder / "device.json"), self.folder / "device.json")

    def signals(self) -> Signals:
        return read_trace(self.folder / "trace.csv").signals

    def wallet(self) -> Wallet:
        """A new device makes its own, before it enrols."""
        return Wallet.load_or_create(self.folder / "wallet.json")

"""A device's own folder: its history, its pump settings and its wallet. Nothing in it leaves the device."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from clients.traces import read_trace, trace_frame
from fl.dosing import Therapy
from fl.signals import Signals
from fl.study import Spans
from fl.values import Value
from ledger.files import read_bytes, write_atomic
from ledger.wallet import Wallet


class Profile(Value):
    format: Literal["isletguard-device/1"] = "isletguard-device/1"
    patient: str
    basal_u: float
    carbs_g_per_u: float
    validation_from_step: int
    test_from_step: int

    @property
    def therapy(self) -> Therapy:
        return Therapy(np.array(self.basal_u), np.array(self.carbs_g_per_u))

    def cut(self, signals: Signals) -> Spans[Signals]:
        first, second = self.validation_from_step, self.test_from_step
        return Spans(signals[:first], signals[first:second], signals[second:])


@dataclass(frozen=True)
class Home:
    folder: Path

    def furnish(self, profile: Profile, signals: Signals) -> None:
        write_atomic(self.folder / "device.json", profile.model_dump_json(indent=1).encode())
        write_atomic(self.folder / "trace.csv", trace_frame(signals).to_csv(index=False).encode())
        Wallet.create(self.folder / "wallet.json")

    def profile(self) -> Profile:
        return Profile.model_validate_json(read_bytes(self.folder / "device.json"))

    def signals(self) -> Signals:
        return read_trace(self.folder / "trace.csv").signals

    def wallet(self) -> Wallet:
        return Wallet.load(self.folder / "wallet.json")

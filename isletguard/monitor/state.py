"""Defines a monitor's saved state: two lines of JSON, of which the first holds the hash of the second."""

import hashlib
import zlib
from contextlib import suppress
from typing import Self

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import CHANNELS, Floats, Signals
from isletguard.core.values import Document, Value
from isletguard.monitor.drift import DriftState
from isletguard.monitor.inputs import Moment
from isletguard.monitor.verdict import Verdict

MAX_BYTES = 2**25


def pack(values: Floats) -> bytes:
    """Compress numbers without loss."""
    return zlib.compress(np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes(), 1)


def unpack(content: bytes) -> Floats:
    """Return the numbers that `pack` compressed, in one dimension."""
    return np.frombuffer(zlib.decompressobj().decompress(content, MAX_BYTES), "<f8").copy()


def pack_signals(signals: Signals) -> bytes:
    """Compress signals without loss."""
    return pack(np.array([getattr(signals, name) for name in CHANNELS]))


def unpack_signals(content: bytes) -> Signals:
    """Return the signals that `pack_signals` compressed."""
    values = unpack(content)
    return Signals(*values.reshape(len(CHANNELS), values.size // len(CHANNELS)))


class _StateHeader(Document):
    format: str = "isletguard-monitor/1"
    sha256: bytes


class PackedCalibration(Value):
    """What a model was calibrated on, and the baseline that the monitor was given."""

    signals: bytes
    baseline: bytes | None
    attacked_steps: int
    end_s: float | None
    zoned: bool


class ModelState(Value):
    """What a person's model is made from."""

    calibration: PackedCalibration
    usual_delays_ms: bytes
    slow_jump_mg_dl: float
    leniency: dict[str, float]
    overlap_steps: int
    misfit: str | None
    baseline_set_aside: bool
    steps: bytes
    older_mg_dl: bytes
    watched_steps: int
    drift: DriftState | None


class MonitorState(Value):
    """All that a monitor knows beside its detector."""

    detector_sha256: bytes
    model: ModelState
    step: int
    origin: Moment | None
    last_time: Moment | None
    last_verdict: Verdict | None
    carried: bytes | None
    last_flag: int
    last_alert: int
    last_named: dict[str, int]
    drifted: bool
    waiting_sticks_mg_dl: tuple[float, ...] = ()
    asked_at: tuple[int, ...] = ()  # the steps of the latest requests for a finger-stick

    def encode(self) -> bytes:
        """Return the content of a state's file."""
        body = self.model_dump_json().encode() + b"\n"
        return _StateHeader(sha256=hashlib.sha256(body).digest()).model_dump_json().encode() + b"\n" + body

    @classmethod
    def decode(cls, content: bytes, source: object) -> Self:
        """Read what `encode` gave, or raise InputError."""
        head, _, body = content.partition(b"\n")
        if _StateHeader.parse(head, source, error=InputError).sha256 == hashlib.sha256(body).digest():
            with suppress(InputError):
                return cls.stored(body, source)
        raise InputError(f"{source} is damaged. Restore it from a copy, or remove it to start anew.")

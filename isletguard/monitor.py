"""The on-device monitor for your own programs. It needs no TensorFlow."""

from os import PathLike
from pathlib import Path

from clients.monitor import Monitor, Verdict
from clients.traces import read_trace
from fl.detector import MANIFEST, Detector
from fl.values import InputError
from isletguard.folder import RunFolder

__all__ = ["InputError", "Monitor", "Verdict", "open_monitor"]


def open_monitor(run: str | PathLike[str], baseline: str | PathLike[str] | None = None) -> Monitor:
    """A monitor for one person, from a run folder or a copy of its `public/detector`.

    `baseline` names a trace of that person's attack-free history, ideally five days or more.
    """
    folder = Path(run)
    detector = Detector.load(folder if (folder / MANIFEST).exists() else RunFolder.finished(folder).detector)
    return Monitor(detector, None if baseline is None else read_trace(Path(baseline)).signals)

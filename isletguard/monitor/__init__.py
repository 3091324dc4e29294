"""Provides the on-device monitor for your own programs. It needs no TensorFlow."""

from os import PathLike
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.fl.detectors.manifest import MANIFEST, Detector
from isletguard.monitor.monitor import Monitor, Verdict
from isletguard.records import Person, ReadOptions, read_person
from isletguard.run.folder import RunFolder

__all__ = ["InputError", "Monitor", "Person", "ReadOptions", "Verdict", "open_monitor", "read_person"]


def load_detector(run: Path) -> Detector:
    """Load the exported detector from a run folder, or from a copy of its `public/detector`."""
    return Detector.load(run if (run / MANIFEST).exists() else RunFolder.finished(run).detector)


def open_monitor(
    run: str | PathLike[str], baseline: str | PathLike[str] | None = None, options: ReadOptions | None = None
) -> Monitor:
    """Open a monitor for one person, from a run folder or a copy of its `public/detector`.

    `baseline` is that person's attack-free history, ideally five days or more: any file or folder that
    `isletguard import` reads, with these `options`. Once a verdict says `drifted`, rule out an attack, then
    open a new monitor with a baseline from the days since the change.
    """
    detector = load_detector(Path(run))
    if baseline is None:
        return Monitor(detector)
    return Monitor(detector, read_person([Path(baseline)], options or ReadOptions()).signals)

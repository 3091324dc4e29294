"""Provides the on-device monitor for your own programs. It needs no TensorFlow."""

from os import PathLike
from pathlib import Path

from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes
from isletguard.fl.detectors.manifest import MANIFEST, Detector
from isletguard.monitor.baseline import BaselineSource, read_baseline
from isletguard.monitor.monitor import Monitor, Verdict
from isletguard.monitor.state import MAX_BYTES
from isletguard.records import Person, ReadOptions, read_person
from isletguard.run.folder import RunFolder

__all__ = [
    "InputError",
    "Monitor",
    "Person",
    "ReadOptions",
    "Verdict",
    "load_detector",
    "open_monitor",
    "read_person",
]


def load_detector(run: Path) -> Detector:
    """Load the exported detector from a run folder, or from a copy of its `detector` folder."""
    return Detector.load(run if (run / MANIFEST).exists() else RunFolder.finished(run).detector)


def open_monitor(
    run: str | PathLike[str],
    baseline: BaselineSource | None = None,
    options: ReadOptions | None = None,
    *,
    state: str | PathLike[str] | None = None,
) -> Monitor:
    """Open a monitor for one person, from a run folder or a copy of its `detector` folder.

    `baseline` is that person's attack-free history, ideally five days or more: a DataFrame, a `Person`, or
    any file or folder that `isletguard import` reads, with these `options`. Once a verdict says `drifted`,
    rule out an attack, then open a new monitor with a baseline from the days since the change.

    If the file `state` exists, the monitor that `Monitor.save` wrote to it goes on, with its own baseline.
    """
    for name, path in (("run", run), ("state", state or "")):
        if not isinstance(path, str | PathLike):
            raise InputError(f"`{name}=` is a {type(path).__name__}, and must be a path")
    if not isinstance(options, ReadOptions | None):
        raise InputError(f"`options=` is a {type(options).__name__}, and must be a ReadOptions")
    detector = load_detector(Path(run))
    if state is not None and Path(state).exists():
        return Monitor.from_bytes(detector, read_bytes(Path(state), MAX_BYTES, error=InputError), state)
    return Monitor(detector, None if baseline is None else read_baseline(baseline, options or ReadOptions()))

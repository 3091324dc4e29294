"""Plays sensor manipulations on one simulated patient, under a run's exported detector."""

from dataclasses import dataclass

import numpy as np

from isletguard.core.dosing import MEMORY_STEPS
from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, Flags, Floats, Integers, Signals
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.manifest import Detector
from isletguard.monitor.monitor import Monitor
from isletguard.monitor.recordings import MonitoredStream
from isletguard.simulator.loop import Loop
from isletguard.simulator.perturbation import Perturbation

WATCHED_FROM = CALIBRATION_DAYS * STEPS_PER_DAY
_LEAD_STEPS = 2 * MEMORY_STEPS  # more than the controller remembers


@dataclass(frozen=True)
class LoopResult:
    """Holds what manipulations did, with a row for each and a column for each step from its onset."""

    seen: Signals
    blood_mg_dl: Floats
    flagged: Flags


class TargetPatient:
    """Puts the patient in one row of a loop under a detector.

    The detector calibrates on the first days, and watches the rest.
    """

    def __init__(self, detector: Detector, loop: Loop, row: int) -> None:
        self._detector, self._loop, self._row = detector, loop, row
        self.blood_mg_dl = loop.blood_mg_dl[row]
        self._baseline, watched = loop.seen[row, :WATCHED_FROM], loop.seen[row, WATCHED_FROM:]
        models = detector.models()
        self._threshold = models.threshold
        self._scored = MonitoredStream(
            detector.manifest.design, models, self._baseline, self._baseline, watched
        )
        self.flagged = np.append(np.zeros(WATCHED_FROM, bool), self._scored.scores > self._threshold)

    def play(self, onsets: Integers, changes: Floats) -> LoopResult:
        """Play a manipulation from each onset, in which the sensor is off by a share at each step."""
        steps = changes.shape[1]
        branches = self._loop.branch(np.full(len(onsets), self._row), onsets, _LEAD_STEPS, steps)
        for index, change in enumerate(changes):
            branches.perturb(index, steps, Perturbation(sensor_gain=1 + change))
        branches.advance()
        seen = branches.seen[:, -steps:]
        scores, _ = self._scored.branch(onsets - WATCHED_FROM, seen)
        return LoopResult(seen, branches.blood_mg_dl[:, -steps:], scores > self._threshold)

    def monitor_flags(self, onset: int, seen: Signals) -> Flags:
        """Return the steps of one manipulation that the on-device monitor flags, run as `detect` runs it."""
        monitor = Monitor(self._detector, self._baseline)
        signals = Signals.joined([self._loop.seen[self._row, WATCHED_FROM:onset], seen])
        steps = np.column_stack([getattr(signals, name) for name in CHANNELS]).tolist()
        verdicts = [monitor.step(**dict(zip(CHANNELS, step, strict=True))) for step in steps]
        return np.array([each.status == "suspicious" for each in verdicts[-seen.steps :]])

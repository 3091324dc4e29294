"""Runs the exported detector, the notification agent and the drift test on a device, step by step."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import CHANNELS, LIMITS, STEPS_PER_DAY, Integers, Signals
from isletguard.fl.detectors.alerts import Notifier
from isletguard.fl.detectors.episodes.features import WARM_UP_STEPS
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.episodes.scoring import MAX_DAYS
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.online import OnlineDetector
from isletguard.monitor.drift import NORMAL, SLOW, DriftDetector

Status = Literal["warm_up", "gap", "normal", "suspicious"]
# Without a baseline, the monitor calibrates itself on what it has seen at these steps.
_SELF_CALIBRATIONS = (WARM_UP_STEPS, *(day * STEPS_PER_DAY for day in range(1, CALIBRATION_DAYS + 1)))
# The slow scale alone, since one odd day or one long attack is not drift. It tolerates a larger rise,
# because any later day fits the calibration a little worse than the baseline itself does.
_DRIFT_SCALE = replace(SLOW, delta=0.08)


@dataclass(frozen=True)
class Verdict:
    """Holds the monitor's judgement of one step. Only `normal` says that it was checked and looked right."""

    status: Status
    alert: bool  # notify the person now
    signal: str | None  # what looks wrong, while the status is `suspicious`
    score: float | None  # above zero is suspicious
    forecast_5_mg_dl: float | None
    forecast_30_mg_dl: float | None
    drift: bool  # it was found at this step that the model no longer fits the person
    drifted: bool  # at this step or an earlier one


@dataclass(frozen=True)
class LabelPairs:
    """Holds the labels that the classifier and the plain rule give, at the steps that could be checked."""

    steps: Integers
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, detector: OnlineDetector, signals: Signals) -> Self:
        """Label a whole recording: with the suspect signal where a step is flagged, and NORMAL elsewhere."""
        found = detector.review(signals)
        steps = np.flatnonzero(~np.isnan(found.margins + signals.glucose_mg_dl))
        opinions = found.margins > 0, found.doubted
        return cls(steps, *(np.where(flags, found.suspects, NORMAL)[steps] for flags in opinions))


def drift_test(calibrated: OnlineDetector, history: Signals) -> DriftDetector:
    """Start a drift test that knows how often classifier and plain rule disagreed on `history`."""
    test = DriftDetector([_DRIFT_SCALE])
    labels = LabelPairs.of(calibrated, history[-MAX_DAYS * STEPS_PER_DAY :])
    test.learn(labels.first, labels.second)
    return test


class Monitor:
    """Watches one person's signals, and raises an alert when the detector suspects an attack."""

    def __init__(self, detector: Detector, baseline: Signals | None = None, overlap_steps: int = 0) -> None:
        """Calibrate on `baseline`, the same person's attack-free history, or else on the first five days.

        The baseline's last `overlap_steps` may be among the steps to come, and then are not taken for a
        replay.
        """
        if baseline is not None and np.count_nonzero(~np.isnan(baseline.glucose_mg_dl)) < WARM_UP_STEPS:
            raise InputError("the baseline has less than two hours of readings; give five days, or none")
        self._design, self._models = detector.manifest.design, detector.models()
        history = Signals.unknown(0) if baseline is None else baseline
        self._online = self._design.online(
            self._models, history, history[: max(history.steps - overlap_steps, 0)]
        )
        self._notifier = Notifier()
        self._drift_test = None if baseline is None else drift_test(self._online, baseline)
        self._drifted = False
        self._step = 0
        self._first_days = Signals.unknown(_SELF_CALIBRATIONS[-1] if baseline is None else 0)
        self._suspicious = np.zeros(self._first_days.steps, bool)

    def step(self, **readings: float | None) -> Verdict:
        """Judge the next five minutes. The names are a trace's columns; what is left out is unknown."""
        signals = _checked(readings)
        if self._step in _SELF_CALIBRATIONS and self._first_days.steps:
            self._calibrate()
        found = self._online.assess(signals)
        score, has_reading = found.score - self._models.threshold, not np.isnan(signals.glucose_mg_dl[0])
        status: Status = "normal"
        if score > 0:
            status = "suspicious"
        elif not has_reading:
            status = "gap"
        elif math.isnan(score):
            status = "warm_up"
        if self._step < self._first_days.steps:
            self._suspicious[self._step] = score > 0
            for name in CHANNELS:
                getattr(self._first_days, name)[self._step] = getattr(signals, name)[0]
        alert = score > 0 and self._notifier.flag(self._step)
        drift = False
        if self._drift_test and has_reading and not math.isnan(score):
            labels = (found.suspect if flagged else NORMAL for flagged in (score > 0, found.doubted))
            drift = self._drift_test.update(*labels) is not None
        self._drifted |= drift
        self._step += 1
        return Verdict(
            status,
            alert,
            found.suspect if score > 0 else None,
            None if status == "gap" else _known(score),
            _known(found.forecast_5_mg_dl),
            _known(found.forecast_30_mg_dl),
            drift,
            self._drifted,
        )

    def _calibrate(self) -> None:
        """Learn from the steps so far that were not suspicious, then catch up with the last day."""
        seen, suspicious = self._first_days[: self._step], self._suspicious[: self._step]
        trusted = seen.map(lambda values: np.where(suspicious, np.nan, values))
        self._online = self._design.online(self._models, trusted, seen[:-STEPS_PER_DAY])
        self._online.assess(seen[-STEPS_PER_DAY:])
        if self._step == _SELF_CALIBRATIONS[-1]:
            self._drift_test = drift_test(self._online, seen)


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _checked(readings: dict[str, float | None]) -> Signals:
    """Turn one step's readings into signals, refusing unknown names and impossible values."""
    values = np.full((len(CHANNELS), 1), np.nan)
    for name, value in readings.items():
        if name not in LIMITS:
            raise InputError(f"{name} is not a signal; the signals are {', '.join(CHANNELS)}")
        least, most = LIMITS[name]
        if value is not None and (value < least or value > most):
            raise InputError(f"{name} {value:g} is not between {least:g} and {most:g}")
        values[CHANNELS.index(name)] = value
    return Signals(*values)

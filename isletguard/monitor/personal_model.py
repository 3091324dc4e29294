"""Fits a detector to one person, from their baseline or their first days, and tells when it stops fitting."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Floats, Integers, Signals
from isletguard.fl.detectors.episodes.features import WARM_UP_STEPS
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.episodes.scoring import MAX_DAYS
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.online import OnlineDetector, StepResult
from isletguard.monitor.baseline import Baseline, covered_steps, glucose_misfits, insulin_misfits, span_text
from isletguard.monitor.checks import Tolerances
from isletguard.monitor.drift import NORMAL, SLOW, DriftDetector
from isletguard.monitor.history import FAILED, FLAGGED, MAX_GAP_STEPS, MEMORY_STEPS, History
from isletguard.monitor.inputs import Moment
from isletguard.monitor.recordings import model_signals
from isletguard.monitor.sensor import SensorReadings
from isletguard.monitor.state import ModelState, PackedCalibration, pack, pack_signals, unpack, unpack_signals

# Counted in steps with a recent reading. Without enough of a baseline, the monitor calibrates itself then.
_SELF_CALIBRATIONS = (WARM_UP_STEPS, *(day * STEPS_PER_DAY for day in range(1, CALIBRATION_DAYS + 1)))
_ENOUGH_STEPS = 4 * STEPS_PER_DAY  # five days with their gaps
# When the signals are compared with the baseline. A later change is drift, and not another person.
_COMPARISONS = tuple(hours * STEPS_PER_HOUR for hours in (4, 6, 9, 12, 18, 24, 36, 48))
_SET_ASIDE_STEPS = 12 * STEPS_PER_HOUR  # so long that an attack of some hours is the lesser part
_MISFIT_FLAGGED_SHARE = 0.4
# The slow scale alone, since one odd day or one long attack is not drift. It tolerates a larger rise,
# because any later day fits the calibration a little worse than the baseline itself does.
_DRIFT_SCALE = replace(SLOW, delta=0.08)


@dataclass(frozen=True)
class LabelPairs:
    """Holds the labels that the classifier and the plain rule give, at the steps that could be checked."""

    steps: Integers
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, detector: OnlineDetector, signals: Signals) -> Self:
        """Label a whole recording: with the suspect signal where a step is flagged, and NORMAL elsewhere."""
        found = detector.review(model_signals(signals))
        steps = np.flatnonzero(~np.isnan(found.margins) & SensorReadings(signals).present)
        opinions = found.margins > 0, found.doubted
        return cls(steps, *(np.where(flags, found.suspects, NORMAL)[steps] for flags in opinions))


def drift_test(calibrated: OnlineDetector, history: Signals) -> DriftDetector:
    """Start a drift test that knows how often classifier and plain rule disagreed on `history`."""
    test = DriftDetector([_DRIFT_SCALE])
    labels = LabelPairs.of(calibrated, history[-MAX_DAYS * STEPS_PER_DAY :])
    test.learn(labels.first, labels.second)
    return test


class PersonalModel:
    """Holds a detector that is calibrated for one person, and the steps that it has been given."""

    online: OnlineDetector

    def __init__(self, detector: Detector, baseline: Baseline | None, overlap_steps: int) -> None:
        """Set the fields. `fitted` and `restored` go on to start the detector."""
        self._design, self.models = detector.manifest.design, detector.models()
        self.history, self.tolerances = History(), Tolerances()
        self._baseline, self._overlap_steps = baseline, overlap_steps
        self._baseline_steps = covered_steps(baseline.latest) if baseline else 0
        self._misfit: str | None = None
        self._baseline_set_aside = False
        self._calibration, self._watched_steps = Signals.unknown(0), 0
        self._packed: PackedCalibration | None = None
        self._drift_test: DriftDetector | None = None

    @classmethod
    def fitted(cls, detector: Detector, baseline: Baseline | None, overlap_steps: int) -> Self:
        """Calibrate on a baseline, whose last `overlap_steps` may be among the steps to come."""
        self = cls(detector, baseline, overlap_steps)
        if baseline:
            self.tolerances = Tolerances.of(baseline.latest)
            self._calibration = model_signals(baseline.latest, self.tolerances)
        self._resume()
        if baseline and not self.learns:
            self._drift_test = drift_test(self.online, baseline.latest)
        return self

    @classmethod
    def restored(cls, detector: Detector, state: ModelState) -> Self:
        """Return the model that gave `state`."""
        packed, baseline = state.calibration, None
        if packed.baseline is not None:
            baseline = Baseline(
                unpack_signals(packed.baseline), packed.attacked_steps, packed.end_s, packed.zoned
            )
        self = cls(detector, baseline, state.overlap_steps)
        self._calibration, self._packed = unpack_signals(packed.signals), packed
        usual_delays_ms = tuple(unpack(state.usual_delays_ms).tolist())
        self.tolerances = Tolerances(usual_delays_ms, state.slow_jump_mg_dl, state.leniency)
        self.history = History(unpack(state.steps), unpack(state.older_mg_dl))
        self._drift_test = DriftDetector.restored([_DRIFT_SCALE], state.drift) if state.drift else None
        self._misfit, self._baseline_set_aside = state.misfit, state.baseline_set_aside
        self._watched_steps = state.watched_steps
        self._resume()
        return self

    def state(self) -> ModelState:
        """Return the data that the model was made from. It holds nothing of a design's inner workings."""
        baseline = self._baseline
        self._packed = self._packed or PackedCalibration(
            signals=pack_signals(self._calibration),
            baseline=pack_signals(baseline.signals) if baseline else None,
            attacked_steps=baseline.attacked_steps if baseline else 0,
            end_s=baseline.end_s if baseline else None,
            zoned=bool(baseline and baseline.zoned),
        )
        return ModelState(
            calibration=self._packed,
            usual_delays_ms=pack(np.array(self.tolerances.usual_delays_ms)),
            slow_jump_mg_dl=self.tolerances.slow_jump_mg_dl,
            leniency=self.tolerances.leniency,
            overlap_steps=self._overlap_steps,
            misfit=self._misfit,
            baseline_set_aside=self._baseline_set_aside,
            steps=pack(self.history.steps),
            older_mg_dl=pack(self.history.older_mg_dl),
            watched_steps=self._watched_steps,
            drift=self._drift_test.state() if self._drift_test else None,
        )

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Return a model that goes on from here by itself. Both use one interpreter, and so one thread."""
        models, copy = self.models, object.__new__(type(self))
        unchanging = (self._baseline, self._calibration, self._packed)
        memo |= {id(each): each for each in (models, models.estimator, models.classifier, *unchanging)}
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    @property
    def learns(self) -> bool:
        """Whether it has yet to calibrate itself on enough days."""
        enough = self._baseline_steps >= _ENOUGH_STEPS and not self._baseline_set_aside
        return not enough and self._drift_test is None

    @property
    def remarks(self) -> tuple[str, ...]:
        """What is to be said about the baseline and the calibration, as things stand."""
        remarks, baseline = [], self._baseline
        if baseline and baseline.attacked_steps:
            remarks.append(
                f"The baseline has {baseline.attacked_steps:,} rows labelled as attacks, which are left out."
            )
        if self._misfit:
            action = (
                "It is set aside." if self._baseline_set_aside else "If no attack is the cause, replace it."
            )
            remarks.append(f"The baseline does not fit, and may be someone else's: {self._misfit}. {action}")
        if baseline and self._baseline_steps < _ENOUGH_STEPS:
            remarks.append(
                f"The baseline is too short, with {span_text(self._baseline_steps)} of readings where "
                f"{CALIBRATION_DAYS} days are needed. The monitor adds the steps that it does not flag."
            )
        remarks += [
            f"The baseline's {name} is noisy, so its limit is {factor:.1f} times as wide as usual."
            for name, factor in self.tolerances.leniency.items()
        ]
        if self.learns:
            remarks.append(
                f"The monitor is not yet calibrated: it learns from its first {CALIBRATION_DAYS} days of "
                "readings, trusts what it does not flag in them, and until then judges glucose less well."
            )
        return tuple(remarks)

    def start_at(self, first: Moment) -> None:
        """Learn when the steps begin, so that the baseline's steps since then are not taken for a replay."""
        overlap_steps = self._baseline.steps_from(first.seconds, first.zoned) if self._baseline else 0
        if overlap_steps > self._overlap_steps:
            self._overlap_steps = overlap_steps
            self._resume()

    def drifts(self, result: StepResult) -> bool:
        """Give the drift test the result for a reading, and return whether it signals."""
        if self._drift_test is None or math.isnan(result.score):
            return False
        opinions = result.score > self.models.threshold, result.doubted
        return (
            self._drift_test.update(*(result.suspect if flagged else NORMAL for flagged in opinions))
            is not None
        )

    def learn(self, watched: bool) -> None:
        """End a step, `watched` if the sensor was on time. Compare and calibrate if it is time to."""
        if watched:
            self._watched_steps += 1
            set_aside = self._baseline_set_aside
            if self._baseline and not set_aside and self._watched_steps in _COMPARISONS:
                self._compare(self._baseline.latest)
            if self.learns and (
                self._watched_steps in _SELF_CALIBRATIONS or self._baseline_set_aside != set_aside
            ):
                self._calibrate()
        reviewing = self.learns or self._watched_steps < _COMPARISONS[-1]
        self.history.forget(MAX_DAYS * STEPS_PER_DAY if reviewing else MEMORY_STEPS)

    def _compare(self, baseline: Signals) -> None:
        """Name a baseline that does not fit, and set it aside if it is the insulin that differs.

        Glucose and flags alone may as well show an attack, which must not become the new normal.
        """
        history = self.history
        seen = history.seen().map(lambda values: np.where(history.marked(FAILED), np.nan, values))
        insulin = list(insulin_misfits(baseline, seen))
        misfits = insulin + list(glucose_misfits(baseline, seen))
        share = history.marked(FLAGGED).sum() / max(np.count_nonzero(SensorReadings(seen).present), 1)
        if self._watched_steps >= STEPS_PER_DAY and share > _MISFIT_FLAGGED_SHARE:
            misfits.append(
                f"{min(share, 1):.0%} of the first {span_text(self._watched_steps)} look suspicious"
            )
        if not (self._misfit and misfits):
            self._misfit = ", and ".join(misfits) or None
        if insulin and self._watched_steps >= _SET_ASIDE_STEPS:
            self._misfit = ", and ".join(misfits)
            self._baseline_set_aside, self._drift_test = True, None
            history.steps[FLAGGED] = np.nan

    def _calibrate(self) -> None:
        """Learn from what there is of a baseline, and from the steps so far that were not suspicious."""
        history = self.history
        suspicious = history.marked(FLAGGED) | history.marked(FAILED)
        parts = [history.for_model().map(lambda values: np.where(suspicious, np.nan, values))]
        seen = history.seen()
        if self._baseline and not self._baseline_set_aside:
            before = self._baseline.latest[: -self._overlap_steps or None]
            parts[:0] = [model_signals(before, self.tolerances), Signals.unknown(MAX_GAP_STEPS // 2)]
            seen = Signals.joined([before, parts[1], seen])
        self._calibration, self._packed = Signals.joined(parts)[-MAX_DAYS * STEPS_PER_DAY :], None
        self.tolerances = self.tolerances.refitted(seen)
        history.restart()
        self._resume()
        if (
            self._watched_steps + (0 if self._baseline_set_aside else self._baseline_steps)
            >= _SELF_CALIBRATIONS[-1]
        ):
            self._drift_test = drift_test(self.online, seen)

    def _resume(self) -> None:
        """Calibrate the model, and bring it to where the history is."""
        earlier_mg_dl: Floats = np.empty(0)
        if self._baseline and (earlier := self._baseline.signals[: -self._overlap_steps or None]).steps:
            earlier_mg_dl = SensorReadings(earlier).filled_mg_dl()
        self.online = self.history.resumed(self._design, self.models, self._calibration, earlier_mg_dl)

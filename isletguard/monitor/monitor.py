"""Runs the checks, the exported detector, the notification agent and the drift test, step by step."""

import math
import zlib
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.files import write_atomic
from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, STEPS_PER_HOUR, Floats, Integers, Signals
from isletguard.fl.detectors.alerts import SignalNotifier
from isletguard.fl.detectors.episodes.features import WARM_UP_STEPS
from isletguard.fl.detectors.episodes.patient_stats import CALIBRATION_DAYS
from isletguard.fl.detectors.episodes.scoring import MAX_DAYS
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.online import OnlineDetector, StepResult
from isletguard.monitor.baseline import Baseline, covered_steps, glucose_misfits, insulin_misfits, span_text
from isletguard.monitor.checks import LEAD_STEPS, Findings, Tolerances
from isletguard.monitor.drift import NORMAL, SLOW, DriftDetector
from isletguard.monitor.history import FAILED, FLAGGED, FORECAST_5, MAX_GAP_STEPS, MEMORY_STEPS, History
from isletguard.monitor.inputs import Moment, carried_over, checked_number, checked_values
from isletguard.monitor.reasons import model_reason
from isletguard.monitor.recordings import model_signals
from isletguard.monitor.sensor import MAX_INTERVAL_STEPS, Readings
from isletguard.monitor.state import MonitorState, PackedCalibration, pack, unpack
from isletguard.monitor.verdict import Status, Verdict
from isletguard.records import Person
from isletguard.records.traces import LONG_ACTING, NUMBER_LIMITS, STEP_S

__all__ = ["LabelPairs", "Monitor", "Verdict", "drift_test"]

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
_NOT_ASKED = StepResult(math.nan, math.nan, math.nan, "glucose", doubted=False)
_NOTHING = np.full(len(CHANNELS), np.nan)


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
        steps = np.flatnonzero(~np.isnan(found.margins) & Readings(signals).present)
        opinions = found.margins > 0, found.doubted
        return cls(steps, *(np.where(flags, found.suspects, NORMAL)[steps] for flags in opinions))


def drift_test(calibrated: OnlineDetector, history: Signals) -> DriftDetector:
    """Start a drift test that knows how often classifier and plain rule disagreed on `history`."""
    test = DriftDetector([_DRIFT_SCALE])
    labels = LabelPairs.of(calibrated, history[-MAX_DAYS * STEPS_PER_DAY :])
    test.learn(labels.first, labels.second)
    return test


class Monitor:
    """Watches one person's signals, and raises an alert when it suspects an attack."""

    _drift_test: DriftDetector | None

    def __init__(
        self, detector: Detector, baseline: Signals | Person | None = None, overlap_steps: int = 0
    ) -> None:
        """Calibrate on `baseline`, the same person's attack-free history, or else on the first five days.

        The baseline's last `overlap_steps` may be among the steps to come, and then are not taken for a
        replay. The monitor works that out itself for a `Person` and steps with times.
        """
        self._start(detector, None if baseline is None else Baseline.of(baseline), overlap_steps)
        if self._baseline:
            self._tolerances = Tolerances.of(self._baseline.latest)
            self._calibration = model_signals(self._baseline.latest, self._tolerances)
        self._resume()
        if self._baseline and not self._learns:
            self._drift_test = drift_test(self._online, self._baseline.latest)

    def _start(self, detector: Detector, baseline: Baseline | None, overlap_steps: int) -> None:
        self._detector, self._models = detector, detector.models()
        self._baseline, self._overlap_steps = baseline, overlap_steps
        self._baseline_steps = covered_steps(baseline.latest) if baseline else 0
        self._misfit: str | None = None
        self._baseline_set_aside = False
        self._tolerances, self._calibration = Tolerances(), Signals.unknown(0)
        self._packed: PackedCalibration | None = None
        self._history, self._notifier = History(), SignalNotifier()
        self._drift_test = None
        self._drifted = False
        self._step = self._watched_steps = 0
        self._origin: Moment | None = None
        self._last_time: Moment | None = None
        self._last_verdict: Verdict | None = None
        self._carried: Floats | None = None

    def step(
        self,
        *,
        time: datetime | str | None = None,
        glucose_mg_dl: float | None = None,
        out_of_range: Literal["low", "high"] | float | None = None,
        meter_mg_dl: float | None = None,
        basal_u: float | None = None,
        bolus_u: float | None = None,
        carbs_g: float | None = None,
        long_acting_u: float | None = None,
        commanded_u: float | None = None,
        reservoir_u: float | None = None,
        refilled: bool | float | None = None,
        sensor_delay_ms: float | None = None,
        command_delay_ms: float | None = None,
        status_delay_ms: float | None = None,
        true_glucose_mg_dl: object = None,
        attack: object = None,
        **unknown: object,
    ) -> Verdict:
        """Judge the next five minutes, or those at `time`. The names are a trace's columns.

        What is left out is unknown. Long-acting insulin and a trace's two labels are taken, and not read.
        With times, skipped steps are gaps. A second call within a step adds its amounts to the next step and
        repeats the verdict without its alert. A time that is no later than the last one changes nothing.
        """
        given = locals()
        for name in unknown:
            raise InputError(f"{name} is not a signal; the signals are {', '.join(CHANNELS)}")
        values = checked_values(given)
        checked_number(LONG_ACTING, long_acting_u, NUMBER_LIMITS[LONG_ACTING])
        if time is None:
            return self._advance(values, skipped=0)
        moment = Moment.of(time)
        step = moment.step_from(self._origin or self._set_origin(moment))
        if self._last_time and moment.seconds <= self._last_time.seconds:
            if moment == self._last_time and self._last_verdict:
                return replace(self._last_verdict, alert=False, drift=False)
            early_min = (self._last_time.seconds - moment.seconds) / 60
            reason = f"not judged, since its time is {early_min:,.0f} minutes before that of an earlier step"
            return Verdict("gap", False, None, None, None, None, False, self._drifted, reason)
        self._last_time = moment
        if step < self._step and self._last_verdict:
            self._carried = carried_over(_NOTHING if self._carried is None else self._carried, values)
            return replace(self._last_verdict, alert=False, drift=False)
        return self._advance(values, skipped=step - self._step)

    def skip(self, steps: int) -> Verdict | None:
        """Pass steps at which nothing arrived, and return the verdict of the one that alerts, if any.

        The cost does not grow with their number.
        """
        alerting, end = None, self._step + steps
        if steps and self._carried is not None:
            alerting = verdict if (verdict := self._judge(_NOTHING)).alert else None
        if ahead := min(end - self._step, MAX_GAP_STEPS):
            # An empty step can fail a check, or bring a calibration nearer, only soon after the last reading.
            seen = self._history.seen(LEAD_STEPS)
            found = Findings(Signals.joined([seen, Signals.unknown(ahead)]), self._tolerances, seen.steps)
            eventful = (found.scores > 0) | found.readings.awaited[-ahead:]
            for step in (self._step + np.flatnonzero(eventful)).tolist():
                self._pass(step)
                verdict = self._judge(_NOTHING)
                alerting = alerting or (verdict if verdict.alert else None)
        self._pass(end)
        return alerting

    @property
    def calibrated(self) -> bool:
        """Whether the model has been fitted to enough of this person's days."""
        return not self._learns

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
            for name, factor in self._tolerances.leniency.items()
        ]
        if self._learns:
            remarks.append(
                f"The monitor is not yet calibrated: it learns from its first {CALIBRATION_DAYS} days of "
                "readings, trusts what it does not flag in them, and until then judges glucose less well."
            )
        return tuple(remarks)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state to a file that only its owner can read, whole or not at all."""
        if not isinstance(path, str | PathLike):
            raise InputError(f"`path=` is a {type(path).__name__}, and must be a path")
        write_atomic(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        """Return the state, as `save` writes it."""
        baseline = self._baseline
        self._packed = self._packed or PackedCalibration(
            signals=_pack_signals(self._calibration),
            baseline=_pack_signals(baseline.signals) if baseline else None,
            attacked_steps=baseline.attacked_steps if baseline else 0,
            end_s=baseline.end_s if baseline else None,
            zoned=bool(baseline and baseline.zoned),
        )
        return MonitorState(
            detector_sha256=self._detector.sha256,
            calibration=self._packed,
            usual_delays_ms=pack(np.array(self._tolerances.usual_delays_ms)),
            slow_jump_mg_dl=self._tolerances.slow_jump_mg_dl,
            leniency=self._tolerances.leniency,
            overlap_steps=self._overlap_steps,
            misfit=self._misfit,
            baseline_set_aside=self._baseline_set_aside,
            steps=pack(self._history.steps),
            older_mg_dl=pack(self._history.older_mg_dl),
            step=self._step,
            watched_steps=self._watched_steps,
            origin=self._origin,
            last_time=self._last_time,
            last_verdict=self._last_verdict,
            carried=None if self._carried is None else pack(self._carried),
            last_flag=self._notifier.last_flag,
            last_alert=self._notifier.last_alert,
            last_named=self._notifier.last_named,
            drift=self._drift_test.state() if self._drift_test else None,
            drifted=self._drifted,
        ).encode()

    @classmethod
    def from_bytes(cls, detector: Detector, content: bytes, source: object = "the monitor's state") -> Self:
        """Return the monitor that gave this state, refusing one that is damaged or of another detector."""
        state = MonitorState.decode(content, source)
        if state.detector_sha256 != detector.sha256:
            raise InputError(f"{source} was saved with another detector; give that run, or another `state=`")
        self, packed, baseline = cls.__new__(cls), state.calibration, None
        try:
            if packed.baseline is not None:
                signals = _unpack_signals(packed.baseline)
                baseline = Baseline(signals, packed.attacked_steps, packed.end_s, packed.zoned)
            self._start(detector, baseline, state.overlap_steps)
            self._calibration, self._packed = _unpack_signals(packed.signals), packed
            usual_delays_ms = tuple(unpack(state.usual_delays_ms).tolist())
            self._tolerances = Tolerances(usual_delays_ms, state.slow_jump_mg_dl, state.leniency)
            self._history = History(unpack(state.steps), unpack(state.older_mg_dl))
            self._carried = None if state.carried is None else unpack(state.carried).reshape(len(CHANNELS))
            self._drift_test = DriftDetector.restored([_DRIFT_SCALE], state.drift) if state.drift else None
        except (ValueError, zlib.error):
            raise InputError(f"{source} is damaged. Restore it from a copy.") from None
        self._misfit, self._baseline_set_aside = state.misfit, state.baseline_set_aside
        self._step, self._watched_steps, self._drifted = state.step, state.watched_steps, state.drifted
        self._origin, self._last_time, self._last_verdict = state.origin, state.last_time, state.last_verdict
        self._notifier = SignalNotifier(state.last_flag, state.last_alert, dict(state.last_named))
        self._resume()
        return self

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Return a monitor that goes on from here by itself. Both use one interpreter, and so one thread."""
        models, copy = self._models, object.__new__(type(self))
        unchanging = (self._detector, self._baseline, self._calibration, self._packed)
        memo |= {id(each): each for each in (models, models.estimator, models.classifier, *unchanging)}
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    @property
    def _known_steps(self) -> int:
        return self._watched_steps + (0 if self._baseline_set_aside else self._baseline_steps)

    @property
    def _learns(self) -> bool:
        enough = self._baseline_steps >= _ENOUGH_STEPS and not self._baseline_set_aside
        return not enough and self._drift_test is None

    def _set_origin(self, first: Moment) -> Moment:
        """Start the grid so that the next step is at this time."""
        self._origin = Moment(seconds=first.seconds - STEP_S * self._step, zoned=first.zoned)
        overlap_steps = self._baseline.steps_from(first.seconds, first.zoned) if self._baseline else 0
        if overlap_steps > self._overlap_steps:
            self._overlap_steps = overlap_steps
            self._resume()
        return self._origin

    def _advance(self, values: Floats, skipped: int) -> Verdict:
        """Judge a step after some empty ones. It carries their alert, unless it has one of its own."""
        missed = self.skip(skipped) if skipped else None
        self._last_verdict = with_missed_alert(self._judge(values), missed)
        return self._last_verdict

    def _pass(self, until: int) -> None:
        if until > self._step:
            self._history.skip(until - self._step)
            self._step = until

    def _judge(self, values: Floats) -> Verdict:
        if self._carried is not None:
            values, self._carried = carried_over(self._carried, values), None
        history = self._history
        history.append(values)
        seen = history.seen(LEAD_STEPS + 1)
        found = Findings(seen, self._tolerances, start=seen.steps - 1)
        readings, has_reading = found.readings, bool(found.readings.present[-1])
        fills = readings.is_slow[-1] and has_reading
        latest_mg_dl = readings.filled_mg_dl()[-MAX_INTERVAL_STEPS - 1 :] if fills else None
        history.set_for_model(found.for_model(), latest_mg_dl)
        result = self._online.assess(history.take_new()) if found.asks_model[0] else _NOT_ASKED
        margin = result.score - self._models.threshold

        reasons = found.reasons()
        failed, vague = bool(reasons), None
        if margin > 0 and result.suspect not in reasons:
            reasons[result.suspect] = model_reason(result, found, history)
            vague = None if result.specific else result.suspect
        alert, signals = self._notifier.flag_signals(self._step, list(reasons), vague)
        history.steps[FLAGGED:FORECAST_5, -1] = margin > 0, failed and "missing_readings" not in reasons
        history.steps[FORECAST_5:, -1] = result.forecast_5_mg_dl, result.forecast_30_mg_dl
        drift = False
        if self._drift_test and has_reading and not math.isnan(margin):
            labels = (result.suspect if flagged else NORMAL for flagged in (margin > 0, result.doubted))
            drift = self._drift_test.update(*labels) is not None
        self._drifted |= drift

        status, reason = _status(
            found, margin, "; ".join(reasons[name] for name in signals if name in reasons)
        )
        if reasons and status != "suspicious":
            status, reason = (
                "suspicious",
                f"the alert about {signals[0]} is still open, as {reasons[vague or '']}",
            )
        score = float(np.fmax(margin, found.scores[0])) if failed else margin
        self._step += 1
        if has_reading or readings.awaited[-1]:
            self._watched_steps += 1
            self._review()
        reviewing = self._learns or self._watched_steps < _COMPARISONS[-1]
        history.forget(MAX_DAYS * STEPS_PER_DAY if reviewing else MEMORY_STEPS)
        return Verdict(
            status,
            alert,
            signals[0] if signals else None,
            _known(score) if has_reading or reasons else None,
            _known(result.forecast_5_mg_dl),
            _known(result.forecast_30_mg_dl),
            drift,
            self._drifted,
            reason,
            check=bool({"glucose", "missing_readings"} & set(signals)),
        )

    def _review(self) -> None:
        """Compare the steps so far with the baseline, and calibrate on them, if it is time to."""
        set_aside = self._baseline_set_aside
        if self._baseline and not set_aside and self._watched_steps in _COMPARISONS:
            self._compare(self._baseline.latest)
        if self._learns and (
            self._watched_steps in _SELF_CALIBRATIONS or self._baseline_set_aside != set_aside
        ):
            self._calibrate()

    def _compare(self, baseline: Signals) -> None:
        """Name a baseline that does not fit, and set it aside if it is the insulin that differs.

        Glucose and flags alone may as well show an attack, which must not become the new normal.
        """
        history = self._history
        seen = history.seen().map(lambda values: np.where(history.marked(FAILED), np.nan, values))
        insulin = list(insulin_misfits(baseline, seen))
        misfits = insulin + list(glucose_misfits(baseline, seen))
        share = history.marked(FLAGGED).sum() / max(np.count_nonzero(Readings(seen).present), 1)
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
        history = self._history
        suspicious = history.marked(FLAGGED) | history.marked(FAILED)
        parts = [history.for_model().map(lambda values: np.where(suspicious, np.nan, values))]
        seen = history.seen()
        if self._baseline and not self._baseline_set_aside:
            before = self._baseline.latest[: -self._overlap_steps or None]
            parts[:0] = [model_signals(before, self._tolerances), Signals.unknown(MAX_GAP_STEPS // 2)]
            seen = Signals.joined([before, parts[1], seen])
        self._calibration, self._packed = Signals.joined(parts)[-MAX_DAYS * STEPS_PER_DAY :], None
        self._tolerances = self._tolerances.refitted(seen)
        history.restart()
        self._resume()
        if self._known_steps >= _SELF_CALIBRATIONS[-1]:
            self._drift_test = drift_test(self._online, seen)

    def _resume(self) -> None:
        """Calibrate the model, and bring it to where the history is."""
        earlier_mg_dl: Floats = np.empty(0)
        if self._baseline and (earlier := self._baseline.signals[: -self._overlap_steps or None]).steps:
            earlier_mg_dl = Readings(earlier).filled_mg_dl()
        design = self._detector.manifest.design
        self._online = self._history.resumed(design, self._models, self._calibration, earlier_mg_dl)


def with_missed_alert(verdict: Verdict, missed: Verdict | None) -> Verdict:
    """Return a verdict that also gives the alert of a step before it, which nobody was shown."""
    if missed is None:
        return verdict
    if verdict.alert:
        return replace(verdict, reason=f"{verdict.reason}; before that, {missed.reason}")
    reason = f"before this step, {missed.reason}".replace(" has sent ", " sent ")
    return replace(verdict, alert=True, signal=missed.signal, reason=reason, check=missed.check)


def _status(found: Findings, margin: float, reason: str) -> tuple[Status, str | None]:
    if reason:
        return "suspicious", reason
    if not found.readings.present[-1]:
        return "gap", None
    if math.isnan(margin):
        return "warm_up", None
    if found.unchecked[0]:
        return "gap", "the pump was not checked, for want of its basal, bolus or command"
    return "normal", None


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _pack_signals(signals: Signals) -> bytes:
    return pack(np.array([getattr(signals, name) for name in CHANNELS]))


def _unpack_signals(content: bytes) -> Signals:
    values = unpack(content)
    return Signals(*values.reshape(len(CHANNELS), values.size // len(CHANNELS)))

"""Runs the checks, the exported detector, the notification agent and the drift test, step by step."""

import math
import zlib
from dataclasses import replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.files import write_atomic
from isletguard.core.signals import CHANNELS, Floats, Signals
from isletguard.fl.detectors.alerts import SignalNotifier
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.online import StepResult
from isletguard.monitor.baseline import Baseline
from isletguard.monitor.checks import JUMP_STEPS, LEAD_STEPS, SENSOR_SIGNALS, Findings
from isletguard.monitor.history import FLAGGED, FORECAST_5, MAX_GAP_STEPS
from isletguard.monitor.inputs import Moment, carried_over, checked_number, checked_values
from isletguard.monitor.meter import MeterStatus
from isletguard.monitor.personal_model import PersonalModel
from isletguard.monitor.prompts import CheckRequests
from isletguard.monitor.reasons import doubt_reason, model_reason, sensor_looks_forged
from isletguard.monitor.sensor import MAX_INTERVAL_STEPS
from isletguard.monitor.state import MonitorState, pack, unpack
from isletguard.monitor.verdict import Status, Verdict, with_missed_prompt
from isletguard.records import Person
from isletguard.records.finger_sticks import MAX_WAIT_STEPS
from isletguard.records.traces import LONG_ACTING, METER, NUMBER_LIMITS, STEP_S

_NOT_ASKED = StepResult(math.nan, math.nan, math.nan, "glucose", doubted=False)
_NOTHING = np.full(len(CHANNELS), np.nan)
_IS_METER = np.array(CHANNELS) == METER


class Monitor:
    """Watches one person's signals, and raises an alert when it suspects an attack."""

    def __init__(
        self, detector: Detector, baseline: Signals | Person | None = None, overlap_steps: int = 0
    ) -> None:
        """Calibrate on `baseline`, the same person's attack-free history, or else on the first five days.

        The baseline's last `overlap_steps` may be among the steps to come, and then are not taken for a
        replay. The monitor works that out itself for a `Person` and steps with times.
        """
        known = None if baseline is None else Baseline.of(baseline)
        self._start(detector, PersonalModel.fitted(detector, known, overlap_steps))

    def _start(self, detector: Detector, model: PersonalModel) -> None:
        self._detector, self._model, self._notifier = detector, model, SignalNotifier()
        self._requests, self._drifted = CheckRequests(1), False
        self._step = 0
        self._origin: Moment | None = None
        self._last_time: Moment | None = None
        self._last_verdict: Verdict | None = None
        self._carried: Floats | None = None
        self._waiting_sticks_mg_dl: list[float] = []  # each for one of the next steps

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
        repeats the verdict without its prompts. Of a call that is no later than the last one, only a new
        finger-stick of the last five minutes is taken.
        """
        given = locals()
        for name in unknown:
            raise InputError(f"{name} is not a signal; the signals are {', '.join(CHANNELS)}")
        values = checked_values(given)
        checked_number(LONG_ACTING, long_acting_u, NUMBER_LIMITS[LONG_ACTING])
        if time is None:
            return self._advance(values, skipped=0)
        moment = Moment.of(time)
        origin = self._origin or self._set_origin(moment)
        step, stick_mg_dl = moment.step_from(origin), values[_IS_METER].item()
        repeated = self._last_verdict and replace(self._last_verdict, alert=False, drift=False, check=False)
        if self._last_time and moment.seconds <= self._last_time.seconds:
            taken = self._last_time.seconds - moment.seconds <= STEP_S and self._is_new(stick_mg_dl)
            if taken:
                self._queue(stick_mg_dl, self._step - 1)
            if repeated and (taken or moment == self._last_time):
                return repeated
            early_min = (self._last_time.seconds - moment.seconds) / 60
            return self._unjudged(
                f"not judged, since its time is {early_min:,.0f} minutes before that of an earlier step"
            )
        self._last_time = moment
        if repeated and step < self._step:
            self._queue(stick_mg_dl, step)
            amounts = np.where(_IS_METER, np.nan, values)
            self._carried = carried_over(_NOTHING if self._carried is None else self._carried, amounts)
            return repeated
        # A finger-stick alone must not take the step from the reading that is about to come.
        if (np.isnan(values) != _IS_METER).all() and moment.seconds < origin.seconds + STEP_S * step:
            missed = self.skip(step - self._step)
            self._queue(stick_mg_dl, step)
            return with_missed_prompt(self._unjudged("the finger-stick waits for its step's reading"), missed)
        return self._advance(values, skipped=step - self._step)

    def skip(self, steps: int) -> Verdict | None:
        """Pass steps at which nothing arrived, and return the verdict of the one that prompts, if any.

        The cost does not grow with their number.
        """
        verdicts, end = [], self._step + steps
        while self._step < end and (self._carried is not None or self._waiting_sticks_mg_dl):
            verdicts.append(self._judge(_NOTHING))
        if ahead := min(end - self._step, MAX_GAP_STEPS):
            # An empty step can fail a check, or bring a calibration nearer, only soon after the last reading.
            seen = self._model.history.seen(LEAD_STEPS)
            found = Findings(
                Signals.joined([seen, Signals.unknown(ahead)]), self._model.tolerances, seen.steps
            )
            eventful = (found.scores > 0) | found.readings.awaited[-ahead:]
            for step in (self._step + np.flatnonzero(eventful)).tolist():
                self._pass(step)
                verdicts.append(self._judge(_NOTHING))
        self._pass(end)
        prompting = [each for each in verdicts if each.alert] or [each for each in verdicts if each.check]
        return replace(prompting[0], check=any(each.check for each in verdicts)) if prompting else None

    @property
    def calibrated(self) -> bool:
        """Whether the model has been fitted to enough of this person's days."""
        return not self._model.learns

    @property
    def remarks(self) -> tuple[str, ...]:
        """What is to be said about the baseline and the calibration, as things stand."""
        return self._model.remarks

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state to a file that only its owner can read, whole or not at all."""
        if not isinstance(path, str | PathLike):
            raise InputError(f"`path=` is a {type(path).__name__}, and must be a path")
        write_atomic(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        """Return the state, as `save` writes it."""
        return MonitorState(
            detector_sha256=self._detector.sha256,
            model=self._model.state(),
            step=self._step,
            origin=self._origin,
            last_time=self._last_time,
            last_verdict=self._last_verdict,
            carried=None if self._carried is None else pack(self._carried),
            last_flag=self._notifier.last_flag,
            last_alert=self._notifier.last_alert,
            last_named=self._notifier.last_named,
            drifted=self._drifted,
            waiting_sticks_mg_dl=tuple(self._waiting_sticks_mg_dl),
            asked_at=tuple(self._requests.asked_at[0].tolist()),
        ).encode()

    @classmethod
    def from_bytes(cls, detector: Detector, content: bytes, source: object = "the monitor's state") -> Self:
        """Return the monitor that gave this state, refusing one that is damaged or of another detector."""
        state = MonitorState.decode(content, source)
        if state.detector_sha256 != detector.sha256:
            raise InputError(f"{source} was saved with another detector; give that run, or another `state=`")
        self = cls.__new__(cls)
        try:
            self._start(detector, PersonalModel.restored(detector, state.model))
            self._carried = None if state.carried is None else unpack(state.carried).reshape(len(CHANNELS))
        except (ValueError, zlib.error):
            raise InputError(f"{source} is damaged. Restore it from a copy.") from None
        self._step, self._drifted = state.step, state.drifted
        self._origin, self._last_time, self._last_verdict = state.origin, state.last_time, state.last_verdict
        self._notifier = SignalNotifier(state.last_flag, state.last_alert, dict(state.last_named))
        self._requests = CheckRequests(1, state.asked_at)
        self._waiting_sticks_mg_dl = list(state.waiting_sticks_mg_dl)
        return self

    def _set_origin(self, first: Moment) -> Moment:
        """Start the grid so that the next step is at this time."""
        self._origin = Moment(seconds=first.seconds - STEP_S * self._step, zoned=first.zoned)
        self._model.start_at(first)
        return self._origin

    def _advance(self, values: Floats, skipped: int) -> Verdict:
        """Judge a step after some empty ones. It carries their prompts."""
        missed = self.skip(skipped) if skipped else None
        self._last_verdict = with_missed_prompt(self._judge(values), missed)
        return self._last_verdict

    def _unjudged(self, reason: str) -> Verdict:
        return Verdict("gap", False, None, None, None, None, False, self._drifted, reason)

    def _is_new(self, stick_mg_dl: float) -> bool:
        """Return whether this is a finger-stick, and not one of the latest given again."""
        latest_mg_dl = *self._model.history.seen(MAX_WAIT_STEPS + 1).meter_mg_dl, *self._waiting_sticks_mg_dl
        return not math.isnan(stick_mg_dl) and stick_mg_dl not in latest_mg_dl

    def _queue(self, stick_mg_dl: float, step: int) -> None:
        """Keep a finger-stick of this step for the first step that has none, unless that is too late."""
        at = self._step + len(self._waiting_sticks_mg_dl)
        if not math.isnan(stick_mg_dl) and at <= step + MAX_WAIT_STEPS:
            self._waiting_sticks_mg_dl.append(stick_mg_dl)

    def _pass(self, until: int) -> None:
        if until > self._step:
            self._model.history.skip(until - self._step)
            self._step = until

    def _judge(self, values: Floats) -> Verdict:
        if self._carried is not None:
            values, self._carried = carried_over(self._carried, values), None
        if self._waiting_sticks_mg_dl:
            self._queue(values[_IS_METER].item(), self._step)
            values = np.where(_IS_METER, self._waiting_sticks_mg_dl.pop(0), values)
        history = self._model.history
        history.append(values)
        seen = history.seen(LEAD_STEPS + 1)
        found = Findings(seen, self._model.tolerances, start=seen.steps - 1)
        readings, has_reading = found.readings, bool(found.readings.present[-1])
        fills = readings.is_slow[-1] and has_reading
        latest_mg_dl = readings.for_model_mg_dl()[-MAX_INTERVAL_STEPS - 1 :] if fills else None
        history.set_for_model(found.for_model(), latest_mg_dl)
        result = self._model.online.assess(history.take_new()) if found.asks_model[0] else _NOT_ASKED
        margin = result.score - self._model.models.threshold

        reasons = found.reasons()
        failed, vague = bool(reasons), None
        suspect = "timing" if result.suspect.endswith("_delay") else result.suspect
        if margin > 0 and suspect not in reasons:
            reasons[suspect] = model_reason(result, found, history)
            forged = suspect == "glucose" and sensor_looks_forged(readings, history)
            vague = None if result.specific or forged else suspect
        alert, signals = self._notifier.flag_signals(self._step, list(reasons), vague)
        history.steps[FLAGGED:FORECAST_5, -1] = margin > 0, failed and "missing_readings" not in reasons
        history.steps[FORECAST_5:, -1] = result.forecast_5_mg_dl, result.forecast_30_mg_dl
        drift = has_reading and self._model.drifts(result)
        self._drifted |= drift

        status, reason = _status(
            found, result, "; ".join(reasons[name] for name in signals if name in reasons)
        )
        if reasons and status != "suspicious":
            status, reason = (
                "suspicious",
                f"the alert about {signals[0]} is still open, as {reasons[vague or '']}",
            )
        sticks = MeterStatus.of(readings.mg_dl[None], seen.meter_mg_dl[None])
        doubted = (found.doubts(result.sensor_doubt) > 0) | (alert and signals[0] in SENSOR_SIGNALS)
        flagged = np.array([bool(reasons)])
        check = self._requests.ask(self._step, doubted, flagged, np.array([alert]), sticks).item()
        if not sticks.contradicted[0] and (remark := found.meter_reason()):
            reason = f"{reason}; {remark}" if reason else remark
        elif check and not reasons:
            reason = doubt_reason(found)
        score = float(np.fmax(margin, found.scores[0])) if failed else margin
        self._step += 1
        self._model.learn(watched=has_reading or bool(readings.awaited[-1]))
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
            check,
        )


def _status(found: Findings, result: StepResult, reason: str) -> tuple[Status, str | None]:
    if reason:
        return "suspicious", reason
    if not found.readings.present[-1]:
        return "gap", None
    if math.isnan(result.score) or (not result.judged_reading and found.readings.spacing[-1] > JUMP_STEPS):
        return "warm_up", None
    if found.unchecked[0]:
        return "gap", "the pump was not checked, for want of its basal, bolus or command now or just before"
    return "normal", None


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value

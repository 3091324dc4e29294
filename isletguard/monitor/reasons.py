"""Says in a sentence why a model flagged a step, with the values that look most wrong."""

import math

import numpy as np

from isletguard.core.signals import SENSOR_RANGE_MG_DL, STEP_MIN, STEPS_PER_HOUR
from isletguard.fl.detectors.online import StepResult
from isletguard.monitor.checks import Findings
from isletguard.monitor.history import FORECAST_5, FORECAST_30, History
from isletguard.monitor.sensor import SensorReadings

_LINKS = ("sensor_delay", "command_delay", "status_delay")
_HELD_STEPS = STEPS_PER_HOUR // 2
_TELLING_MG_DL, _JUMP_MG_DL = 20, 35


def model_reason(result: StepResult, findings: Findings, history: History) -> str:
    """Return the reason for a flag at the last step."""
    seen, suspect = history.seen(2), result.suspect
    if suspect == "dose" and not math.isnan(seen.dose_u[-1] + seen.commanded_u[-1]):
        return f"the pump gave {seen.dose_u[-1]:.3f} U where {seen.commanded_u[-1]:.3f} U was commanded"
    if suspect == "reservoir" and not math.isnan(seen.reservoir_u.sum()):
        return "the reservoir went from {:.3f} U to {:.3f} U".format(*seen.reservoir_u[[0, -1]])
    link = next((index for index, name in enumerate(_LINKS) if suspect.startswith(name)), None)
    if (suspect == "timing" or link is not None) and not np.isnan(seen[-1:].delays_ms).all():
        return findings.timing_reason(link)
    if suspect == "missing_readings":
        return findings.dropouts_reason()
    return _glucose_reason(result, findings, history)


def doubt_reason(findings: Findings) -> str:
    """Return the reason for asking for a finger-stick at the last step, which is not flagged."""
    return f"{_course(findings)}, and a wrong sensor could now hide a low or a high"


def sensor_looks_forged(readings: SensorReadings, history: History) -> bool:
    """Return whether the last reading is held or has jumped, which no attack on another signal explains."""
    low, high = SENSOR_RANGE_MG_DL
    held = _held_steps(readings) >= STEPS_PER_HOUR and low < readings.mg_dl[-1] < high
    return held or bool((np.abs(readings.mg_dl[-1] - history.steps[FORECAST_5, -2:-1]) > _JUMP_MG_DL).any())


def _held_steps(readings: SensorReadings) -> int:
    """Return for how long the latest readings have been equal."""
    known_at = np.flatnonzero(readings.present)[::-1]
    same_at = known_at[np.logical_and.accumulate(readings.mg_dl[known_at] == readings.mg_dl[known_at[:1]])]
    return int(np.ptp(same_at)) if same_at.size else 0


def _glucose_reason(result: StepResult, findings: Findings, history: History) -> str:
    readings = findings.readings
    if not readings.present.any():
        return "the last hours' signals do not fit each other"
    text = findings.reading_text()
    if result.repeats:
        return f"the last hour's readings, up to {text}, change exactly as earlier ones did"
    if (held_steps := _held_steps(readings)) >= _HELD_STEPS:
        return f"the sensor has read {text} for {STEP_MIN * held_steps} minutes"
    for field, ago in ((FORECAST_5, 1), (FORECAST_30, 6)):
        forecast_mg_dl = history.steps[field, -1 - ago] if history.steps.shape[1] > ago else math.nan
        if abs(readings.mg_dl[-1] - forecast_mg_dl) > _TELLING_MG_DL:
            return (
                f"the sensor read {text} where {forecast_mg_dl:.0f} mg/dL "
                f"was forecast {STEP_MIN * ago} minutes earlier"
            )
    return f"{_course(findings)}, in a way that does not fit this person's insulin, food and sensor"


def _course(findings: Findings) -> str:
    """Return how the readings moved in the last two hours."""
    known_at = np.flatnonzero(findings.readings.present)
    first = known_at[np.searchsorted(known_at, known_at[-1] - 2 * STEPS_PER_HOUR)]
    return (
        f"glucose went from {findings.readings.mg_dl[first]:.0f} mg/dL to {findings.reading_text()} in "
        f"{STEP_MIN * (known_at[-1] - first)} minutes"
    )

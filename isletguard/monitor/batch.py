"""Runs a monitor over a recorded trace, as if it came a step at a time."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, Integers, Signals
from isletguard.monitor.monitor import Monitor, Verdict

COLUMNS = ["forecast_5_mg_dl", "forecast_30_mg_dl", "score", "alert", "status", "signal"]
WITH_DRIFT = [*COLUMNS, "drift", "drifted"]


def watch(
    monitor: Monitor,
    signals: Signals,
    steps: Integers,
    advance: Callable[[], None],
    columns: Sequence[str] = COLUMNS,
) -> pd.DataFrame:
    """Step the monitor through the signals, and return a row of verdicts for each of `steps`.

    `steps` may repeat, skip and come in any order. An alert or a drift at a step that was skipped is shown
    in the next row, and at a repeated step only once. Step -1 stands for a row that has no time.
    """
    values = np.stack([getattr(signals, name) for name in CHANNELS], axis=-1)
    rows: dict[int, dict[str, object]] = {-1: {"alert": False, "status": "gap", "drift": False}}
    expected = 0

    def judge(step: int) -> Verdict:
        return monitor.step(**dict(zip(CHANNELS, values[step].tolist(), strict=True)))

    for step in np.unique(steps[steps >= 0]).tolist():
        # After a day of silence, more of it changes nothing.
        silence = [judge(skipped) for skipped in range(expected, min(step, expected + STEPS_PER_DAY))]
        verdict = judge(step)
        alerting = next((each for each in (*silence, verdict) if each.alert), verdict)
        drift = any(each.drift for each in (*silence, verdict))
        rows[step] = asdict(verdict) | {"alert": alerting.alert, "signal": alerting.signal, "drift": drift}
        expected = step + 1
        advance()
    frame = pd.DataFrame([rows[step] for step in steps.tolist()], columns=WITH_DRIFT)
    for event in ("alert", "drift"):
        frame[event] = (frame[event] & ~pd.Series(steps).duplicated()).astype(int)
    frame["drifted"] = frame.drifted.astype("Int8")
    decimals = dict(zip(COLUMNS, (1, 1, 3), strict=False))
    return frame.astype(dict.fromkeys(decimals, float)).round(decimals)[list(columns)]

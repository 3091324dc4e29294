"""Runs a monitor over a recorded trace, as if it came a step at a time."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from isletguard.core.signals import CHANNELS, Integers, Signals
from isletguard.monitor.monitor import Monitor, Verdict, with_missed_alert

COLUMNS = ["forecast_5_mg_dl", "forecast_30_mg_dl", "score", "alert", "status", "signal"]
WITH_DRIFT = [*COLUMNS, "drift", "drifted"]
ALL_COLUMNS = [*WITH_DRIFT, "reason", "check"]


def watch(
    monitor: Monitor,
    signals: Signals,
    steps: Integers,
    advance: Callable[[], None],
    columns: Sequence[str] = COLUMNS,
) -> pd.DataFrame:
    """Step the monitor through the signals, and return a row of verdicts for each of `steps`.

    `steps` may repeat, skip and come in any order. An alert at a step that was skipped is shown
    in the next row, and an alert or a drift at a repeated step only once.
    Step -1 stands for a row that has no time.
    """
    values = np.stack([getattr(signals, name) for name in CHANNELS], axis=-1)
    rows: dict[int, dict[str, object]] = {
        -1: {"alert": False, "status": "gap", "drift": False, "check": False}
    }
    filled, expected = ~np.isnan(values).all(axis=-1), 0

    def judge(step: int, skipped: int, missed: Verdict | None) -> Verdict:
        missed = monitor.skip(skipped) or missed
        verdict = monitor.step(**dict(zip(CHANNELS, values[step].tolist(), strict=True)))
        return with_missed_alert(verdict, missed)

    for step in np.unique(steps[steps >= 0]).tolist():
        # A step without a row can still hold amounts that became known late.
        missed = None
        for held in (expected + np.flatnonzero(filled[expected:step])).tolist():
            verdict = judge(held, held - expected, missed)
            missed, expected = verdict if verdict.alert else None, held + 1
        rows[step] = asdict(judge(step, step - expected, missed))
        expected = step + 1
        advance()
    frame = pd.DataFrame([rows[step] for step in steps.tolist()], columns=ALL_COLUMNS)
    for event in ("alert", "drift"):
        frame[event] = (frame[event] & ~pd.Series(steps).duplicated()).astype(int)
    frame["check"] = frame.check.astype(int)
    frame["drifted"] = frame.drifted.astype("Int8")
    decimals = dict(zip(COLUMNS, (1, 1, 3), strict=False))
    return frame.astype(dict.fromkeys(decimals, float)).round(decimals)[list(columns)]

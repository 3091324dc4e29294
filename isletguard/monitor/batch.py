"""Runs a monitor over a recorded trace, as if it came a step at a time."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import pandas as pd

from isletguard.core.progress import Stage
from isletguard.core.signals import CHANNELS, Integers, Signals
from isletguard.fl.detectors.manifest import Detector
from isletguard.monitor.baseline import Baseline
from isletguard.monitor.monitor import Monitor
from isletguard.monitor.verdict import COLUMNS, DECIMALS, Verdict, with_missed_prompt
from isletguard.records import Person


def judge_person(
    detector: Detector, person: Person, baseline: Person | None, stage: Stage
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the time and the verdict of each of a person's rows, and the monitor's remarks."""
    start = person.start.timestamp(), person.start.tz is not None
    monitor = Monitor(detector, baseline, Baseline.of(baseline).steps_from(*start) if baseline else 0)
    with stage("detect", person.signals.steps - person.steps_without_a_row) as advance:
        rows = judge_rows(monitor, person.signals, person.row_steps, advance)
    rows.insert(0, "time", person.row_times())
    return rows, monitor.remarks


def judge_rows(
    monitor: Monitor, signals: Signals, steps: Integers, advance: Callable[[], None] = lambda: None
) -> pd.DataFrame:
    """Step the monitor through the signals, and return a row of verdicts for each of `steps`.

    `steps` may repeat, skip and come in any order. An alert or a request at a step that was skipped is shown
    in the next row. At a repeated step they are shown only once, as is a drift.
    Step -1 stands for a row that has no time.
    """
    values = np.stack([getattr(signals, name) for name in CHANNELS], axis=-1)
    rows: dict[int, dict[str, object]] = {
        -1: {"alert": False, "status": "gap", "drift": False, "check": False}
    }
    filled, expected = ~np.isnan(values).all(axis=-1), 0

    def judge(step: int, skipped: int, missed: Verdict | None) -> Verdict:
        if later := monitor.skip(skipped):
            missed = with_missed_prompt(later, missed)
        verdict = monitor.step(**dict(zip(CHANNELS, values[step].tolist(), strict=True)))
        return with_missed_prompt(verdict, missed)

    for step in np.unique(steps[steps >= 0]).tolist():
        # A step without a row can still hold amounts that became known late.
        missed = None
        for held in (expected + np.flatnonzero(filled[expected:step])).tolist():
            missed, expected = judge(held, held - expected, missed), held + 1
        rows[step] = asdict(judge(step, step - expected, missed))
        expected = step + 1
        advance()
    frame = pd.DataFrame([rows[step] for step in steps.tolist()], columns=COLUMNS)
    for event in ("alert", "drift", "check"):
        frame[event] = (frame[event] & ~pd.Series(steps).duplicated()).astype(int)
    frame["drifted"] = frame.drifted.astype("Int8")
    return frame.astype(dict.fromkeys(DECIMALS, float)).round(DECIMALS)

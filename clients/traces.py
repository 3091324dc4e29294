"""The trace: one person's signals as a CSV on a five-minute grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from clients.tables import Table, read_table
from clients.times import read_times
from fl.signals import CHANNELS, LIMITS, STEP_MIN, STEPS_PER_DAY, Floats, Integers, Signals
from fl.values import InputError

SIMULATED_START = np.datetime64("2026-01-01T00:00")
MAX_DAYS = 3700
_STEP = pd.Timedelta(minutes=STEP_MIN)
_TRUTH = "true_glucose_mg_dl"
_NO_ATTACK = ("0", "0.0", "false", "no", "none", "normal", "benign", "na", "n/a", "nan", "null", "-")
_REQUIRED = ("time", "glucose_mg_dl")


@dataclass(frozen=True)
class Trace:
    """A file's rows laid on the grid. Steps that have no row are unknown."""

    signals: Signals
    times: pd.DatetimeIndex  # of each row, in the file's order
    steps: Integers  # likewise
    attack: np.ndarray | None  # by step: the attack's name, or empty
    true_glucose_mg_dl: Floats


def read_trace(path: Path) -> Trace:
    table = read_table(path, _REQUIRED, [*CHANNELS[1:], _TRUTH, "attack"])
    times = read_times(table, "time")
    steps = np.asarray((times - times.min()) / _STEP).round().astype(int)
    if steps.max() >= MAX_DAYS * STEPS_PER_DAY:
        raise InputError(
            f"{path} runs from {times.min()} to {times.max()}, over the limit of {MAX_DAYS} days"
        )
    signals = Signals.unknown(steps.max() + 1)
    for name in filter(table.__contains__, CHANNELS):
        _lay(table, name, LIMITS[name], steps, getattr(signals, name))
    truth = np.full(signals.steps, np.nan)
    if _TRUTH in table:
        _lay(table, _TRUTH, (0, 5000), steps, truth)
    return Trace(signals, times, steps, _labels(table, steps) if "attack" in table else None, truth)


def _labels(table: Table, steps: Integers) -> np.ndarray:
    """Rows missing in the midst of an attack belong to it."""
    names = table.cells["attack"].str.lower()
    labels = pd.Series(None, range(steps.max() + 1), object)
    labels.iloc[steps] = names.mask(names.isin(_NO_ATTACK), "").to_numpy()
    return labels.ffill().where(labels.ffill() == labels.bfill(), "").to_numpy()


def _lay(table: Table, name: str, limits: tuple[float, float], steps: Integers, grid: Floats) -> None:
    """A repeated row counts once; two rows that differ cannot share a step."""
    values = table.numbers(name, *limits)
    grid[steps] = values
    if (differs := ~np.isclose(grid[steps], values, 0, 0, equal_nan=True)).any():
        raise table.error(
            "time",
            differs,
            f"shares its five minutes with a row that has another {name}; "
            "keep one row a step, and give UTC offsets if the clock changed",
        )


def trace_frame(
    signals: Signals, extra: Mapping[str, np.ndarray] | None = None, first_step: int = 0
) -> pd.DataFrame:
    """Signals as a trace's columns, on the simulator's calendar."""
    times = SIMULATED_START + (first_step + np.arange(signals.steps)) * np.timedelta64(STEP_MIN, "m")
    columns = {name: getattr(signals, name) for name in CHANNELS}
    return pd.DataFrame({"time": np.datetime_as_string(times, "s"), **columns, **(extra or {})})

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

SIMULATED_START = pd.Timestamp("2026-01-01")
MAX_DAYS = 3700
_STEP = pd.Timedelta(minutes=STEP_MIN)
_REQUIRED = ("time", "glucose_mg_dl")


@dataclass(frozen=True)
class Trace:
    """A file's rows laid on the grid. Steps that have no row are unknown."""

    signals: Signals
    times: pd.DatetimeIndex  # of each row, in the file's order
    steps: Integers  # likewise
    attack: np.ndarray  # by step: the attack's name, or empty


def read_trace(path: Path) -> Trace:
    table = read_table(path, _REQUIRED, [*CHANNELS[1:], "attack"])
    times = read_times(table, "time")
    steps = np.asarray((times - times.min()) / _STEP).round().astype(int)
    if steps.max() >= MAX_DAYS * STEPS_PER_DAY:
        raise InputError(
            f"{path} runs from {times.min()} to {times.max()}, over the limit of {MAX_DAYS} days"
        )
    signals = Signals.unknown(steps.max() + 1)
    for name in filter(table.__contains__, CHANNELS):
        _lay(table, name, steps, getattr(signals, name))
    attack = np.full(signals.steps, "", object)
    if "attack" in table:
        labels = table.cells["attack"]
        attack[steps] = labels.mask(labels.str.lower().isin(["0", "0.0", "false", "no", "none"]), "")
    return Trace(signals, times, steps, attack)


def _lay(table: Table, name: str, steps: Integers, grid: Floats) -> None:
    """A repeated row counts once; two rows that differ cannot share a step."""
    values = table.numbers(name, *LIMITS[name])
    grid[steps] = values
    if (differs := ~np.isclose(grid[steps], values, 0, 0, equal_nan=True)).any():
        raise table.error(
            "time",
            differs,
            f"shares its five minutes with a row that has another {name}; "
            "keep one row a step, and give UTC offsets if the clock changed",
        )


def trace_frame(signals: Signals, extra: Mapping[str, np.ndarray] | None = None) -> pd.DataFrame:
    """Simulated signals as a trace's columns."""
    times = pd.date_range(SIMULATED_START, periods=signals.steps, freq=_STEP).strftime("%Y-%m-%dT%H:%M:%S")
    return pd.DataFrame(
        {"time": times, **{name: getattr(signals, name) for name in CHANNELS}, **(extra or {})}
    )

"""Reads and writes the trace: one person's signals as a CSV on a five-minute grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.core.signals import (
    CHANNELS,
    LIMITS,
    OPTIONAL_CHANNELS,
    STEP_MIN,
    STEPS_PER_DAY,
    Flags,
    Floats,
    Integers,
    Signals,
)
from isletguard.records.tables import InputTable, Texts, read_table
from isletguard.records.times import Times, read_times, to_index, to_text

SIMULATED_START = np.datetime64("2026-01-01T00:00")
MAX_DAYS = 3700
STEP_S = 60 * STEP_MIN
TRUTH = "true_glucose_mg_dl"
LONG_ACTING = "long_acting_u"
OUT_OF_RANGE = "out_of_range"
METER, METER_MMOL = "meter_mg_dl", "meter_mmol_l"
# For each of these amounts, the column that says how many minutes after its row it became known.
LATE = {"basal_u": "basal_late_min", "bolus_u": "bolus_late_min", "carbs_g": "carbs_late_min"}
NUMBER_LIMITS: Mapping[str, tuple[float, float]] = {
    **LIMITS,
    LONG_ACTING: (0, 300),
    TRUTH: (0, 5000),
    **dict.fromkeys(LATE.values(), (0, np.inf)),
}
_NOTHING = ("0", "0.0", "false", "no", "none", "normal", "benign", "na", "n/a", "nan", "null", "-")
_SIDES = {"low": -1.0, "high": 1.0, "-1": -1.0, "1": 1.0, "-1.0": -1.0, "1.0": 1.0}
_REQUIRED = ("time", "glucose_mg_dl")
EVENTS = ("bolus_u", "carbs_g", LONG_ACTING)


@dataclass(frozen=True)
class Trace:
    """A file's rows laid on the grid. Steps that have no row are unknown."""

    signals: Signals  # as a monitor could have known them
    times: pd.DatetimeIndex  # of each row, in the file's order
    steps: Integers  # likewise
    attack: np.ndarray | None  # by step: the attack's name, or empty
    true_glucose_mg_dl: Floats


def read_trace(path: Path) -> Trace:
    """Read a trace, refusing any cell that cannot be used. `read_person` sets such cells aside instead."""
    table = read_table(path, _REQUIRED, [*NUMBER_LIMITS, "attack"])
    times = read_times(table, "time")
    if (timeless := np.isnan(times.seconds)).any():
        raise table.error("time", timeless, "is not a time like the others")
    check_span(str(path), times)
    steps = steps_of(times.seconds)
    columns = {}
    for name in filter(table.__contains__, NUMBER_LIMITS):
        values = _checked_sides(table) if name == OUT_OF_RANGE else table.numbers(name, *NUMBER_LIMITS[name])
        columns[name] = np.full(steps.max() + 1, np.nan)
        columns[name][steps] = values
        if (differs := ~np.isclose(columns[name][steps], values, 0, 0, equal_nan=True)).any():
            raise table.error(
                "time",
                differs,
                f"shares its five minutes with a row that has another {name}; "
                "keep one row a step, or pass the file through isletguard import",
            )
    attack = lay_labels(attack_names(table), steps, steps.max() + 1) if "attack" in table else None
    truth = columns.get(TRUTH, np.full(steps.max() + 1, np.nan))
    return Trace(as_known(columns), to_index(times.seconds, times.zoned), steps, attack, truth)


def _checked_sides(table: InputTable) -> Floats:
    sides, unread = read_sides(table)
    if unread.any():
        raise table.error(OUT_OF_RANGE, unread, "is neither low nor high")
    if (both := ~np.isnan(sides) & ~np.isnan(table.numbers_and_text("glucose_mg_dl")[0])).any():
        raise table.error(OUT_OF_RANGE, both, "stands beside a value; leave glucose_mg_dl empty there")
    return sides


def read_sides(table: InputTable) -> tuple[Floats, Flags]:
    """Return `out_of_range` as -1 for low, 1 for high and NaN otherwise, and which cells hold other text."""
    words = pd.Series(table.words(OUT_OF_RANGE))
    sides = words.map(_SIDES).to_numpy(float)
    return sides, np.isnan(sides) & ~words.isin(("", *_NOTHING)).to_numpy()


def side_names(sides: Floats) -> Texts:
    """Return the cells of `out_of_range`: `low`, `high` or empty."""
    return np.select([sides < 0, sides > 0], ["low", "high"], "").astype(object)


def check_span(what: str, times: Times) -> None:
    """Refuse times that span `MAX_DAYS` or more."""
    ends_s = np.array([np.nanmin(times.seconds), np.nanmax(times.seconds)])
    if ends_s[1] - ends_s[0] >= MAX_DAYS * STEPS_PER_DAY * STEP_S:
        first, last = to_text(ends_s, times.zoned)
        raise InputError(f"{what} runs from {first} to {last}, over the limit of {MAX_DAYS} days")


def steps_of(seconds: Floats) -> Integers:
    """Return each row's step: the grid starts at the earliest row, and others snap to the nearest step."""
    return np.floor((seconds - seconds.min()) / STEP_S + 0.5).astype(int)


def as_known(columns: Mapping[str, Floats]) -> Signals:
    """Return a trace's columns as a monitor could have known them, with late amounts moved later.

    Each moves to when it was known. A late bolus or meal leaves a zero behind, since a blank would announce
    it. Basal is a rate, so where the amounts of two steps become known at once, the newer one is kept.
    """
    steps = len(columns["glucose_mg_dl"])
    known = {name: columns.get(name, np.full(steps, np.nan)) for name in CHANNELS}
    for name, late in LATE.items():
        if late not in columns:
            continue
        amounts = known[name]
        at = np.arange(steps) + np.ceil(np.nan_to_num(columns[late]).clip(0, 1e8) / STEP_MIN).astype(int)
        arrives = ~np.isnan(amounts) & (at < steps)
        if name in EVENTS:
            moved = np.bincount(at[arrives], amounts[arrives], steps).astype(float)
            known[name] = np.where(np.isnan(amounts) & (moved == 0), np.nan, moved.clip(*LIMITS[name]))
        else:
            known[name] = np.full(steps, np.nan)
            known[name][at[arrives]] = amounts[arrives]
    return Signals(**known)


def attack_names(table: InputTable) -> Texts:
    """Return each row's attack label in lower case, and empty where it means no attack."""
    names = table.words("attack")
    return np.where(pd.Series(names).isin(_NOTHING), "", names)


def lay_labels(names: Texts, steps: Integers, length: int) -> Texts:
    """Return the attack label of each step. Rows missing in the midst of an attack belong to it."""
    labels = pd.Series(None, range(length), object)
    labels.iloc[steps] = names
    return labels.ffill().where(labels.ffill() == labels.bfill(), "").to_numpy()


def trace_frame(
    signals: Signals, extra: Mapping[str, np.ndarray] | None = None, first_step: int = 0
) -> pd.DataFrame:
    """Return signals as a trace's columns, on the simulator's calendar, without empty optional ones."""
    times = SIMULATED_START + (first_step + np.arange(signals.steps)) * np.timedelta64(STEP_MIN, "m")
    columns = {name: getattr(signals, name) for name in CHANNELS}
    for name in OPTIONAL_CHANNELS:
        if np.isnan(columns[name]).all():
            del columns[name]
    if OUT_OF_RANGE in columns:
        columns[OUT_OF_RANGE] = side_names(columns[OUT_OF_RANGE])
    return pd.DataFrame({"time": np.datetime_as_string(times, "s"), **columns, **(extra or {})})

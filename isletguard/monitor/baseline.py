"""Prepares a person's baseline for a monitor, and tells whether the signals that follow are that person's."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd

from isletguard.core.errors import InputError
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Floats, Signals
from isletguard.fl.detectors.episodes.features import WARM_UP_STEPS
from isletguard.fl.detectors.episodes.scoring import MAX_DAYS
from isletguard.monitor.sensor import SensorReadings
from isletguard.records import Person, ReadOptions, read_person
from isletguard.records.traces import STEP_S

BaselineSource = str | PathLike[str] | pd.DataFrame | Person
REMEMBERED_STEPS = 90 * STEPS_PER_DAY  # for recognising a replay
# How far a figure must lie beyond all that the baseline shows to be plainly another person's.
_BASAL_FACTOR, _BOLUS_FACTOR, _GLUCOSE_FACTOR = 1.4, 1.15, 1.4
_RANGE_MG_DL, _LEAST_STEPS = (100, 180), 4 * STEPS_PER_HOUR
_LEAST_MEALS, _LEAST_BASELINE_MEALS = 2, 5


def read_baseline(source: BaselineSource, options: ReadOptions) -> Person:
    """Read a baseline from a file, a folder or a DataFrame with the columns of one."""
    if isinstance(source, Person):
        return source
    if isinstance(source, str | PathLike):
        return read_person([Path(source)], options)
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"`baseline=` is a {type(source).__name__}; give a path, a DataFrame or a Person")
    if isinstance(source.index, pd.DatetimeIndex) or source.index.name == "time":
        source = source if "time" in source else source.rename_axis("time").reset_index()
    with TemporaryDirectory() as folder:
        path = Path(folder, "baseline.csv")
        source.to_csv(path, index=False)
        try:
            return read_person([path], options)
        except InputError as error:
            raise InputError(str(error).replace(str(path), "the DataFrame in `baseline=`")) from None


@dataclass(frozen=True)
class Baseline:
    """Holds a person's attack-free history."""

    signals: Signals
    attacked_steps: int = 0  # that were labelled, and are unknown in `signals`
    end_s: float | None = None  # the time after its last step
    zoned: bool = False

    @classmethod
    def of(cls, source: Signals | Person) -> Self:
        """Take the history without the steps that are labelled as attacks, and without gaps at its end."""
        signals = source.signals if isinstance(source, Person) else source
        attacked = np.zeros(signals.steps, bool)
        if isinstance(source, Person) and source.attack is not None:
            attacked = source.attack != ""
        signals = signals.map(lambda values: np.where(attacked, np.nan, values))
        if covered_steps(signals) < WARM_UP_STEPS:
            outside = " outside its labelled attacks" if attacked.any() else ""
            raise InputError(
                f"the baseline has less than two hours of readings{outside}; give five days, or none"
            )
        end = np.flatnonzero(SensorReadings(signals).present)[-1] + 1
        end = signals.steps if signals.steps - end < STEPS_PER_DAY else int(end)
        signals = signals[max(end - REMEMBERED_STEPS, 0) : end]
        if not isinstance(source, Person):
            return cls(signals)
        return cls(
            signals, int(attacked.sum()), source.start.timestamp() + STEP_S * end, source.start.tz is not None
        )

    @property
    def latest(self) -> Signals:
        """The days that a model is calibrated on."""
        return self.signals[-MAX_DAYS * STEPS_PER_DAY :]

    def steps_from(self, time_s: float, zoned: bool) -> int:
        """Return how many of the last steps may lie at or after a time, with a day for an unknown zone."""
        if self.end_s is None:
            return 0
        doubt = STEPS_PER_DAY if zoned != self.zoned else 0
        return int(np.clip(np.ceil((self.end_s - time_s) / STEP_S) + doubt, 0, self.signals.steps))


def covered_steps(signals: Signals) -> int:
    """Count the steps that have a reading, or lie between two of a slow sensor."""
    return int(np.count_nonzero(~np.isnan(SensorReadings(signals).filled_mg_dl()))) if signals.steps else 0


def span_text(steps: int) -> str:
    """Return a number of steps as hours or days."""
    if steps < 2 * STEPS_PER_DAY:
        return f"{steps / STEPS_PER_HOUR:.0f} hours"
    return f"{steps / STEPS_PER_DAY:.1f} days"


def insulin_misfits(baseline: Signals, seen: Signals) -> Iterator[str]:
    """Yield the ways in which the insulin in `seen` is plainly not that of the baseline's person."""
    if figures := _beyond(_basal_in_range_u_per_h(baseline), _basal_in_range_u_per_h(seen), _BASAL_FACTOR):
        yield "basal insulin is {:.2f} U/h here and {:.2f} U/h there".format(*figures)
    usual, now = (_grams_per_unit(each) for each in (baseline, seen))
    if len(usual) < _LEAST_BASELINE_MEALS or len(now) < _LEAST_MEALS:
        return
    if now.min() > _BOLUS_FACTOR * usual.max() or now.max() < usual.min() / _BOLUS_FACTOR:
        yield f"a unit covers {np.median(now):.0f} g of food here and {np.median(usual):.0f} g there"


def glucose_misfits(baseline: Signals, seen: Signals) -> Iterator[str]:
    """Yield the ways in which the glucose in `seen` is plainly not that of the baseline's person."""
    if figures := _beyond(baseline.glucose_mg_dl, seen.glucose_mg_dl, _GLUCOSE_FACTOR):
        yield "median glucose is {:.0f} mg/dL here and {:.0f} mg/dL there".format(*figures)


def _beyond(usual: Floats, now: Floats, factor: float) -> tuple[float, float] | None:
    """Return both medians if that of `now` lies far beyond that of any stretch as long in `usual`."""
    now, usual = now[~np.isnan(now)], usual[~np.isnan(usual)]
    steps = min(len(now), STEPS_PER_DAY)
    if steps < _LEAST_STEPS or len(usual) < 3 * steps:
        return None
    medians = pd.Series(usual).rolling(steps).median()
    if medians.min() / factor <= np.median(now) <= medians.max() * factor:
        return None
    return float(np.median(now)), float(np.median(usual))


def _basal_in_range_u_per_h(signals: Signals) -> Floats:
    """Return the basal rate while readings are in range, since a controller follows forged ones too."""
    mg_dl = SensorReadings(signals).filled_mg_dl()
    rates: Floats = STEPS_PER_HOUR * signals.basal_u[(mg_dl >= _RANGE_MG_DL[0]) & (mg_dl <= _RANGE_MG_DL[1])]
    return rates


def _grams_per_unit(signals: Signals) -> Floats:
    meals = (signals.carbs_g > 0) & (signals.bolus_u > 0)
    ratios: Floats = signals.carbs_g[meals] / signals.bolus_u[meals]
    return ratios

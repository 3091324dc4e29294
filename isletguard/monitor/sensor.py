"""Works out a sensor's own interval, and gives a model five-minute readings from a sensor that has fewer.

Every function takes arrays with time last, of one row or many.
"""

from functools import cached_property

import numpy as np

from isletguard.core.sensor_limits import with_limits
from isletguard.core.signals import SENSOR_RANGE_MG_DL, STEPS_PER_HOUR, Flags, Floats, Integers, Signals

MAX_INTERVAL_STEPS = 3
# The interval is the commonest spacing of this long, so that dropped readings do not pass for a slow sensor.
INTERVAL_WINDOW_STEPS = 12 * STEPS_PER_HOUR
_NEVER = 10**6
_NOISE_MG_DL = 2.0
# For Low and for High: how far glucose can move to the limit in a step, and how long it is believed to stay.
_APPROACH_MG_DL, _STAY_STEPS = (15, 25), (4 * STEPS_PER_HOUR, 8 * STEPS_PER_HOUR)
_HOVER_STEPS = STEPS_PER_HOUR // 2


def recent_sum(values: Floats | Flags, steps: int) -> Floats:
    """Return at each step the sum of the last `steps` values."""
    sums: Floats = np.cumsum(values, axis=-1, dtype=float)
    sums[..., steps:] -= sums[..., :-steps].copy()
    return sums


def steps_since(events: Flags) -> Integers:
    """Return at each step how long ago the latest event was: zero at one, and very large before the first."""
    steps = np.arange(events.shape[-1])
    since: Integers = steps - np.maximum.accumulate(np.where(events, steps, -_NEVER), axis=-1)
    return since


def steps_since_before(events: Flags) -> Integers:
    """Return at each step how long ago the latest event before that step was."""
    return 1 + np.concatenate(
        [np.full((*events.shape[:-1], 1), _NEVER), steps_since(events)[..., :-1]], axis=-1
    )


def value_ago(values: Floats, ago: Integers) -> Floats:
    """Return at each step the value from `ago` steps before, or NaN if that is before the start."""
    at = np.arange(values.shape[-1]) - ago
    return np.where(at < 0, np.nan, np.take_along_axis(values, np.maximum(at, 0), axis=-1))


class SensorReadings:
    """Holds a sensor's readings, with Low and High at its limits, and how they are spaced."""

    def __init__(self, signals: Signals) -> None:
        self.mg_dl = with_limits(signals).glucose_mg_dl
        self.present = ~np.isnan(self.mg_dl)
        self.age = steps_since(self.present)
        self.spacing = steps_since_before(self.present)
        spacings = np.where(self.present, self.spacing, 0)
        candidates = np.arange(1, MAX_INTERVAL_STEPS + 1).reshape(-1, *[1] * spacings.ndim)
        self.interval = 1 + recent_sum(spacings == candidates, INTERVAL_WINDOW_STEPS).argmax(axis=0)
        self.is_slow = self.interval > 1
        # A slow sensor's clock is not the grid's, so its readings can lie one step further apart.
        self.awaited = self.is_slow & ~self.present & (self.age <= self.interval)
        self.on_time = self.present & (self.spacing <= self.interval + self.is_slow)
        self.overdue = ~self.present & ~self.awaited

    @cached_property
    def stay(self) -> Floats:
        """The length of a stay at a limit that glucose approached plausibly, over the longest believed.

        It is NaN elsewhere. A stay takes in readings that hover near the limit, so that it is one stay.
        """
        stay = np.full(self.mg_dl.shape, np.nan)
        for side, limit_mg_dl in enumerate(SENSOR_RANGE_MG_DL):
            off_mg_dl, reach_mg_dl = np.abs(self.mg_dl - limit_mg_dl), _APPROACH_MG_DL[side]
            at_limit = off_mg_dl == 0
            if not at_limit.any():
                continue
            approached = self.on_time & (value_ago(off_mg_dl, self.spacing) <= reach_mg_dl * self.spacing)
            ended = (steps_since(at_limit) > _HOVER_STEPS) | (off_mg_dl > reach_mg_dl)
            begins = at_limit & (steps_since_before(ended) <= steps_since_before(at_limit))
            steps = steps_since(begins & approached)
            stay = np.where(steps < steps_since(ended), steps / _STAY_STEPS[side], stay)
        return stay

    @property
    def censored(self) -> Flags:
        """The steps of a believed stay. They hide how glucose moves, and look like a held sensor."""
        return self.stay < 1

    def for_model_mg_dl(self) -> Floats:
        """Return the filled readings without the censored ones."""
        return np.where(self.censored, np.nan, self.filled_mg_dl())

    def filled_mg_dl(self) -> Floats:
        """Return the readings with the steps between two of a slow sensor filled in.

        A filled step depends on the reading after it, so a model may be asked only at that reading. It gets
        a sensor's noise, since straight lines look forged and repeat each other by chance. The noise
        depends on their difference alone, so held and replayed readings stay so.
        """
        waited = steps_since_before(~self.awaited) == self.spacing
        filled, ends = self.mg_dl.copy(), np.nonzero(self.on_time & waited & (self.spacing > 1))
        spacing, last_mg_dl = self.spacing[ends], self.mg_dl[ends]
        change_mg_dl = last_mg_dl - self.mg_dl[(*ends[:-1], ends[-1] - spacing)]
        for ago in range(1, spacing.max(initial=0)):
            # The large factor is arbitrary. It makes the sine of a whole number look random.
            noise = np.sin(ago * 782.33 * change_mg_dl.round())
            values = (last_mg_dl - change_mg_dl * ago / spacing + _NOISE_MG_DL * noise).round()
            inside = ago < spacing
            filled[(*(rows[inside] for rows in ends[:-1]), ends[-1][inside] - ago)] = values[inside]
        return filled

"""Lays readings and doses on a grid whose times are the clock's multiples of five minutes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from isletguard.core.signals import SENSOR_RANGE_MG_DL, Flags, Floats, Integers
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.recording import Entries
from isletguard.records.times import HOUR_S
from isletguard.records.traces import STEP_S

# Sensors' clocks jitter, so a reading this soon after a grid time that has no reading is moved back to it.
# The allowance is larger within an unbroken run of readings.
_JITTER_S = 30
_JITTER_IN_A_RUN_S = 60
# Two readings this close in time are one, and must agree but for the rounding of mmol/L.
SAME_TIME_S = 45
_SAME_MG_DL = 2
_DECIMALS = 7


def reading_steps(time_s: Floats) -> Integers:
    """Return the step, counted from 1970, of each of these ordered times of readings.

    That is the grid time at or after the reading, or the one just before it if the sensor's clock jittered.
    """
    if not time_s.size:
        return np.empty(0, int)
    distinct_s, indices = np.unique(time_s, return_inverse=True)
    before = (distinct_s // STEP_S).astype(int)
    past_s = distinct_s - before * STEP_S
    since = np.diff(before, prepend=before[0] - 3)
    in_run = np.diff(distinct_s, prepend=-np.inf) <= STEP_S + _JITTER_IN_A_RUN_S
    near = past_s <= np.where(in_run, _JITTER_IN_A_RUN_S, _JITTER_S)
    # If the reading before lies in the step before, this grid time is free only if that one moved back too.
    follows = near & (past_s > 0) & (since == 1)
    decided = (past_s == 0) | (near & (since > 1))
    moves_back = decided[np.maximum.accumulate(np.where(follows, 0, np.arange(len(before))))]
    return (before + ~moves_back)[indices]


def _differ(mg_dl: Floats, other_mg_dl: Floats) -> Flags:
    """Return which readings disagree. Low and High agree with any value at or beyond their limit."""
    beyond = np.isinf(mg_dl) | np.isinf(other_mg_dl)
    one, other = (np.where(beyond, each.clip(*SENSOR_RANGE_MG_DL), each) for each in (mg_dl, other_mg_dl))
    return np.abs(one - other) > _SAME_MG_DL


@dataclass(frozen=True)
class Grid:
    """A run of five-minute steps, from `start_s` seconds since 1970."""

    start_s: float
    steps: int

    def step_of(self, time_s: Floats) -> Integers:
        """Return the step that each time lies in."""
        return ((time_s - self.start_s) // STEP_S).astype(int)

    def readings(self, entries: Entries, counts: ImportCounts) -> tuple[Floats, Floats]:
        """Return each step's newest reading, and when that was taken. The entries must be in order."""
        mg_dl, taken_s = np.full((2, self.steps), np.nan)
        steps = reading_steps(entries.start_s) - round(self.start_s / STEP_S)
        mg_dl[steps], taken_s[steps] = entries.value, entries.start_s
        simultaneous = taken_s[steps] - entries.start_s <= SAME_TIME_S
        disputed = np.zeros(self.steps, bool)
        disputed[steps[simultaneous & _differ(entries.value, mg_dl[steps])]] = True
        mg_dl[disputed] = taken_s[disputed] = np.nan
        counts.skip(SkipReason.CONFLICT, disputed[steps])
        counts.skip(SkipReason.SAME_STEP, np.sum(~disputed[steps]) - np.sum(~np.isnan(mg_dl)))
        return mg_dl, taken_s

    def touched(self, entries: Entries) -> Flags:
        """Return for each step whether any of the entries lies in it."""
        first = self.step_of(entries.start_s)
        after = np.maximum(first + 1, -((self.start_s - entries.end_s) // STEP_S).astype(int))
        opened, closed = (
            np.bincount(at.clip(0, self.steps), minlength=self.steps + 1) for at in (first, after)
        )
        return np.cumsum(opened - closed)[:-1] > 0

    def amounts(self, entries: Entries) -> Floats:
        """Return each step's total, with every amount spread evenly from its start to its end."""
        entries = entries[entries.value > 0]
        first = self.step_of(entries.start_s)
        last = np.maximum(first, -((self.start_s - entries.end_s) // STEP_S).astype(int) - 1)
        sums = np.bincount(first, np.where(first == last, entries.value, 0), self.steps).astype(float)
        long, first, last = entries[first < last], first[first < last], last[first < last]
        per_s = long.value / (long.end_s - long.start_s)
        sums += np.bincount(first, per_s * (self.start_s + (first + 1) * STEP_S - long.start_s), self.steps)
        sums += np.bincount(last, per_s * (long.end_s - self.start_s - last * STEP_S), self.steps)
        whole = first + 1 < last
        changes = np.bincount(first[whole] + 1, per_s[whole], self.steps) - np.bincount(
            last[whole], per_s[whole], self.steps
        )
        return np.abs(np.round(sums + STEP_S * np.cumsum(changes), _DECIMALS))

    def basal_u(self, rates: Entries, counts: ImportCounts) -> Floats:
        """Return each step's basal insulin, or NaN where no rate covers it.

        Each rate holds to its end or to the next one. The entries must be distinct and in order.
        """
        together = np.diff(rates.start_s) == 0
        clashes = together & (np.diff(rates.value) != 0)
        disputed = np.isin(rates.start_s, rates.start_s[1:][clashes])
        counts.skip(SkipReason.CONFLICT, disputed & ~np.isnan(rates.value))
        end_s = np.minimum(rates.end_s, np.append(rates.start_s[1:], np.inf))
        amounts_u = rates.value * (end_s - rates.start_s) / HOUR_S
        usable = ~disputed & ~np.isnan(amounts_u) & (end_s > rates.start_s)
        spans = Entries.over(rates.start_s, end_s, amounts_u)[usable]
        return np.where(self.touched(spans), self.amounts(spans), np.nan)

    def late_min(self, entries: Entries, taken_s: Floats) -> Floats:
        """Return how many minutes late each step's amounts are known, given when its reading was taken.

        A dose that follows a reading can be the answer to it, so it may not be seen a step before it.
        """
        entries = entries[entries.value > 0]
        known = self.step_of(entries.known_s)
        next_taken_s = np.append(taken_s, np.nan)[np.minimum(known + 1, self.steps)]
        steps = self.step_of(entries.start_s)
        waits = pd.Series(known + (entries.known_s >= next_taken_s) - steps).groupby(steps).max()
        late_min = np.zeros(self.steps)
        late_min[waits.index] = waits.to_numpy() * STEP_S / 60
        return late_min

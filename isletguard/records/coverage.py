"""Finds when a log of insulin or meals was being kept.

Within those spans, no entry means no dose or meal. Outside them it means unknown.
"""

import numpy as np

from isletguard.records.recording import Entries, Recording
from isletguard.records.times import DAY_S, HOUR_S

# A closed loop logs every few minutes, so a far shorter silence means that its log is missing.
_BUSY_EVERY_S = HOUR_S / 4
_BUSY_ENTRIES = 12
_EVERY_ROW_SHARE = 0.9  # a table with carbohydrate on this share of its rows means its zeros

Span = tuple[float, float]


def insulin_log(recording: Recording, sensed: Span) -> Entries:
    """Return the spans in which insulin was logged. `sensed` is the span of the person's readings."""
    if recording.exact_activity:
        return recording.activity
    signs = Entries.joined([recording.activity, recording.basal_u_per_h, recording.bolus_u]).in_order()
    intervals_s = np.diff(signs.start_s)
    intervals_s = intervals_s[intervals_s > 0]
    if intervals_s.size >= _BUSY_ENTRIES and np.median(intervals_s) <= _BUSY_EVERY_S:
        return _runs(signs, 6 * HOUR_S, HOUR_S / 2, sensed)
    return _runs(signs, DAY_S, DAY_S / 2, sensed)


def meal_log(recording: Recording, sensed: Span) -> Entries:
    """Return the spans in which meals were logged.

    People stop logging meals while their pumps go on, and a pump then notes 0 g beside each bolus.
    """
    meals = recording.carbs_g
    if recording.continuous and len(meals) < _EVERY_ROW_SHARE * len(recording.glucose_mg_dl):
        meals = meals[meals.value != 0]
    return _runs(meals.in_order(), 2 * DAY_S, DAY_S, sensed)


def _runs(signs: Entries, silence_s: float, margin_s: float, sensed: Span) -> Entries:
    """Return the stretches of entries that have no gap longer than `silence_s`.

    They are extended to the first and last reading if those lie within `margin_s`.
    """
    if not len(signs):
        return signs
    reached_s = np.maximum.accumulate(signs.end_s)
    breaks = np.flatnonzero(signs.start_s[1:] - reached_s[:-1] > silence_s)
    start_s, end_s = signs.start_s[np.append(0, breaks + 1)], reached_s[np.append(breaks, -1)]
    if 0 < start_s[0] - sensed[0] <= margin_s:
        start_s[0] = sensed[0]
    if 0 < sensed[1] - end_s[-1] <= margin_s:
        end_s[-1] = sensed[1]
    return Entries.over(start_s, end_s)

"""Works out a pump's basal from its log of scheduled rates, temporary basals and suspensions."""

from dataclasses import replace

import numpy as np

from isletguard.core.signals import Flags, Floats
from isletguard.records.grid import reading_steps
from isletguard.records.recording import Entries
from isletguard.records.times import DAY_S, without_strays
from isletguard.records.traces import STEP_S


def log_end_s(readings: Entries, event_s: Floats) -> float:
    """Return when a device's log ends: with the step of its last reading or event.

    A few rows more than a year after the rest come from a wrong clock, and no rate holds until them.
    """
    steps = np.sort(np.concatenate([reading_steps(np.sort(readings.start_s)), event_s // STEP_S]))
    return float(without_strays(steps * float(STEP_S)).max(initial=-np.inf) + STEP_S)


def until_next(entries: Entries) -> Entries:
    """Return the entries by time, each ended by the next. Of two at one time, the one given later stands."""
    ordered = entries[np.argsort(entries.start_s, kind="stable")]
    end_s = np.minimum(ordered.end_s, np.append(ordered.start_s[1:], np.inf))
    return replace(ordered, end_s=end_s)[end_s > ordered.start_s]


def suspensions(time_s: Floats, resumes: Flags) -> Entries:
    """Return a rate of zero from each change of state that is no resumption to the next, at most a day."""
    return until_next(Entries.over(time_s, time_s + np.where(resumes, 0, DAY_S)))


def value_at(spans: Entries, time_s: Floats, otherwise: Floats | float = np.nan) -> Floats:
    """Return the value in force at each time. The spans must be as `until_next` gives them."""
    indices = np.searchsorted(spans.start_s, time_s, "right") - 1
    holds = time_s < np.append(spans.end_s, -np.inf)[indices]
    return np.where(holds, np.append(spans.value, np.nan)[indices], otherwise)


def delivered(
    schedule: Entries, *overrides: Entries, shares: Entries | None = None, until_s: float
) -> Entries:
    """Return the rates in U/h that result from a schedule, up to `until_s`.

    `shares` multiply the schedule, and each of `overrides` replaces all before it. All of them must be as
    `until_next` gives them.
    """
    shares = shares or Entries.none()
    bounds_s = [bound for spans in (schedule, shares, *overrides) for bound in (spans.start_s, spans.end_s)]
    edges_s = np.unique(np.concatenate(bounds_s).clip(max=until_s))
    start_s, end_s = edges_s[:-1], edges_s[1:]
    share = value_at(shares, start_s, 1)
    u_per_h = np.where(share == 0, 0, share * value_at(schedule, start_s))
    for spans in overrides:
        u_per_h = value_at(spans, start_s, u_per_h)
    return Entries.over(start_s, end_s, u_per_h)[~np.isnan(u_per_h)]


def temporary(basals: Entries, is_share: Flags) -> tuple[Entries, Entries]:
    """Split temporary basals, of which each ends the one before, into rates and shares of the schedule.

    A pump can log one twice, as programmed and as it ran, so of two at one time the shorter stands.
    """
    order = np.lexsort((-basals.end_s, basals.start_s))
    rows = until_next(replace(basals, value=np.arange(len(basals), dtype=float))[order])
    indices = rows.value.astype(int)
    ran = replace(rows, value=basals.value[indices])
    return ran[~is_share[indices]], ran[is_share[indices]]

"""Merges the recordings of one person, one for each format, into a trace's columns."""

from collections.abc import Mapping, Sequence

import numpy as np

from isletguard.core.signals import STEP_MIN, Flags, Floats
from isletguard.records import coverage, finger_sticks, repeats
from isletguard.records.grid import Grid, reading_steps
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.recording import Entries, Recording
from isletguard.records.traces import LATE, LONG_ACTING, METER, STEP_S

_SAME_STICK_MG_DL = 1  # the rounding of mmol/L
_AMOUNT_NAMES = {"basal_u": "basal", "bolus_u": "bolus insulin", "carbs_g": "carbohydrate"}


def extent(recordings: Sequence[Recording]) -> coverage.Span:
    """Return the first and the last grid time that a reading or a dose needs."""
    steps: list[float] = []
    for recording in recordings:
        for name, entries in recording.entries():
            if name.endswith("mg_dl") and len(entries):
                steps += reading_steps(entries.start_s)[[0, -1]].tolist()
            elif name != "activity" and len(entries):
                last_s = np.maximum(entries.start_s, entries.end_s - 1e-3).max()
                steps += [entries.start_s.min() // STEP_S, last_s // STEP_S]
    return min(steps, default=np.inf) * STEP_S, max(steps, default=-np.inf) * STEP_S


def merge(
    recordings: Sequence[Recording], grid: Grid, sensed: coverage.Span, counts: ImportCounts
) -> dict[str, Floats]:
    """Return a trace's columns from all the recordings.

    Where two formats give glucose or basal for one step, the earlier in the sequence is kept. Glucose can be
    `LOW` or `HIGH`.
    """
    sensors = [each.glucose_mg_dl for each in recordings] + [each.scans_mg_dl for each in recordings]
    mg_dl, taken_s = _glucose(sensors, grid, counts)
    columns = {"glucose_mg_dl": mg_dl, METER: _finger_sticks(recordings, grid, counts)}
    columns["basal_u"], columns[LATE["basal_u"]] = _basal(recordings, grid, taken_s, counts)
    logs = {name: np.zeros(grid.steps, bool) for name in ("bolus_u", "carbs_g", LONG_ACTING)}
    for recording in recordings:
        insulin = grid.touched(coverage.insulin_log(recording, sensed))
        meals = grid.touched(coverage.meal_log(recording, sensed))
        if len(recording.bolus_u) or len(recording.activity):
            logs["bolus_u"] |= insulin & ~_unknown(recording, "bolus_u", grid)
        meals &= ~_unknown(recording, "carbs_g", grid)
        logs["carbs_g"] |= meals & insulin if recording.continuous else meals
    for name, logged in logs.items():
        doses = Entries.none()
        for recording in recordings:
            doses = Entries.joined([doses, repeats.not_among(getattr(recording, name), doses, counts)])
        if name in LATE:
            columns[name], columns[LATE[name]] = _amounts(doses, logged, grid), grid.late_min(doses, taken_s)
        elif len(doses):
            columns[name] = _amounts(doses, logged, grid)
    _give_reasons(recordings, columns, grid, counts)
    return columns


def _unknown(recording: Recording, column: str, grid: Grid, reason: str | None = None) -> Flags:
    """Return the steps in which a recording says that it cannot know a column, for one reason or for any."""
    spans = [
        each.spans for each in recording.unknown if each.column == column and reason in (None, each.reason)
    ]
    given = [each for each in spans if each is not None]
    return grid.touched(Entries.joined(given)) | (len(given) < len(spans))


def _give_reasons(
    recordings: Sequence[Recording], columns: Mapping[str, Floats], grid: Grid, counts: ImportCounts
) -> None:
    """Note why amounts are unknown, where a recording says so and no other has supplied them."""
    for recording in recordings:
        for column, reason in {(each.column, each.reason) for each in recording.unknown}:
            if steps := np.sum(_unknown(recording, column, grid, reason) & np.isnan(columns[column])):
                where = f"{steps:,} steps" if steps > 1 else "1 step"
                counts.notes.add(f"{_AMOUNT_NAMES[column]} is unknown in {where}: {reason}")


def _glucose(sources: Sequence[Entries], grid: Grid, counts: ImportCounts) -> tuple[Floats, Floats]:
    mg_dl, taken_s = np.full((2, grid.steps), np.nan)
    for entries in sources:
        values, times_s = grid.readings(entries, counts)
        free = np.isnan(mg_dl)
        counts.skip(SkipReason.SAME_STEP, ~free & ~np.isnan(values))
        mg_dl[free], taken_s[free] = values[free], times_s[free]
    return mg_dl, taken_s


def _finger_sticks(recordings: Sequence[Recording], grid: Grid, counts: ImportCounts) -> Floats:
    """Return the meter's column. A value that is on record twice within five minutes is one finger-stick."""
    sticks = Entries.joined([each.meter_mg_dl for each in recordings]).in_order()
    again = (np.diff(sticks.start_s, prepend=-np.inf) < STEP_S) & (
        np.abs(np.diff(sticks.value, prepend=np.inf)) < _SAME_STICK_MG_DL
    )
    counts.skip(SkipReason.REPEATED, again)
    steps = reading_steps(sticks.start_s[~again]) - round(grid.start_s / STEP_S)
    return finger_sticks.queued(sticks.value[~again], steps, steps, grid.steps, counts)


def _basal(
    recordings: Sequence[Recording], grid: Grid, taken_s: Floats, counts: ImportCounts
) -> tuple[Floats, Floats]:
    # Once readings are taken between grid times, a step's basal can hold the controller's answer to the next
    # step's reading, so from then on it counts as known one step late.
    off_grid = np.logical_or.accumulate(taken_s < grid.start_s + STEP_S * np.arange(grid.steps))
    basal_u = np.full(grid.steps, np.nan)
    late_min = np.where(np.append(off_grid[1:], off_grid[-1]), float(STEP_MIN), 0.0)
    for recording in recordings:
        rates, free = recording.basal_u_per_h, np.isnan(basal_u)
        if len(rates):
            counts.skip(SkipReason.COVERED, ~free[grid.step_of(rates.start_s)])
            free &= ~_unknown(recording, "basal_u", grid)
            basal_u[free] = grid.basal_u(rates, counts)[free]
            late_min[free & ~np.isnan(basal_u) & (late_min < recording.basal_late_min)] = (
                recording.basal_late_min
            )
    return basal_u, np.where(np.isnan(basal_u), 0, late_min)


def _amounts(doses: Entries, logged: Flags, grid: Grid) -> Floats:
    """Return each step's total, or NaN where no log was kept.

    A dose that was set aside leaves its step unknown, not empty.
    """
    amounts, unusable = grid.amounts(doses), np.isnan(doses.value)
    known = (logged | grid.touched(doses[~unusable])) & ~grid.touched(doses[unusable])
    return np.where(known | (amounts > 0), amounts, np.nan)

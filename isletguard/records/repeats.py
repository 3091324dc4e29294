"""Finds what is on record twice: at one time, in two formats, or under two time zones."""

from dataclasses import replace
from typing import Any

import numpy as np

from isletguard.core.signals import Flags, Floats, Integers
from isletguard.records.grid import SAME_TIME_S
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.recording import Entries, Recording
from isletguard.records.times import HOUR_S
from isletguard.records.traces import STEP_S

_ZONE_SHIFTS_S = np.arange(1, 29) * HOUR_S / 2
# A shorter or flatter run can recur by chance.
_MIN_COPY_READINGS = 12
_MIN_COPY_VALUES = 4
_COPY_WITHIN_S = 30  # two uploads of one reading can differ by seconds
_KEYS_PER_VALUE = 10**12
_SAME_AMOUNT = 0.051


def once(recording: Recording, counts: ImportCounts) -> Recording:
    """Return the recording with its entries in order, without those that repeat another to the second."""
    kept: dict[str, Any] = {}
    for name, entries in recording.entries():
        entries = entries.in_order()
        values = np.nan_to_num(entries.value, nan=-1, neginf=-2, posinf=-3)
        again = (np.diff(np.floor(entries.start_s)) == 0) & (np.abs(np.diff(values)) < 1e-9)
        if name == "bolus_u":  # the two parts of a dual bolus can be equal
            again &= np.diff(np.round(entries.end_s - entries.start_s)) == 0
        kept[name] = entries[np.append(~again, True)] if again.any() else entries
        # A table's repeated row repeats all its cells, and is counted by its reading.
        if name == "glucose_mg_dl" or not (recording.continuous or name == "activity"):
            counts.skip(SkipReason.REPEATED, again)
    return replace(recording, **kept)


def filed_once(entries: Entries, within_s: float, counts: ImportCounts) -> Entries:
    """Return the entries without those that repeat an amount and its duration within a few seconds."""
    length_s = np.round(entries.end_s - entries.start_s)
    order = np.lexsort((entries.start_s, length_s, entries.value))
    same = (np.diff(entries.value[order]) == 0) & (np.diff(length_s[order]) == 0)
    again = np.zeros(len(entries), bool)
    again[order[1:]] = same & (np.diff(entries.start_s[order]) <= within_s)
    counts.skip(SkipReason.REPEATED, again)
    return entries[~again]


def not_among(entries: Entries, others: Entries, counts: ImportCounts) -> Entries:
    """Return the doses that are not also in `others`, whose clock may differ by a few minutes."""
    again = np.zeros(len(entries), bool)
    others = others[others.value > 0].in_order()
    free = np.ones(len(others), bool)
    firsts = np.searchsorted(others.start_s, entries.start_s - STEP_S, "right")
    afters = np.searchsorted(others.start_s, entries.start_s + STEP_S)
    for row in np.flatnonzero((afters > firsts) & (entries.value > 0)).tolist():
        for other in range(firsts[row], afters[row]):
            if free[other] and abs(others.value[other] - entries.value[row]) < _SAME_AMOUNT:
                again[row], free[other] = True, False
                break
    counts.skip(SkipReason.REPEATED, again)
    return entries[~again]


def without_zone_copies(recording: Recording, counts: ImportCounts) -> Recording:
    """Remove the earlier copy of any stretch that was uploaded again under another time zone.

    A copy counts only if it collides with other readings. A replay attack leaves one reading a step, and must
    reach the detector.
    """
    for shift_s in _ZONE_SHIFTS_S:
        readings = recording.glucose_mg_dl
        differs = readings.value[1:] != readings.value[:-1]
        collisions_s = readings.start_s[1:][differs & (np.diff(readings.start_s) <= SAME_TIME_S)]
        if not collisions_s.size:
            break
        near = _within(readings.start_s, collisions_s - 2 * shift_s, collisions_s + 2 * shift_s)
        if not len(_copied_spans(readings[near], shift_s, collisions_s)):
            continue
        spans = _copied_spans(readings, shift_s, collisions_s)
        kept: dict[str, Any] = {
            name: _later_copy(getattr(recording, name), spans, shift_s, counts)
            for name in ("glucose_mg_dl", "scans_mg_dl", "meter_mg_dl", "bolus_u", "carbs_g", "long_acting_u")
        }
        recording = replace(recording, **kept)
    return recording


def _later_copy(entries: Entries, spans: Entries, shift_s: float, counts: ImportCounts) -> Entries:
    """Return the entries without those in the spans that come again after the shift."""
    inside = _within(entries.start_s, spans.start_s - STEP_S, spans.end_s + STEP_S)
    recurrences = _recurrences(entries, shift_s)
    rows = np.flatnonzero(inside & (recurrences >= 0))
    times_s = entries.start_s
    alone = np.searchsorted(times_s, times_s[rows] + _COPY_WITHIN_S, "right") == 1 + np.searchsorted(
        times_s, times_s[rows] - _COPY_WITHIN_S
    )
    # Equal values at one time count under the first of them. If they were merged, one row is both copies.
    firsts = _recurrences(entries, 0)
    merged = alone & np.isin(firsts[rows], recurrences[rows])
    # A value can also recur by chance, so from the end backwards each row that stays accounts for one copy.
    unmatched, earlier_copies = np.bincount(firsts, minlength=len(entries)), np.zeros(len(entries), bool)
    for row in rows[~merged][::-1].tolist():
        if unmatched[recurrences[row]] > 0:
            earlier_copies[row] = True
            unmatched[recurrences[row]] -= 1
            unmatched[firsts[row]] -= 1
    counts.skip(SkipReason.ZONE_COPY, earlier_copies)
    return entries[~earlier_copies]


def _copied_spans(readings: Entries, shift_s: float, collisions_s: Floats) -> Entries:
    """Return the spans in which every step has a reading that comes again after the shift."""
    recurring = readings[_recurrences(readings, shift_s) >= 0]
    steps = np.unique(readings.start_s // STEP_S)
    indices = np.searchsorted(steps, recurring.start_s // STEP_S)
    edges = np.concatenate([[0], np.flatnonzero(np.diff(indices) > 1) + 1, [len(indices)]])
    spans = []
    for run in np.flatnonzero(np.diff(edges) >= _MIN_COPY_READINGS):
        copied = recurring[np.arange(edges[run], edges[run + 1])]
        first_s, last_s = copied.start_s[[0, -1]]
        collides = ((collisions_s >= first_s) & (collisions_s <= last_s + shift_s)).any()
        if collides and np.unique(copied.value).size >= _MIN_COPY_VALUES:
            spans.append((first_s, last_s))
    return Entries.over(*np.reshape(spans, (-1, 2)).T)


def _recurrences(entries: Entries, shift_s: float) -> Integers:
    """Return for each entry the index of one with its value after the shift, or -1."""
    values = np.round(np.nan_to_num(entries.value, neginf=-1, posinf=-2) * 50).astype(int)
    keys = values * _KEYS_PER_VALUE + np.round(entries.start_s).astype(int)
    order, later = np.argsort(keys), keys + int(shift_s)
    nearest = order[np.searchsorted(keys[order], later - _COPY_WITHIN_S).clip(max=len(keys) - 1)]
    return np.where(np.abs(keys[nearest] - later) <= _COPY_WITHIN_S, nearest, -1)


def _within(time_s: Floats, start_s: Floats, end_s: Floats) -> Flags:
    """Return whether each time lies in one of the spans, whose starts and ends are both in order."""
    return np.searchsorted(start_s, time_s, "right") > np.searchsorted(end_s, time_s)

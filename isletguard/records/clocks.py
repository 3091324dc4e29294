"""Puts a person's files on one clock, and sets aside times that cannot belong to them."""

from dataclasses import replace
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import Floats
from isletguard.records.coverage import Span
from isletguard.records.files import Contents
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.recording import Recording
from isletguard.records.times import DAY_S, HOUR_S, Times, in_skipped_hour, time_zone, to_utc, without_strays
from isletguard.records.traces import MAX_DAYS, check_span

_SET_FORWARD_WITHIN_S = 14 * DAY_S


def on_one_clock(contents: Contents, zone_name: str | None, counts: ImportCounts) -> bool:
    """Convert local times to UTC if there is a zone, and return whether all times are then in UTC."""
    clocks = {each.zoned for each in contents.recordings} | {each.zoned for each in contents.traces}
    if zone_name is None or False not in clocks:
        if len(clocks) > 1:
            raise InputError(
                "some files have local times and some have UTC; give `zone=`, like `zone=Europe/Berlin`"
            )
        return True in clocks
    zone = time_zone(zone_name)
    counts.notes.add(f"local times were taken to be in {zone.key}")
    contents.recordings = [
        each if each.zoned else _in_utc(each, zone, counts) for each in contents.recordings
    ]
    contents.traces = [
        each if each.zoned else replace(each, time_s=to_utc(each.time_s, zone), zoned=True)
        for each in contents.traces
    ]
    return True


def _in_utc(recording: Recording, zone: ZoneInfo, counts: ImportCounts) -> Recording:
    behind = _set_forward_late(recording.glucose_mg_dl.start_s, zone)
    if behind:
        counts.notes.add("a device's clock was set to summer time late, and its times were corrected")
    return replace(recording.retimed(partial(_to_utc, zone=zone, behind=behind)), zoned=True)


def _to_utc(local_s: Floats, zone: ZoneInfo, behind: list[Span]) -> Floats:
    late = np.zeros(len(local_s), bool)
    for start_s, end_s in behind:
        late |= (local_s >= start_s) & (local_s < end_s)
    return to_utc(local_s + HOUR_S * late, zone)


def _set_forward_late(local_s: Floats, zone: ZoneInfo) -> list[Span]:
    """Return the local spans in which a device still showed winter time.

    Its readings run through the hour that summer time skips, and skip an hour when its clock is set.
    """
    local_s = np.sort(local_s)
    skipped_s = local_s[in_skipped_hour(local_s, zone)]
    before_gaps_s = local_s[np.diff(local_s, append=np.inf) > HOUR_S]
    spans = []
    for start_s in skipped_s[np.diff(skipped_s, prepend=-np.inf) > DAY_S]:
        last_s = before_gaps_s[np.searchsorted(before_gaps_s, start_s)]
        if last_s - start_s <= _SET_FORWARD_WITHIN_S:
            spans.append((start_s, last_s + HOUR_S / 2))
    return spans


def drop_strays(contents: Contents, zoned: bool, counts: ImportCounts) -> None:
    """Drop the few rows that lie more than a year from the rest.

    They come from a clock that was reset or mistyped.
    """
    first_s, last_s = _main_span(contents, zoned)
    for index, recording in enumerate(contents.recordings):
        times_s = [entries.start_s for _, entries in recording.entries()]
        strays_s = np.concatenate([each[(each < first_s) | (each > last_s)] for each in times_s])
        if strays_s.size:
            counts.skip(SkipReason.STRAY_TIME, np.unique(strays_s).size)
            contents.recordings[index] = recording.map(
                lambda entries: entries[(entries.start_s >= first_s) & (entries.start_s <= last_s)]
            )
    for index, trace in enumerate(contents.traces):
        strays = (trace.time_s < first_s) | (trace.time_s > last_s)
        counts.skip(SkipReason.STRAY_TIME, strays)
        contents.traces[index] = replace(trace, time_s=np.where(strays, np.nan, trace.time_s))


def _main_span(contents: Contents, zoned: bool) -> Span:
    """Return the first and the last time that is not a stray."""
    parts = [entries.start_s for each in contents.recordings for _, entries in each.entries()]
    times_s = np.unique(np.concatenate([np.empty(0), *parts, *(each.time_s for each in contents.traces)]))
    times_s = times_s[~np.isnan(times_s)]
    if not times_s.size:
        return -np.inf, np.inf
    # A trace within the limit on its span keeps every row, so that no row's fate depends on later rows.
    if contents.recordings or times_s[-1] - times_s[0] >= MAX_DAYS * DAY_S:
        times_s = without_strays(times_s)
    check_span("the record", Times(times_s, zoned))
    return times_s[0], times_s[-1]

"""Reads Nightscout's basal schedules, and finds which of them holds when."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from typing import Any

import numpy as np

from isletguard.core.errors import InputError
from isletguard.core.signals import Floats
from isletguard.records import cells
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.json_files import JsonRecords, as_numbers, nested
from isletguard.records.times import DAY_S, HOUR_S, time_zone, to_local

_OFFSET = re.compile(r"(?:gmt|utc)?([-+])(\d\d?)(?::?([0-5]\d))?", re.IGNORECASE)


@dataclass(frozen=True)
class BasalSchedule:
    """A day's basal rates, by local time."""

    from_s: tuple[float, ...]  # since local midnight, in order
    u_per_h: tuple[float, ...]
    zone: str | None


@dataclass(frozen=True)
class NightscoutProfile:
    """A profile document: basal schedules by name, in force from `start_s`."""

    start_s: float
    default: str
    schedules: Mapping[str, BasalSchedule | None]


@dataclass(frozen=True)
class ProfileSwitch:
    """A change to another basal schedule, which may be scaled and shifted in time."""

    start_s: float
    end_s: float  # infinite, unless the switch is for a while
    name: str
    schedule: BasalSchedule | None  # if it carries its own
    share: float
    shift_s: float


def read_profiles(documents: JsonRecords, counts: ImportCounts) -> tuple[NightscoutProfile, ...]:
    """Return the profiles that have a start time and a store of schedules."""
    start_s = documents.seconds("startDate", "mills", "created_at", "date")
    counts.skip(SkipReason.NO_TIME, np.isnan(start_s))
    return tuple(
        NightscoutProfile(
            time_s, str(each.defaultProfile), {name: _schedule(part) for name, part in each.store.items()}
        )
        for each, time_s in zip(documents.records, start_s.tolist(), strict=True)
        if isinstance(each.store, dict) and not np.isnan(time_s)
    )


def read_switches(documents: JsonRecords, time_s: Floats, length_s: Floats) -> tuple[ProfileSwitch, ...]:
    """Return the switches of these treatments.

    The `Note` in which AndroidAPS files what the pump took has a schedule that is already scaled and shifted.
    """
    exact_s = documents.numbers("originalDuration") / 1000
    length_s = np.where(exact_s > 0, exact_s, length_s)
    end_s = np.where(length_s > 0, time_s + length_s, np.inf)
    shares = np.nan_to_num(documents.numbers("percentage"), nan=100) / 100
    # AndroidAPS wrote the shift in hours at first, and in milliseconds since.
    shifts = np.nan_to_num(documents.numbers("timeshift"))
    shifts_s = np.where(np.abs(shifts) <= 24, shifts * HOUR_S, shifts / 1000)
    return tuple(
        ProfileSwitch(start, end, str(each.profile), _schedule(nested(each.profileJson)), share, shift)
        for each, start, end, share, shift in zip(
            documents.records, time_s, end_s, shares, shifts_s, strict=True
        )
    )


def scheduled_u_per_h(
    profiles: Sequence[NightscoutProfile],
    switches: Sequence[ProfileSwitch],
    time_s: Floats,
    zone: str | None,
    counts: ImportCounts,
) -> Floats:
    """Return the scheduled basal rate at these ordered times, and NaN where no schedule is known.

    `zone` is the user's, and comes before any that a profile names.
    """
    profiles = sorted(profiles, key=lambda each: (each.start_s, each.default))
    switches = sorted(switches, key=lambda each: (each.start_s, each.end_s, each.name))
    lasting = [each for each in switches if each.end_s == np.inf]
    changes_s = changes(profiles, switches)
    edges = np.append(np.searchsorted(time_s, changes_s), len(time_s))
    rates, local_s = np.full(len(time_s), np.nan), {}
    for now_s, first, after in zip(changes_s, edges, edges[1:], strict=False):
        switch = _latest(switches, now_s)
        if switch and switch.end_s <= now_s:
            switch = _latest(lasting, now_s)
        profile = _latest(profiles, now_s)
        if first == after or not (schedule := _in_force(profile, switch)):
            continue
        is_flat = len(set(schedule.u_per_h)) == 1
        name = (
            "UTC"
            if is_flat
            else zone or _zone_name(schedule, switch, profile or next(iter(profiles), None), counts)
        )
        if name not in local_s:
            local_s[name] = to_local(time_s, _zone(name))
        share, shift_s = (switch.share, switch.shift_s) if switch else (1, 0)
        # Before the day's first entry, the last one of the day before still holds.
        entry = np.searchsorted(schedule.from_s, (local_s[name][first:after] - shift_s) % DAY_S, "right") - 1
        rates[first:after] = cells.possible_rates(share * np.array(schedule.u_per_h), counts)[entry]
    return rates


def changes(profiles: Sequence[NightscoutProfile], switches: Sequence[ProfileSwitch]) -> Floats:
    """Return the ordered times at which another schedule may come into force."""
    ends_s = [each.end_s for each in switches if each.end_s < np.inf]
    return np.unique([*(each.start_s for each in profiles), *(each.start_s for each in switches), *ends_s])


def is_offset(zone: str) -> bool:
    """Return whether a profile's zone is an offset from UTC, like GMT+0530, and not a name."""
    return bool(_OFFSET.fullmatch(zone.strip()))


def _zone_name(
    schedule: BasalSchedule,
    switch: ProfileSwitch | None,
    profile: NightscoutProfile | None,
    counts: ImportCounts,
) -> str:
    """Return the zone that a schedule runs in.

    In a switch, AndroidAPS names any zone that has the day's offset, so the stored profile's comes first.
    """
    stored = profile.schedules.get(profile.default) if profile else None
    stored_zone, in_switch = stored.zone if stored else None, bool(switch and switch.schedule)
    if not (name := (stored_zone or schedule.zone) if in_switch else (schedule.zone or stored_zone)):
        raise InputError("a Nightscout profile names no time zone; give `zone=`, like `zone=Europe/Berlin`")
    if in_switch and not stored_zone:
        counts.notes.add(
            "the basal schedule follows a profile switch's time zone, which may ignore summer time"
        )
    return name


def _zone(name: str) -> tzinfo:
    if not (offset := _OFFSET.fullmatch(name.strip())):
        return time_zone(name)
    sign, hours, minutes = offset.groups()
    # GMT+4 is four hours behind UTC in POSIX and in Etc/GMT+4, and four hours ahead in common use.
    if (minutes is None and int(hours)) or int(hours) > 14:
        raise InputError(
            f"a Nightscout profile's time zone {offset[0]} may be east or west of Greenwich; "
            "give `zone=`, like `zone=Europe/Berlin`"
        )
    return timezone(int(sign + "1") * timedelta(hours=int(hours), minutes=int(minutes or 0)))


def _latest(ordered: Sequence[Any], now_s: float) -> Any:
    index = bisect_right(ordered, now_s, key=lambda each: each.start_s)
    return ordered[index - 1] if index else None


def _in_force(profile: NightscoutProfile | None, switch: ProfileSwitch | None) -> BasalSchedule | None:
    if switch and switch.schedule:
        return switch.schedule
    if not profile:
        return None
    if switch and (switch.name in profile.schedules or switch.start_s >= profile.start_s):
        return profile.schedules.get(switch.name)
    only = next(iter(profile.schedules.values())) if len(profile.schedules) == 1 else None
    return profile.schedules.get(profile.default, only)


def _schedule(stored: Any) -> BasalSchedule | None:
    basal, zone = nested(stored, "basal"), nested(stored, "timezone")
    entries = basal if isinstance(basal, list) else [{"time": "00:00", "value": basal}]
    from_s = np.array([_time_of_day_s(entry) for entry in entries])
    u_per_h = as_numbers([nested(entry, "value") for entry in entries])
    if not entries or np.isnan(from_s).any() or np.isnan(u_per_h).all():
        return None
    order = np.argsort(from_s)
    return BasalSchedule(
        tuple(from_s[order]), tuple(u_per_h[order]), zone if isinstance(zone, str) and zone else None
    )


def _time_of_day_s(entry: Any) -> float:
    """Return when a schedule's entry starts, from `time` if it can, as Nightscout itself does."""
    if clock := re.fullmatch(r"(\d\d?):(\d\d)(:00)?", str(nested(entry, "time"))):
        return int(clock[1]) * HOUR_S + int(clock[2]) * 60
    return as_numbers([nested(entry, "timeAsSeconds")])[0]

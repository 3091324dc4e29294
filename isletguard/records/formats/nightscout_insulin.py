"""Works out what a pump delivered from what Nightscout says that it was told."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from isletguard.core.signals import Flags, Floats, Integers
from isletguard.records import coverage
from isletguard.records.formats import nightscout_profiles
from isletguard.records.formats.nightscout_profiles import NightscoutProfile, ProfileSwitch
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.recording import Entries, Recording, UnknownAmounts
from isletguard.records.times import DAY_S
from isletguard.records.traces import STEP_S

_INJECTIONS = "long-acting insulin was injected, and nothing shows that a pump gave the profile's rates"
_RESUMED_AFTER_S = 60


@dataclass(frozen=True)
class PumpCommands:
    """What Nightscout says that a pump was told: temporary basals, pauses, extended boluses and profiles."""

    # Temporary basals, of which each ends the one before it.
    rates_u_per_h: Entries = field(default_factory=Entries.none)
    shares: Entries = field(default_factory=Entries.none)  # of the schedule
    pauses: Entries = field(default_factory=Entries.none)  # a resumption is a pause of no length
    extended_u: Entries = field(default_factory=Entries.none)
    switches: tuple[ProfileSwitch, ...] = ()
    profiles: tuple[NightscoutProfile, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the commands of several blocks or files."""
        return cls(
            Entries.joined([part.rates_u_per_h for part in parts]),
            Entries.joined([part.shares for part in parts]),
            Entries.joined([part.pauses for part in parts]),
            Entries.joined([part.extended_u for part in parts]),
            tuple(switch for part in parts for switch in part.switches),
            tuple(profile for part in parts for profile in part.profiles),
        )

    def zone_name(self) -> str | None:
        """Return the person's time zone, if the profiles in use agree on one that has a name."""
        schedules = (profile.schedules.get(profile.default) for profile in self.profiles)
        zones = {schedule.zone for schedule in schedules if schedule and schedule.zone}
        return zones.pop() if len(zones) == 1 and not nightscout_profiles.is_offset(min(zones)) else None

    def with_basal(
        self, recording: Recording, sensed: coverage.Span, zone: str | None, counts: ImportCounts
    ) -> Recording:
        """Return the recording with basal and extended boluses, for as long as treatments were logged."""
        if not len(recording.activity):
            if self.profiles:
                counts.notes.add(
                    "basal is unknown: without treatments, a profile does not say what was given"
                )
            return recording
        first_s, last_s = recording.activity.start_s[[0, -1]]
        rates, shares, pauses, extended = (
            _distinct(entries[(entries.start_s >= first_s) & (entries.start_s <= last_s)], counts)
            for entries in (self.rates_u_per_h, self.shares, self.pauses, self.extended_u)
        )
        temp_basals = Entries.joined([rates, shares])
        order = np.lexsort((temp_basals.end_s, temp_basals.start_s))
        temp_basals, is_share = _cut_short(_undisputed(temp_basals[order], counts)), order >= len(rates)
        pauses, extended = _suspensions(pauses, temp_basals), _delivered(extended)
        recording = replace(
            recording,
            bolus_u=Entries.joined([recording.bolus_u, extended]).in_order(),
            activity=Entries.joined([recording.activity, temp_basals]),
        )
        log = coverage.insulin_log(recording, sensed)
        # The schedule is looked up at every grid time, and wherever anything else changes.
        grid_s = np.arange(log.start_s[0] // STEP_S, log.end_s[-1] // STEP_S + 1) * STEP_S
        bounds_s = [bound for spans in (log, temp_basals, pauses) for bound in (spans.start_s, spans.end_s)]
        edges_s = np.unique(
            np.concatenate([grid_s, nightscout_profiles.changes(self.profiles, self.switches), *bounds_s])
        )
        logged = _holding(log, edges_s[:-1])[1]
        start_s, end_s = edges_s[:-1][logged], edges_s[1:][logged]
        u_per_h = nightscout_profiles.scheduled_u_per_h(self.profiles, self.switches, start_s, zone, counts)
        indices, ordered = _holding(temp_basals, start_s)
        indices = indices[ordered]
        scheduled = u_per_h[ordered]
        counts.skip(SkipReason.NO_SCHEDULE, np.unique(indices[is_share[indices] & np.isnan(scheduled)]).size)
        if np.isnan(u_per_h[~ordered]).any():
            counts.notes.add("scheduled basal is unknown where no Nightscout profile covers the time")
        values = temp_basals.value[indices]
        u_per_h[ordered] = values * np.where(is_share[indices] & (values != 0), scheduled, 1)
        u_per_h[_holding(pauses, start_s)[1]] = 0
        basal = Entries.over(start_s, end_s, u_per_h)[~np.isnan(u_per_h)]
        unknown = (
            *recording.unknown,
            UnknownAmounts("basal_u", _INJECTIONS, _pumpless(recording, temp_basals)),
        )
        return replace(recording, basal_u_per_h=basal, activity=log, exact_activity=True, unknown=unknown)


def _pumpless(recording: Recording, temp_basals: Entries) -> Entries:
    """Return the day on either side of each long-acting injection, unless a temporary basal starts in it.

    Every Nightscout site has a basal schedule, also that of a person who has no pump.
    """
    days = Entries.over(recording.long_acting_u.start_s - DAY_S, recording.long_acting_u.start_s + DAY_S)
    first, after = np.searchsorted(temp_basals.start_s, [days.start_s, days.end_s])
    return days[first == after]


def _distinct(entries: Entries, counts: ImportCounts) -> Entries:
    entries = entries.in_order()
    again = (np.diff(entries.start_s) == 0) & (np.diff(entries.value) == 0)
    counts.skip(SkipReason.REPEATED, again)
    return entries[np.append(~again, True)] if again.any() else entries


def _undisputed(temp_basals: Entries, counts: ImportCounts) -> Entries:
    """Set to NaN a temporary basal that starts with a different one, since nobody knows which ran."""
    lasts = temp_basals.end_s > temp_basals.start_s
    simultaneous = np.append(False, (np.diff(temp_basals.start_s) == 0) & lasts[:-1])[: len(temp_basals)]
    counts.skip(SkipReason.CONFLICT, 2 * simultaneous)
    return replace(temp_basals, value=np.where(simultaneous, np.nan, temp_basals.value))


def _cut_short(ordered: Entries) -> Entries:
    """End each entry no later than the next one starts."""
    return replace(ordered, end_s=np.minimum(ordered.end_s, np.append(ordered.start_s[1:], np.inf)))


def _suspensions(pauses: Entries, temp_basals: Entries) -> Entries:
    """Return the spans in which the pump stood still.

    A suspension whose end was not filed lasts until the pump takes a temporary basal above zero.
    """
    pauses = _cut_short(pauses)
    running_s = np.append(temp_basals.start_s[temp_basals.value > 0], np.inf)
    resumed_s = running_s[np.searchsorted(running_s, pauses.start_s + _RESUMED_AFTER_S)]
    filed = np.append(pauses.end_s[1:] == pauses.start_s[1:], False)[: len(pauses)]
    lasting_s = pauses.end_s - pauses.start_s
    open_ended = (lasting_s >= DAY_S) | (~filed & (pauses.end_s == np.append(pauses.start_s[1:], np.inf)))
    return replace(pauses, end_s=np.where(open_ended, np.minimum(pauses.end_s, resumed_s), pauses.end_s))


def _delivered(extended: Entries) -> Entries:
    """Return the extended boluses as delivered: one that is cut short gives only its share."""
    cut = _cut_short(extended)
    planned_s = extended.end_s - extended.start_s
    share = np.divide(cut.end_s - cut.start_s, planned_s, out=np.ones(len(cut)), where=planned_s > 0)
    return replace(cut, value=cut.value * share)[cut.value != 0]


def _holding(spans: Entries, time_s: Floats) -> tuple[Integers, Flags]:
    """Return, for each time, the last span to start by then, and whether it still lasts."""
    indices = np.searchsorted(spans.start_s, time_s, "right") - 1
    return indices, time_s < np.append(spans.end_s, -np.inf)[indices]

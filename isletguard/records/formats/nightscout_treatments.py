"""Reads Nightscout's treatments: doses, meals, finger-sticks, and what the pump was told to do."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from isletguard.core.signals import Flags, Floats
from isletguard.records import cells, unread
from isletguard.records.formats import vocabulary
from isletguard.records.formats.nightscout_insulin import PumpCommands
from isletguard.records.formats.nightscout_profiles import read_switches
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.json_files import JsonRecords, as_numbers, nested
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import Texts
from isletguard.records.times import DAY_S, HOUR_S

FIELDS = (
    *("type", "eventType", "created_at", "date", "timestamp", "mills", "notes", "suspended"),
    *("insulin", "insulinInjections", "insulinType", "square", "duration", "durationInMilliseconds"),
    *("carbs", "fat", "protein", "userEnteredAt", "glucose", "glucoseType", "units"),
    *("absolute", "rate", "percent", "temp", "amount"),
    *("enteredinsulin", "splitExt", "relative", "isEmulatingTempBasal"),
    *("profile", "profileJson", "percentage", "timeshift", "originalDuration"),
)
_TEMPORARY = ("temp basal", "temp basal start", "temp basal end")
_SUSPENDS = ("suspend pump", "pump suspend", "pumpsuspend", "basal suspension")
_RESUMES = ("resume pump", "pump resume", "pumpresume", "basal resume")
# These speak of insulin or glucose, and have none to read.
_WITHOUT_AMOUNTS = ("insulin change", "insulin cartridge change", "bolus wizard", "cgm alert")
# A meal's duration is in minutes, but AndroidAPS writes milliseconds. None lasts this many minutes.
_MIN_MEAL_MS = 60_000
# A finger-stick without a unit can be in either between these values.
_EITHER_UNIT = (20, 35)


def read(treatments: JsonRecords, counts: ImportCounts) -> tuple[Recording, PumpCommands]:
    """Read a block of treatments. The recording's activity is when insulin was being logged."""
    time_s = treatments.seconds("created_at", "date", "timestamp", "mills")
    counts.skip(SkipReason.NO_TIME, np.isnan(time_s))
    treatments, time_s = treatments.rows(~np.isnan(time_s)), time_s[~np.isnan(time_s)]
    kinds, exact_ms = treatments.words("eventType"), treatments.numbers("durationInMilliseconds")
    length_s = np.nan_to_num(
        np.where(np.isnan(exact_ms), 60 * treatments.numbers("duration"), exact_ms / 1000)
    )
    temporary, combined = _among(kinds, _TEMPORARY), kinds == "combo bolus"
    switched, paused, resumed = _changes(treatments, kinds)
    dosed, fed, measured = _with_amounts(treatments)
    dosed &= ~combined
    finger_sticks = _finger_sticks(treatments.rows(measured), time_s[measured], counts)
    pumped = temporary | combined | switched | paused | resumed | dosed
    unused = ~(pumped | fed | measured)
    counts.skip(SkipReason.OTHER_KIND, unused)
    named = treatments.rows(unused & ~_among(kinds, _WITHOUT_AMOUNTS)).values("eventType")
    unread.name_kinds(filter(unread.holds_data, set(map(str, named))), counts)
    eaten = treatments.rows(~temporary & (fed | ~dosed))
    if np.any(eaten.numbers("fat") > 0) or np.any(eaten.numbers("protein") > 0):
        counts.not_read.add("the fat and protein of meals")

    doses = _doses(treatments.rows(dosed), time_s[dosed], length_s[dosed], counts)
    now, extended = _combined(treatments.rows(combined), time_s[combined], length_s[combined], counts)
    rates, shares = _temporary(treatments.rows(temporary), time_s[temporary], length_s[temporary], counts)
    pause_s = np.where(paused, np.where((length_s > 0) & (length_s < DAY_S), length_s, DAY_S), 0)
    recording = replace(
        doses,
        meter_mg_dl=finger_sticks,
        bolus_u=Entries.joined([doses.bolus_u, now]),
        carbs_g=_meals(treatments.rows(fed), time_s[fed], np.where(pumped, 0, length_s)[fed], counts),
        activity=Entries.at(time_s[pumped]),
    )
    return recording, PumpCommands(
        rates_u_per_h=rates,
        shares=shares,
        pauses=Entries.over(time_s, time_s + pause_s)[paused | resumed],
        extended_u=extended,
        switches=read_switches(treatments.rows(switched), time_s[switched], length_s[switched]),
    )


def _among(kinds: Texts, names: tuple[str, ...]) -> Flags:
    return pd.Series(kinds, dtype=object).isin(names).to_numpy(copy=True)


def _with_amounts(treatments: JsonRecords) -> tuple[Flags, Flags, Flags]:
    """Return which treatments have insulin that was given, which have carbohydrate, and which glucose."""
    dosed, fed, measured = np.zeros((3, len(treatments)), bool)
    filled = np.array(
        [
            bool(each.insulin or each.insulinInjections or each.carbs or each.glucose)
            for each in treatments.records
        ],
        bool,
    )
    rows = treatments.rows(filled)
    dosed[filled], fed[filled], measured[filled] = (
        np.nan_to_num(rows.numbers(field)) != 0 for field in ("insulin", "carbs", "glucose")
    )
    dosed[filled] |= np.array([bool(nested(each)) for each in rows.values("insulinInjections")], bool)
    dosed[filled] &= rows.words("type") != "priming"
    return dosed, fed, measured


def _changes(treatments: JsonRecords, kinds: Texts) -> tuple[Flags, Flags, Flags]:
    """Return which treatments switch the profile, which suspend the pump, and which resume it.

    A `Note` can do each: AndroidAPS files there the profile that the pump took, and Trio and OpenAPS begin
    its text with `PumpSuspend` or `PumpResume`.
    """
    noted, switched, events = kinds == "note", kinds == "profile switch", kinds.copy()
    notes = treatments.rows(noted)
    switched[noted] = [bool(each) for each in notes.values("profileJson")]
    events[noted] = [note.partition(" ")[0] for note in notes.words("notes")]
    paused, resumed = _among(events, _SUSPENDS), _among(events, _RESUMES)
    # Early versions of Loop file both as a suspension.
    resumed[paused] = [each is False for each in treatments.rows(paused).values("suspended")]
    return switched, paused & ~resumed, resumed


def _meals(meals: JsonRecords, time_s: Floats, length_s: Floats, counts: ImportCounts) -> Entries:
    length_s = np.where(length_s >= 60 * _MIN_MEAL_MS, length_s / 60_000, length_s)
    eaten = cells.lasting(time_s, length_s, meals.numbers("carbs"), "carbs_g", counts)
    return replace(eaten, known_s=np.fmax(time_s, meals.seconds("userEnteredAt")))


def _finger_sticks(checks: JsonRecords, time_s: Floats, counts: ImportCounts) -> Entries:
    """Return the glucose of those treatments that had it from a meter."""
    source, units, values = checks.words("glucoseType"), checks.words("units"), checks.numbers("glucose")
    by_meter = (source == "finger") | ((checks.words("eventType") == "bg check") & (source != "sensor"))
    if not by_meter.all():
        counts.not_read.add("glucose that a treatment notes, other than a finger-stick")
    named_mmol_l, named_mg_dl = (np.array([unit in each for each in units], bool) for unit in ("mmol", "mg"))
    unclear = (
        by_meter & ~named_mmol_l & ~named_mg_dl & (values >= _EITHER_UNIT[0]) & (values <= _EITHER_UNIT[1])
    )
    values = cells.without(values, unclear, SkipReason.NO_UNIT, counts)
    in_mmol_l = (values <= _EITHER_UNIT[1]) & ~named_mg_dl
    return cells.meter_readings(time_s[by_meter], values[by_meter], in_mmol_l[by_meter], counts)


def _doses(doses: JsonRecords, time_s: Floats, length_s: Floats, counts: ImportCounts) -> Recording:
    """Return the boluses and the long-acting injections of the treatments that have insulin."""
    total_u = np.nan_to_num(doses.numbers("insulin"))
    long_u, unknown_u = np.zeros((2, len(doses)))
    for row, dose in enumerate(doses.records):
        if dose.insulinInjections or dose.insulinType or dose.notes:
            total_u[row], long_u[row], unknown_u[row] = _by_kind(dose, total_u[row])
    rapid_u = np.round(total_u - long_u - unknown_u, 6)
    # OpenAPS nests the square part of a bolus, and `insulin` is the sum of both parts.
    square_u, square_min = (
        np.nan_to_num(as_numbers([nested(each, key) for each in doses.values("square")]))
        for key in ("amount", "duration")
    )
    now_u = np.round(rapid_u - square_u, 6)
    # Loop gives every bolus the time that it took to pump; only a square one was meant to last.
    length_s = np.where(doses.words("type") == "square", length_s, 0)
    unknown = Entries.at(time_s[unknown_u != 0], np.nan)
    counts.skip(SkipReason.INSULIN_KIND, len(unknown))
    boluses = [
        cells.lasting(time_s, length_s, now_u, "bolus_u", counts)[now_u != 0],
        cells.lasting(time_s, 60 * square_min, square_u, "bolus_u", counts)[square_u != 0],
    ]
    return Recording(
        zoned=True,
        bolus_u=Entries.joined([*boluses, unknown]),
        long_acting_u=Entries.at(time_s, cells.possible(long_u, "long_acting_u", counts))[long_u != 0],
        unknown=vocabulary.of_unknown_kind(unknown),
    )


def _by_kind(dose: Any, total_u: float) -> tuple[float, float, float]:
    """Return a treatment's insulin: in all, long-acting, and of an unknown kind.

    xDrip lists each injection, under the name `unknown` if it is the usual bolus insulin. Juggluco says
    `Long-Acting` in the note.
    """
    listed = nested(dose.insulinInjections)
    injections = listed if isinstance(listed, list) else []
    names = [str(nested(each, "insulin") or "unknown").lower() for each in injections]
    units = np.nan_to_num(as_numbers([nested(each, "units") for each in injections]))
    total_u = max(total_u, units.sum()) if units.any() else total_u
    if set(names) <= {"unknown"}:
        long = vocabulary.insulin_kind(str(dose.insulinType)) == "long"
        return total_u, total_u if long or vocabulary.only_names_long_acting(str(dose.notes)) else 0, 0
    kinds = np.array(["rapid" if name == "unknown" else str(vocabulary.insulin_kind(name)) for name in names])
    return total_u, units[kinds == "long"].sum(), units[~np.isin(kinds, ("rapid", "long"))].sum()


def _combined(
    boluses: JsonRecords, time_s: Floats, length_s: Floats, counts: ImportCounts
) -> tuple[Entries, Entries]:
    """Split combo boluses into the parts given at once and the extended parts.

    An extended part of no length ends the one before it.
    """
    insulin_u, entered_u = boluses.numbers("insulin"), boluses.numbers("enteredinsulin")
    split_u = entered_u * boluses.numbers("splitExt") / 100
    now_u = np.where(np.isnan(split_u), insulin_u, entered_u - split_u)
    later_u = np.where(np.isnan(split_u), boluses.numbers("relative") * length_s / HOUR_S, split_u)
    later_u = np.where(np.isnan(later_u), entered_u - np.nan_to_num(now_u), later_u)
    # AndroidAPS counts these in a temporary basal too.
    own = np.array([not each for each in boluses.values("isEmulatingTempBasal")], bool)
    counts.skip(SkipReason.REPEATED, ~own)
    now = own & (np.nan_to_num(now_u) != 0)
    later = own & ((np.nan_to_num(later_u) != 0) | ~now)
    return (
        Entries.at(time_s[now], cells.possible(now_u[now], "bolus_u", counts)),
        cells.lasting(time_s[later], length_s[later], np.nan_to_num(later_u[later]), "bolus_u", counts),
    )


def _temporary(
    basals: JsonRecords, time_s: Floats, length_s: Floats, counts: ImportCounts
) -> tuple[Entries, Entries]:
    """Return the temporary basals in U/h, and those that are a share of the schedule.

    One with neither returns to the schedule.
    """
    length_s = cells.possible_durations(length_s, 3 * DAY_S, counts)
    rate, absolute, amount_u = (basals.numbers(field) for field in ("rate", "absolute", "amount"))
    in_percent = _among(basals.words("temp"), ("percent", "percentage"))
    u_per_h = np.where(np.isnan(absolute) & ~in_percent, rate, absolute)
    # Loop adds what the pump did deliver, in whole strokes.
    delivered = ~np.isnan(amount_u) & (length_s > 0)
    u_per_h[delivered] = amount_u[delivered] * HOUR_S / length_s[delivered]
    share = np.where(
        in_percent & ~np.isnan(rate), rate / 100, 1 + np.nan_to_num(basals.numbers("percent")) / 100
    )
    is_rate = ~np.isnan(u_per_h)
    share = cells.without(share, ~is_rate & ((share < 0) | (share > 20)), SkipReason.BASAL, counts)
    values = np.where(is_rate, cells.possible_rates(u_per_h, counts), share)
    found = Entries.over(
        time_s, time_s + np.nan_to_num(length_s, nan=HOUR_S / 2), np.where(np.isnan(length_s), np.nan, values)
    )
    return found[is_rate], found[~is_rate]

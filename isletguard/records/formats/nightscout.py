"""Reads Nightscout's entries, treatments and profiles, from its care portal, Loop, AndroidAPS or OpenAPS."""

from dataclasses import replace

import numpy as np

from isletguard.core.signals import Flags, Floats
from isletguard.records import cells
from isletguard.records.formats.nightscout_insulin import PumpCommands
from isletguard.records.formats.nightscout_profiles import read_profiles, read_switches
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.json_files import JsonRecords, read_records
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import Texts
from isletguard.records.times import DAY_S, HOUR_S

NAME = "Nightscout"
RECOGNISED_BY = ("sgv", "mbg", "eventType", "created_at", "store")
_FIELDS = (
    *("type", "sgv", "date", "dateString", "eventType", "created_at", "timestamp", "mills", "isValid"),
    *("insulin", "carbs", "duration", "durationInMilliseconds", "userEnteredAt"),
    *("absolute", "rate", "percent", "temp", "amount"),
    *("enteredinsulin", "splitExt", "relative", "isEmulatingTempBasal"),
    *("profile", "profileJson", "percentage", "timeshift", "store", "defaultProfile", "startDate"),
)
_MIN_SGV = 39  # below it, a Dexcom sends error codes
_SUSPENDS = ("suspend pump", "pump suspend", "pumpsuspend")
_RESUMES = ("resume pump", "pump resume", "pumpresume")


def recognises(first: JsonRecords, options: ReadOptions) -> bool:
    """Return whether any record has a field of a Nightscout entry, treatment or profile."""
    return any(any(first.values(field)) for field in RECOGNISED_BY)


def read(first: JsonRecords, options: ReadOptions, counts: ImportCounts) -> tuple[Recording, PumpCommands]:
    """Read a file's readings, boluses and meals, and what the pump was told to do.

    The recording has no basal yet: that takes the pump commands of all of the person's files.
    """
    recordings, pump_commands = [], []
    for documents in read_records(first.path, _FIELDS):
        deleted = np.array([each.isValid is False for each in documents.records])
        counts.skip(SkipReason.DELETED, deleted)
        documents = documents.rows(~deleted)
        is_profile = np.array([each.store is not None for each in documents.records], bool)
        is_treatment = ~is_profile & np.array(
            [
                each.sgv is None and bool(each.eventType or each.insulin or each.carbs)
                for each in documents.records
            ],
            bool,
        )
        recording, commands = _treatments(documents.rows(is_treatment), counts)
        glucose = _entries(documents.rows(~is_profile & ~is_treatment), counts)
        recordings.append(replace(recording, glucose_mg_dl=glucose, unit="mg/dL" if len(glucose) else None))
        pump_commands.append(replace(commands, profiles=read_profiles(documents.rows(is_profile), counts)))
    return Recording.joined(recordings), PumpCommands.joined(pump_commands)


def _entries(entries: JsonRecords, counts: ImportCounts) -> Entries:
    """Return the sensor's readings. `sgv` is in mg/dL, whatever unit the profile shows it in."""
    mg_dl = entries.numbers("sgv")
    counts.skip(SkipReason.OTHER_KIND, np.isnan(mg_dl))
    mg_dl = cells.without(mg_dl, (mg_dl >= 0) & (mg_dl < _MIN_SGV), SkipReason.ERROR_CODE, counts)
    mg_dl = cells.possible(mg_dl, "glucose_mg_dl", counts)
    usable = ~np.isnan(mg_dl)
    time_s = entries.rows(usable).seconds("date", "dateString", "mills")
    counts.skip(SkipReason.NO_TIME, np.isnan(time_s))
    return Entries.at(time_s, mg_dl[usable])[~np.isnan(time_s)]


def _treatments(treatments: JsonRecords, counts: ImportCounts) -> tuple[Recording, PumpCommands]:
    time_s = treatments.seconds("created_at", "date", "timestamp", "mills")
    counts.skip(SkipReason.NO_TIME, np.isnan(time_s))
    treatments, time_s = treatments.rows(~np.isnan(time_s)), time_s[~np.isnan(time_s)]
    kinds, exact_ms = treatments.words("eventType"), treatments.numbers("durationInMilliseconds")
    length_s = np.nan_to_num(
        np.where(np.isnan(exact_ms), 60 * treatments.numbers("duration"), exact_ms / 1000)
    )
    insulin_u, carbs_g = treatments.numbers("insulin"), treatments.numbers("carbs")
    temporary = _among(kinds, ("temp basal", "temp basal start", "temp basal end"))
    combined, switched = kinds == "combo bolus", kinds == "profile switch"
    paused, resumed = _among(kinds, _SUSPENDS), _among(kinds, _RESUMES)
    dosed, fed = (np.nan_to_num(amounts) != 0 for amounts in (insulin_u, carbs_g))
    dosed &= ~combined
    dosed[dosed] = treatments.rows(dosed).words("type") != "priming"
    used = temporary | combined | switched | paused | resumed | dosed | fed
    counts.skip(SkipReason.OTHER_KIND, ~used)

    # Loop gives every bolus the time that it took to pump; only a square one was meant to last.
    square = treatments.rows(dosed).words("type") == "square"
    boluses = cells.lasting(
        time_s[dosed], np.where(square, length_s[dosed], 0), insulin_u[dosed], "bolus_u", counts
    )
    now, extended = _combined(treatments.rows(combined), time_s[combined], length_s[combined], counts)
    meal_s = np.where(dosed | combined | temporary | switched, 0, length_s)[fed]
    meals = cells.lasting(time_s[fed], meal_s, carbs_g[fed], "carbs_g", counts)
    meals = replace(meals, known_s=np.fmax(meals.start_s, treatments.rows(fed).seconds("userEnteredAt")))
    rates, shares = _temporary(treatments.rows(temporary), time_s[temporary], length_s[temporary], counts)
    pause_s = np.where(paused, np.where((length_s > 0) & (length_s < DAY_S), length_s, DAY_S), 0)
    pumped = used & ~(fed & ~dosed & ~combined & ~temporary)
    recording = Recording(
        zoned=True,
        bolus_u=Entries.joined([boluses, now]),
        carbs_g=meals,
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
    return np.any([kinds == name for name in names], axis=0)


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
    in_percent = basals.words("temp") == "percent"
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

"""Reads Tidepool's JSON, after its data model (github.com/tidepool-org/data-model)."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from isletguard.core.signals import STEPS_PER_HOUR, Flags, Floats
from isletguard.records import cells
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.json_files import JsonRecords, as_numbers, nested, read_records
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.times import DAY_S, HOUR_S

RECOGNISED_BY = ("type", "time")
_FIELDS = (
    *("type", "time", "deviceTime", "value", "units", "deliveryType", "rate", "duration"),
    *("normal", "extended", "bolus", "carbInput", "carbUnits", "nutrition", "dose", "formulation"),
)
_KINDS = ("cbg", "basal", "bolus", "wizard", "food", "insulin")
_COLUMNS = ["time_s", "value", "duration", "stamp"]  # the stamp is a hash of the device's own time
_MAX_BASAL_S = 5 * DAY_S
# Durations are milliseconds. No basal usually lasts mere seconds, so counts this low are minutes.
_MAX_MINUTES = 7200

_Found = Iterator[tuple[str, Floats]]


def recognises(first: JsonRecords, options: ReadOptions) -> bool:
    """Return whether any record has both a type and a time."""
    return any(each.type and each.time for each in first.records)


def read(first: JsonRecords, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read sensor readings, basal rates, boluses, injections and meals."""
    parts: defaultdict[str, list[Floats]] = defaultdict(list)
    unit: GlucoseUnit | None = None
    for documents in read_records(first.path, _FIELDS):
        chosen = documents.by_word("type", _KINDS)
        counts.skip(SkipReason.OTHER_KIND, len(documents) - sum(map(len, chosen)))
        cbg, basal, bolus, wizard, food, insulin = chosen
        values, in_mg_dl = cbg.numbers("value"), cbg.words("units") == "mg/dl"
        counts.skip(SkipReason.NO_VALUE, np.isnan(values))
        if len(cbg):
            unit = "mg/dL" if in_mg_dl.any() else "mmol/L"
        parts["glucose"].append(_rows(cbg, cells.to_mg_dl(values, ~in_mg_dl, counts), counts))
        parts["basal"].append(_rows(basal, _rates(basal, counts), counts, basal.numbers("duration")))
        for name, rows in (*_insulin(bolus, wizard, insulin, counts), *_meals(wizard, food, counts)):
            parts[name].append(rows)
    found = {
        name: _uploaded_once(
            pd.DataFrame(np.concatenate(parts.pop(name)), columns=_COLUMNS),
            name in ("glucose", "basal"),
            counts,
        )
        for name in list(parts)
    }
    durations = pd.concat([found["basal"].duration, found["bolus"].duration])
    unit_s = 60 if durations[durations > 0].median() <= _MAX_MINUTES else 1e-3

    def doses(name: str, channel: str) -> Entries:
        time_s, values, durations = found[name][["time_s", "value", "duration"]].to_numpy().T
        return cells.lasting(time_s, np.nan_to_num(durations) * unit_s, values, channel, counts)

    return Recording(
        zoned=True,
        unit=unit,
        glucose_mg_dl=Entries.at(found["glucose"].time_s.to_numpy(), found["glucose"].value.to_numpy()),
        basal_u_per_h=_basal(found["basal"], unit_s, counts),
        bolus_u=doses("bolus", "bolus_u"),
        carbs_g=Entries.joined(
            [doses("carbs", "carbs_g"), Entries.at(found["exchanges"].time_s.to_numpy(), np.nan)]
        ),
        long_acting_u=doses("long_acting", "long_acting_u"),
    )


def _rows(
    records: JsonRecords, values: Floats, counts: ImportCounts, durations: Floats | float = 0.0
) -> Floats:
    """Return the `_COLUMNS` of the records that have a value and a time."""
    given = ~np.isnan(values)
    if not given.any():
        return np.empty((0, len(_COLUMNS)))
    records = records.rows(given)
    time_s = records.seconds("time")
    counts.skip(SkipReason.NO_TIME, np.isnan(time_s))
    stamps = np.array([hash(each) if type(each) is str else np.nan for each in records.values("deviceTime")])
    columns = [time_s, values[given], np.broadcast_to(durations, values.shape)[given], stamps]
    return np.stack(columns, 1)[~np.isnan(time_s)]


def _insulin(
    bolus: JsonRecords, wizard: JsonRecords, injections: JsonRecords, counts: ImportCounts
) -> _Found:
    fields = ("normal", "extended", "duration")
    alone = [bolus.numbers(field) for field in fields]
    # A wizard record holds the id of its bolus, or else the bolus itself.
    embedded = [_within(wizard, "bolus", field) for field in fields]
    for records, (normal_u, extended_u, durations) in ((bolus, alone), (wizard, embedded)):
        yield "bolus", _rows(records, normal_u, counts)
        yield "bolus", _rows(records, extended_u, counts, durations)
    injected_u, long = _within(injections, "dose", "total"), _is_long_acting(injections)
    counts.skip(SkipReason.NO_VALUE, np.append(np.isnan(alone[0]) & np.isnan(alone[1]), np.isnan(injected_u)))
    yield "bolus", _rows(injections.rows(~long), injected_u[~long], counts)
    yield "long_acting", _rows(injections.rows(long), injected_u[long], counts)


def _meals(wizard: JsonRecords, food: JsonRecords, counts: ImportCounts) -> _Found:
    entered, eaten_g = wizard.numbers("carbInput"), _within(food, "nutrition", "carbohydrate", "net")
    exchanges = (wizard.words("carbUnits") == "exchanges") & (entered > 0)
    counts.skip(SkipReason.NO_VALUE, np.isnan(np.append(entered, eaten_g)))
    counts.skip(SkipReason.NO_AMOUNT, exchanges)
    yield "carbs", _rows(wizard.rows(~exchanges), entered[~exchanges], counts)
    yield "carbs", _rows(food, eaten_g, counts)
    yield "exchanges", _rows(wizard.rows(exchanges), entered[exchanges], counts)


def _uploaded_once(rows: pd.DataFrame, regular: bool, counts: ImportCounts) -> pd.DataFrame:
    """Drop the earlier copy of each record that was uploaded again under another time zone.

    Both copies keep their device's time. `regular` records come every few minutes, and so can recur by
    chance.
    """
    copies = rows[rows.stamp.duplicated(keep=False) & rows.stamp.notna()]
    newest_s = copies.groupby(["stamp", "value", "duration"], dropna=False).time_s.transform("max")
    copied = copies.time_s < newest_s
    if regular:
        # When summer time ends, a device does go through one hour twice.
        hour_apart = newest_s - copies.time_s == HOUR_S
        copied &= ~hour_apart | (hour_apart.groupby(copies.time_s // DAY_S).transform("sum") > STEPS_PER_HOUR)
    earlier_copies = copies.index[copied]
    counts.skip(SkipReason.ZONE_COPY, len(earlier_copies))
    return rows.drop(earlier_copies)


def _basal(rows: pd.DataFrame, unit_s: float, counts: ImportCounts) -> Entries:
    """Return the basal rates with their spans.

    Old uploads leave the duration out, and the rate then holds until the next.
    """
    time_s, u_per_h, durations = rows[["time_s", "value", "duration"]].to_numpy().T
    starts_s = np.unique(time_s)
    until_next_s = np.append(np.diff(starts_s), 0)[np.searchsorted(starts_s, time_s)]
    length_s = np.where(np.isnan(durations), np.minimum(until_next_s, DAY_S), durations * unit_s)
    length_s = cells.possible_durations(length_s, _MAX_BASAL_S, counts)
    return Entries.over(time_s, time_s + length_s, cells.possible_rates(u_per_h, counts))[length_s > 0]


def _rates(basal: JsonRecords, counts: ImportCounts) -> Floats:
    u_per_h = basal.numbers("rate")
    rateless = np.isnan(u_per_h)
    u_per_h[rateless] = np.where(basal.rows(rateless).words("deliveryType") == "suspend", 0, np.nan)
    counts.skip(SkipReason.NO_VALUE, np.isnan(u_per_h))
    return u_per_h


def _within(records: JsonRecords, field: str, *keys: str) -> Floats:
    return as_numbers([nested(value, *keys) for value in records.values(field)])


def _is_long_acting(insulin: JsonRecords) -> Flags:
    kinds = [nested(value, "simple", "actingType") for value in insulin.values("formulation")]
    return np.array([kind in ("long", "intermediate") for kind in kinds], bool)

"""Reads Tidepool's JSON, after its data model (github.com/tidepool-org/data-model)."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from isletguard.core.signals import STEPS_PER_HOUR, Flags, Floats
from isletguard.records import cells, unread
from isletguard.records.formats import vocabulary
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.json_files import JsonRecords, as_numbers, nested, read_records
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import HIGH, LOW, Entries, Recording, UnknownAmounts
from isletguard.records.times import DAY_S, HOUR_S

RECOGNISED_BY = ("type", "time")
_FIELDS = (
    *("type", "time", "deviceTime", "value", "units", "deliveryType", "rate", "duration"),
    *("normal", "extended", "bolus", "carbInput", "carbUnits", "nutrition", "dose", "formulation"),
    *("subType", "annotations", "bgInput", "exportError"),
)
_KINDS = ("cbg", "basal", "bolus", "wizard", "food", "insulin", "smbg", "deviceevent")
_SETTINGS = ("pumpsettings", "cgmsettings")
_COLUMNS = ["time_s", "value", "duration", "stamp"]  # the stamp is a hash of the device's own time
_MAX_BASAL_S = 5 * DAY_S
# Durations are milliseconds. No basal usually lasts mere seconds, so counts this low are minutes.
_MAX_MINUTES = 7200

_Found = Iterator[tuple[str, Floats]]


def recognises(first: JsonRecords, options: ReadOptions) -> bool:
    """Return whether any record has both a type and a time."""
    return any(each.type and each.time for each in first.records)


def read(first: JsonRecords, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read sensor readings, finger-sticks, basal rates, boluses, injections and meals."""
    parts: defaultdict[str, list[Floats]] = defaultdict(list)
    unit: GlucoseUnit | None = None
    for documents in read_records(first.path, _FIELDS):
        chosen = documents.by_word("type", _KINDS)
        cbg, basal, bolus, wizard, food, insulin, smbg, events, others = chosen
        _name_others(others, counts)
        values, in_mmol_l = _glucose(cbg, counts)
        if len(cbg):
            unit = "mmol/L" if in_mmol_l.all() else "mg/dL"
        parts["glucose"].append(
            _rows(cbg, cells.with_limits(cells.to_mg_dl(values, in_mmol_l, counts)), counts)
        )
        parts["basal"].append(_rows(basal, _rates(basal, counts), counts, basal.numbers("duration")))
        for name, rows in (
            *_spot_checks(smbg, events, counts),
            *_insulin(bolus, wizard, insulin, counts),
            *_meals(wizard, food, counts),
        ):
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

    def readings(name: str) -> Entries:
        return Entries.at(found[name].time_s.to_numpy(), found[name].value.to_numpy())

    no_dose, no_kind, exchanges = (
        Entries.at(found[name].time_s.to_numpy(), np.nan) for name in ("no_dose", "no_kind", "exchanges")
    )
    return Recording(
        zoned=True,
        unit=unit,
        glucose_mg_dl=readings("glucose"),
        scans_mg_dl=readings("scans"),
        meter_mg_dl=readings("meter"),
        basal_u_per_h=_basal(found["basal"], unit_s, counts),
        bolus_u=Entries.joined([doses("bolus", "bolus_u"), no_dose, no_kind]),
        carbs_g=Entries.joined([doses("carbs", "carbs_g"), exchanges]),
        long_acting_u=doses("long_acting", "long_acting_u"),
        unknown=(
            UnknownAmounts(
                "bolus_u", "a dose has no amount; Tidepool's web export omits that of injections", no_dose
            ),
            UnknownAmounts("carbs_g", "a meal was logged in exchanges", exchanges),
            *vocabulary.of_unknown_kind(no_kind),
        ),
    )


def _name_others(others: JsonRecords, counts: ImportCounts) -> None:
    """Count the records of other types, and name those that matter."""
    counts.skip(SkipReason.OTHER_KIND, len(others))
    kinds = {kind for kind in others.values("type") if isinstance(kind, str)}
    unread.name_kinds(
        (each for each in kinds if unread.holds_data(each) and not each.lower().startswith(_SETTINGS)), counts
    )
    if any(others.values("exportError")):
        counts.notes.add("Tidepool cut this export short, so data may be missing; export shorter spans")


def _glucose(records: JsonRecords, counts: ImportCounts) -> tuple[Floats, Flags]:
    """Return glucose as written, or `LOW` or `HIGH` where an annotation says so, and which is in mmol/L."""
    values, annotations = records.numbers("value"), records.values("annotations")
    for row in compress(range(len(records)), annotations):
        values[row] = _annotated(annotations[row], values[row])
    counts.skip(SkipReason.NO_VALUE, np.isnan(values))
    return values, records.words("units") != "mg/dl"


def _annotated(annotations: Any, value: float) -> float:
    listed = nested(annotations)
    for each in listed if isinstance(listed, list) else ():
        if nested(each, "code") == "bg/out-of-range":
            return {"low": LOW, "high": HIGH}.get(str(nested(each, "value")), value)
    return value


def _spot_checks(smbg: JsonRecords, events: JsonRecords, counts: ImportCounts) -> _Found:
    """Yield finger-sticks, calibrations and a Libre's scans, which Tidepool files with the finger-sticks."""
    scanned, calibrated = smbg.words("subType") == "scanned", events.words("subType") == "calibration"
    counts.skip(SkipReason.OTHER_KIND, ~calibrated)
    scans = smbg.rows(scanned)
    yield "scans", _rows(scans, cells.to_mg_dl(*_glucose(scans, counts), counts), counts)
    for records in (smbg.rows(~scanned), events.rows(calibrated)):
        yield "meter", _rows(records, cells.meter_mg_dl(*_glucose(records, counts), counts), counts)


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
    stamps = records.hashes("deviceTime")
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
    injected_u = _within(injections, "dose", "total")
    kinds = np.array([_kind(each) for each in injections.values("formulation")], object)
    for name, kind in (("bolus", "rapid"), ("long_acting", "long"), ("no_kind", None)):
        yield name, _rows(injections.rows(kinds == kind), injected_u[kinds == kind], counts)
    counts.skip(SkipReason.INSULIN_KIND, ~np.isnan(injected_u) & ~kinds.astype(bool))
    for records, lacking in (
        (bolus, np.isnan(alone[0]) & np.isnan(alone[1])),
        (injections, np.isnan(injected_u)),
    ):
        counts.skip(SkipReason.NO_AMOUNT, lacking)
        yield "no_dose", _rows(records, np.where(lacking, 0, np.nan), counts)
    if np.isnan(injected_u).any():
        counts.not_read.add("insulin injections, whose doses the export leaves out")


def _meals(wizard: JsonRecords, food: JsonRecords, counts: ImportCounts) -> _Found:
    entered, eaten_g = wizard.numbers("carbInput"), _within(food, "nutrition", "carbohydrate", "net")
    exchanges = (wizard.words("carbUnits") == "exchanges") & (entered > 0)
    counts.skip(SkipReason.NO_VALUE, np.isnan(np.append(entered, eaten_g)))
    counts.skip(SkipReason.NO_AMOUNT, exchanges)
    if any(wizard.values("bgInput")):
        counts.not_read.add("the glucose that was entered in the bolus calculator")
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


def _kind(formulation: Any) -> vocabulary.InsulinKind | None:
    """Return the kind of an injection's insulin. One that names none is taken as a bolus."""
    if nested(formulation, "compounds"):
        return None
    name = nested(formulation, "simple", "actingType") or nested(formulation, "name")
    return vocabulary.insulin_kind(str(name)) if name else "rapid"

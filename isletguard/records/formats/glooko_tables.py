"""Reads each kind of table in a Glooko export, by the places of its columns."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from isletguard.core.signals import Floats
from isletguard.records import cells, pump_basal
from isletguard.records.formats.vocabulary import insulin_kind, of_unknown_kind
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import Entries, Recording, UnknownAmounts
from isletguard.records.tables import Header, InputTable
from isletguard.records.times import DAY_S, HOUR_S
from isletguard.records.traces import STEP_S

GRAMS = r"_(g|gr|gram\w*|г)$"
_SENTINELS = {"1": "low", "0.1": "low", "2001": "high", "111.1": "high"}
_SUSPENDED = "susp|sosp|paus|unterbr|onderbr|stop|avbr|afbr|keskey|wstrzym"
_MAX_EXTENDED_S = 8 * HOUR_S


@dataclass(frozen=True)
class _Rows:
    header: Header
    indices: Mapping[str, int]
    table: InputTable
    time_s: Floats
    options: ReadOptions


def read(kind: str, header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read a table of one of the kinds in `READERS`."""
    reader, indices = READERS[kind]
    table, times = cells.timed(header.read({"time": 0, **indices}), options, counts)
    return replace(reader(_Rows(header, indices, table, times.seconds, options), counts), zoned=times.zoned)


def _unit(header: Header) -> GlucoseUnit:
    return "mmol/L" if re.search("mmol|ммоль", header.keys[1]) else "mg/dL"


def _with_words(table: InputTable) -> InputTable:
    """Return the table with words for the numbers that stand for Low and High."""
    written = table.converted(
        "glucose",
        lambda cell: _SENTINELS.get(re.sub(r"\.0*$|(?<=\.1)0+$", "", cell.strip().replace(",", ".")), cell),
    )
    return replace(table, cells={"glucose": written})


def _sensor(rows: _Rows, counts: ImportCounts) -> Recording:
    mg_dl, unit = cells.glucose(_with_words(rows.table), "glucose", _unit(rows.header), rows.options, counts)
    counts.skip(SkipReason.NO_VALUE, rows.table.cells["glucose"] == "")
    return Recording(False, unit, glucose_mg_dl=cells.readings(rows.time_s, mg_dl))


def _meter(rows: _Rows, counts: ImportCounts) -> Recording:
    meter = cells.finger_sticks(_with_words(rows.table), "glucose", rows.time_s, _unit(rows.header), counts)
    return Recording(False, meter_mg_dl=meter)


def _meals(rows: _Rows, counts: ImportCounts) -> Recording:
    meals = cells.doses(rows.table, "carbs_g", rows.time_s, counts)
    meals = meals[meals.value != 0]
    if len(meals) and not re.search(GRAMS, rows.header.keys[rows.indices["carbs_g"]]):
        counts.not_read.add("Glooko's carbohydrate that is not in grams")
        return Recording(False, unknown=(UnknownAmounts("carbs_g", "Glooko does not give it in grams"),))
    return Recording(False, carbs_g=meals)


def _boluses(rows: _Rows, counts: ImportCounts) -> Recording:
    """Read boluses and their meals. A connected pen can list long-acting insulin among them."""
    table, time_s, recording = rows.table, rows.time_s, _meals(rows, counts)
    listed_u, listed = cells.numbers(table, "bolus_u", counts)
    now_u, later_u = (
        np.nan_to_num(cells.numbers(table, name, counts)[0]) for name in ("initial_u", "extended_u")
    )
    dosed, units = listed | (now_u + later_u > 0), np.where(listed, listed_u, now_u + later_u)
    long = (table.converted("type", insulin_kind) == "long") & (later_u == 0)
    if (extended := later_u > 0).any():
        counts.notes.add("Glooko gives no duration for an extended bolus; all of it stands at its start")
    after = Entries.over(time_s, time_s + _MAX_EXTENDED_S)[extended]
    return replace(
        recording,
        bolus_u=Entries.at(time_s[dosed & ~long], cells.possible(units[dosed & ~long], "bolus_u", counts)),
        long_acting_u=Entries.at(
            time_s[dosed & long], cells.possible(units[dosed & long], "long_acting_u", counts)
        ),
        unknown=(
            *recording.unknown,
            UnknownAmounts("bolus_u", "an extended bolus may still have been running", after),
        ),
    )


def _injections(rows: _Rows, counts: ImportCounts) -> Recording:
    table, time_s = rows.table, rows.time_s
    named = replace(table, cells={"insulin": table.cells["name"] + " " + table.cells["type"]})
    kinds = named.converted("insulin", insulin_kind)
    long, rapid = kinds == "long", kinds == "rapid"
    unknown = ~long & ~rapid
    counts.skip(SkipReason.INSULIN_KIND, unknown)
    if unknown.any():
        counts.not_read.add("injections in Glooko that are neither rapid nor long-acting, or do not say")
    return Recording(
        False,
        bolus_u=cells.doses(table.rows(rapid), "bolus_u", time_s[rapid], counts),
        unknown=of_unknown_kind(Entries.at(time_s[unknown])),
        long_acting_u=cells.doses(table.rows(long), "bolus_u", time_s[long], counts, "long_acting_u"),
    )


def _basal(rows: _Rows, counts: ImportCounts) -> Recording:
    table, time_s = rows.table, rows.time_s
    minutes, delivered_u, u_per_h = (
        cells.numbers(table, name, counts)[0] for name in ("minutes", "delivered", "rate")
    )
    length_s = cells.possible_durations(60 * minutes, DAY_S + HOUR_S, counts)
    lasts = length_s > 0
    if (~lasts & (delivered_u > 0)).any():
        counts.not_read.add("insulin in Glooko's basal table that has no duration")
    from_amount = np.divide(delivered_u * HOUR_S, length_s, out=np.full(len(table), np.nan), where=lasts)
    u_per_h = np.where(np.isnan(u_per_h), from_amount, u_per_h)
    u_per_h[np.isnan(u_per_h) & table.matches("type", _SUSPENDED)] = 0
    counts.skip(SkipReason.NO_VALUE, np.isnan(minutes) | (minutes == 0) | (lasts & np.isnan(u_per_h)))
    listed = Entries.over(time_s, time_s + length_s, cells.possible_rates(u_per_h, counts))[lasts]
    # Of two that start in one minute, the shorter was over before the longer began.
    rates = pump_basal.until_next(listed[np.lexsort((np.nan_to_num(listed.value), listed.end_s))])
    counts.skip(SkipReason.REPEATED, len(listed) - len(rates))
    # Times and durations are whole minutes, so a rate can seem to end a minute before the next.
    next_s = np.append(rates.start_s[1:], np.inf)[: len(rates)]
    rates = replace(rates, end_s=np.where(next_s - rates.end_s <= 60, next_s, rates.end_s))
    gaps = Entries.over(
        np.ceil(rates.end_s / STEP_S) * STEP_S,
        np.append(rates.start_s[1:] // STEP_S * STEP_S, -np.inf)[: len(rates)],
    )
    reason = "Glooko lists no rate there; it can leave out what a pump gives in its automatic mode"
    return Recording(
        False,
        basal_u_per_h=rates,
        unknown=(UnknownAmounts("basal_u", reason, gaps[gaps.end_s > gaps.start_s]),),
    )


READERS: Mapping[str, tuple[Callable[[_Rows, ImportCounts], Recording], Mapping[str, int]]] = {
    "cgm": (_sensor, {"glucose": 1}),
    "bg": (_meter, {"glucose": 1}),
    "bolus": (_boluses, {"type": 1, "carbs_g": 3, "bolus_u": 5, "initial_u": 6, "extended_u": 7}),
    "basal": (_basal, {"type": 1, "minutes": 2, "rate": 4, "delivered": 5}),
    "carbs": (_meals, {"carbs_g": 1}),
    "food": (_meals, {"carbs_g": 2}),
    "manual_insulin": (_injections, {"name": 1, "bolus_u": 2, "type": 3}),
}

"""Reads the tables of a Glooko export. Their headers are translated, but their columns keep their places."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from isletguard.core.signals import Floats
from isletguard.records import cells, pump_basal, unread
from isletguard.records.formats.vocabulary import LONG_ACTING, RAPID_ACTING
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import GlucoseUnit, ReadOptions
from isletguard.records.recording import Entries, Recording, UnknownAmounts
from isletguard.records.tables import Header, InputTable, headers
from isletguard.records.times import DAY_S, HOUR_S
from isletguard.records.traces import STEP_S

_GLUCOSE, _GRAMS, _UNITS = (
    r"\((mg ?/ ?dl|mmol ?/ ?l|мг/дл|ммоль/л)\)",
    r"\((g|gr|gram\w*|г)\)",
    r"\(\w{1,8}\.?\)",
)
# For each kind of table, by its file's name: how many columns it has, and what some of their headers hold.
_SHAPES: dict[str, tuple[tuple[int, ...], dict[int, str]]] = {
    "cgm": ((2, 3), {1: _GLUCOSE}),
    "bg": ((3, 4), {1: _GLUCOSE}),
    "bolus": ((8, 9), {2: _GLUCOSE, 5: _UNITS}),
    "basal": ((6, 7), {3: "%", 5: _UNITS}),
    "insulin": ((4, 5), {1: _UNITS, 2: _UNITS, 3: _UNITS}),
    "carbs": ((2,), {1: _GRAMS}),
    "food": ((8,), {2: _GRAMS}),
    "manual_insulin": ((4,), {3: "[iy]ns[uü]li|инсулин|インスリン"}),
}
_COLUMNS = {
    "cgm": {"glucose": 1},
    "bg": {"glucose": 1},
    "bolus": {"type": 1, "carbs_g": 3, "bolus_u": 5, "initial_u": 6, "extended_u": 7},
    "basal": {"type": 1, "minutes": 2, "percent": 3, "rate": 4, "delivered": 5},
    "carbs": {"carbs_g": 1},
    "food": {"carbs_g": 2},
    "manual_insulin": {"name": 1, "bolus_u": 2, "type": 3},
}
_NOT_READ = {
    "insulin": "Glooko's daily totals of insulin",
    "medication": "Glooko's table of medication, which can list insulin",
    None: "a Glooko table of an unknown layout",
}
_NO_DATA = ("alarms", "exercise", "notes")
_FILE_NAME = re.compile(rf"(manual_insulin|{'|'.join([*_SHAPES, *_NO_DATA])}|medication)_data(_\d+)?\b")
_TITLE = re.compile(r"[^:：]+[:：].*[:：]\s*\d[\d./ -]{5,11}[-–~] ?\d[\d./ -]{5,}")
_TITLE_WITHIN_LINES = 10
_OWN_HEADER = re.compile(r"(timestamp|zeitstempel),(cgm_glu[ck]ose_?(value|wert)|insulin_typ).*")
_SENTINELS = {"1": "low", "0.1": "low", "2001": "high", "111.1": "high"}
_SUSPENDED = "susp|sosp|paus|unterbr|onderbr|stop|avbr|afbr|keskey|wstrzym"
_MAX_EXTENDED_S = 8 * HOUR_S


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header is that of a Glooko table, by the title above it or by its own words."""
    if (
        header.line > _TITLE_WITHIN_LINES
        or header.filled < 2
        or not re.fullmatch(r"[^\d:：]+", header.names[0])
    ):
        return False
    named = _FILE_NAME.search(header.path.name.lower())
    has_serial = bool(re.search("s[eé]ri|sarja", header.keys[header.filled - 1]))
    fits_name = named and (has_serial or header.keys[0] in ("timestamp", "zeitstempel"))
    if _kind(header) and (fits_name or _OWN_HEADER.fullmatch(",".join(header.keys))):
        return True
    above = (each for each in headers(header.path) if each.line < header.line)
    return any(_TITLE.match(each.separator.join(each.names)[:300]) for each in above)


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read one table, or name it if it holds amounts that are not read."""
    kind = _kind(header)
    if kind not in _COLUMNS:
        if kind not in _NO_DATA and len(header.read({"time": 0})):
            counts.not_read.add(_NOT_READ[kind])
        return Recording(zoned=False)
    table, times = cells.timed(header.read({"time": 0, **_COLUMNS[kind]}), options, counts)
    if kind in ("cgm", "bg"):
        unread.name_columns(header, (0, 1), counts)
    return replace(_READERS[kind](header, table, times.seconds, options, counts), zoned=times.zoned)


def _kind(header: Header) -> str | None:
    """Return the kind of table that the columns show. The file's name decides where they fit several."""
    names = [name.lower().replace("（", "(").replace("）", ")") for name in header.names[: header.filled]]
    fitting = [
        kind
        for kind, (widths, patterns) in _SHAPES.items()
        if len(names) in widths
        and all(re.search(pattern, names[index]) for index, pattern in patterns.items())
    ]
    named = _FILE_NAME.search(header.path.name.lower())
    if named and (named[1] in fitting or (named[1] not in _SHAPES and not fitting)):
        return named[1]
    if fitting[:2] == ["cgm", "bg"] and "manu" in names[2]:
        return "bg"
    return fitting[0] if fitting else None


def _unit(header: Header) -> GlucoseUnit:
    return "mmol/L" if re.search("mmol|ммоль", header.keys[1]) else "mg/dL"


def _with_words(table: InputTable) -> InputTable:
    """Return the table with words for the numbers that stand for Low and High."""
    written = table.converted(
        "glucose",
        lambda cell: _SENTINELS.get(re.sub(r"\.0*$|(?<=\.1)0+$", "", cell.strip().replace(",", ".")), cell),
    )
    return replace(table, cells={"glucose": written})


def _sensor(
    header: Header, table: InputTable, time_s: Floats, options: ReadOptions, counts: ImportCounts
) -> Recording:
    mg_dl, unit = cells.glucose(_with_words(table), "glucose", _unit(header), options, counts)
    counts.skip(SkipReason.NO_VALUE, table.cells["glucose"] == "")
    return Recording(False, unit, glucose_mg_dl=cells.readings(time_s, mg_dl))


def _meter(
    header: Header, table: InputTable, time_s: Floats, options: ReadOptions, counts: ImportCounts
) -> Recording:
    return Recording(
        False, meter_mg_dl=cells.finger_sticks(_with_words(table), "glucose", time_s, _unit(header), counts)
    )


def _meals(
    header: Header, table: InputTable, time_s: Floats, options: ReadOptions, counts: ImportCounts
) -> Recording:
    meals = cells.doses(table, "carbs_g", time_s, counts)
    return Recording(False, carbs_g=meals[meals.value != 0])


def _boluses(
    header: Header, table: InputTable, time_s: Floats, options: ReadOptions, counts: ImportCounts
) -> Recording:
    """Read boluses and their meals. A connected pen can list long-acting insulin among them."""
    recording = _meals(header, table, time_s, options, counts)
    if len(recording.carbs_g) and not re.search("_(g|gr|gram\\w*|г)$", header.keys[3]):
        counts.not_read.add("Glooko's carbohydrate that is not in grams")
        recording = replace(recording, carbs_g=Entries.at(recording.carbs_g.start_s, np.nan))
    listed_u, listed = cells.numbers(table, "bolus_u", counts)
    now_u, later_u = (
        np.nan_to_num(cells.numbers(table, name, counts)[0]) for name in ("initial_u", "extended_u")
    )
    dosed, units = listed | (now_u + later_u > 0), np.where(listed, listed_u, now_u + later_u)
    long = table.matches("type", rf"\b({LONG_ACTING}|basal)") & (later_u == 0)
    if (extended := later_u > 0).any():
        counts.notes.add("Glooko gives no duration for an extended bolus; all of it stands at its start")
    after = Entries.over(time_s, time_s + _MAX_EXTENDED_S)[extended]
    return replace(
        recording,
        bolus_u=Entries.at(time_s[dosed & ~long], cells.possible(units[dosed & ~long], "bolus_u", counts)),
        long_acting_u=Entries.at(
            time_s[dosed & long], cells.possible(units[dosed & long], "long_acting_u", counts)
        ),
        unknown=(UnknownAmounts("bolus_u", "an extended bolus may still have been running", after),),
    )


def _injections(
    header: Header, table: InputTable, time_s: Floats, options: ReadOptions, counts: ImportCounts
) -> Recording:
    long, rapid = (
        table.matches("type", words) | table.matches("name", words)
        for words in (f"{LONG_ACTING}|basal", f"{RAPID_ACTING}|bolus")
    )
    unknown = (long == rapid) | table.matches("type", "mix|misch") | table.matches("name", r"mix|\d\d/\d\d")
    counts.skip(SkipReason.INSULIN_KIND, unknown)
    if unknown.any():
        counts.not_read.add("injections in Glooko that are neither rapid nor long-acting, or do not say")
    long, rapid = long & ~unknown, rapid & ~unknown
    boluses = cells.doses(table.rows(rapid), "bolus_u", time_s[rapid], counts)
    return Recording(
        False,
        bolus_u=Entries.joined([boluses, Entries.at(time_s[unknown], np.nan)]),
        long_acting_u=cells.doses(table.rows(long), "bolus_u", time_s[long], counts, "long_acting_u"),
    )


def _basal(
    header: Header, table: InputTable, time_s: Floats, options: ReadOptions, counts: ImportCounts
) -> Recording:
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
    rows = Entries.over(time_s, time_s + length_s, cells.possible_rates(u_per_h, counts))[lasts]
    # Of two that start in one minute, the shorter was over before the longer began.
    rates = pump_basal.until_next(rows[np.lexsort((np.nan_to_num(rows.value), rows.end_s))])
    counts.skip(SkipReason.REPEATED, len(rows) - len(rates))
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


_READERS: dict[str | None, Callable[[Header, InputTable, Floats, ReadOptions, ImportCounts], Recording]] = {
    "cgm": _sensor,
    "bg": _meter,
    "bolus": _boluses,
    "basal": _basal,
    "carbs": _meals,
    "food": _meals,
    "manual_insulin": _injections,
}

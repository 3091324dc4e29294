"""Works out the basal of a Medtronic 600 or 700 series pump from the rows of CareLink's export."""

from dataclasses import replace

import numpy as np

from isletguard.core.signals import Flags, Floats
from isletguard.records import cells, pump_basal
from isletguard.records.formats import carelink_cells
from isletguard.records.import_report import ImportCounts
from isletguard.records.recording import Entries, UnknownAmounts
from isletguard.records.tables import InputTable
from isletguard.records.times import DAY_S, HOUR_S
from isletguard.records.traces import STEP_S

# Sources of rows that look like boluses: a day's automatic insulin, and the 670G's basal of five minutes.
_DAILY_TOTAL, _MICRO_BOLUS = "auto.insulin", "micro.bolus"
AUTOMATIC = f"{_DAILY_TOTAL}|{_MICRO_BOLUS}"
_LOGGED_WITHIN_S = 120  # of the start of a temporary basal
_STROKE_U_PER_H = 0.05  # the pump rounds a percentage down to this
_MAX_PAUSE_S = 2.5 * HOUR_S  # after so long at its least rate, the pump leaves its automatic mode


def read(
    table: InputTable, time_s: Floats, until_s: float, counts: ImportCounts
) -> tuple[Entries, tuple[UnknownAmounts, ...]]:
    """Return the basal rates, and the days on which the pump chose rates that the export does not list."""
    amounts_u = table.numbers_and_text("delivered")[0]
    micro = table.matches("source", _MICRO_BOLUS) & ~np.isnan(amounts_u)
    automatic_s = _automatic_days(table, time_s, amounts_u, micro, counts)
    u_per_h, has_rate = cells.numbers(table, "rate", counts)
    # The schedule that is listed on an automatic day says nothing of the next.
    end_s = np.where(np.isin(time_s // DAY_S * DAY_S, automatic_s), time_s // DAY_S * DAY_S, time_s) + DAY_S
    logged = Entries.over(time_s, end_s, cells.possible_rates(u_per_h, counts))
    order = _as_logged(time_s, ~table.matches("source", _DAILY_TOTAL))
    between = Entries.over(time_s, time_s + _MAX_PAUSE_S)[micro]
    schedule = pump_basal.until_next(Entries.joined([logged[order][has_rate[order]], between]))
    rates, shares = carelink_cells.temporary_basals(
        table, time_s, table.matches("temporary_type", "percent|%"), counts
    )
    changes = order[table.matches("suspend", ".")[order]]
    basal = pump_basal.delivered(
        schedule,
        rates[pump_basal.value_at(schedule, rates.start_s + _LOGGED_WITHIN_S) != rates.value],
        pump_basal.suspensions(time_s[changes], table.matches("suspend", carelink_cells.RESUMED)[changes]),
        _micro_boluses(Entries.at(time_s, amounts_u)[micro], counts),
        shares=None if _already_applied(shares, schedule) else shares,
        until_s=until_s,
    )
    reason = "in SmartGuard, CareLink gives automatic basal and corrections only as a total for the day"
    days = Entries.over(automatic_s, automatic_s + DAY_S)
    return basal, (UnknownAmounts("basal_u", reason, days),) if len(days) else ()


def _as_logged(time_s: Floats, is_event: Flags) -> np.ndarray:
    """Return the rows' indices from the oldest to the newest, which tells two of one second apart."""
    rows = np.arange(len(time_s))
    return rows if np.sign(np.diff(time_s[is_event])).sum() > 0 else rows[::-1]


def _automatic_days(
    table: InputTable, time_s: Floats, amounts_u: Floats, micro: Flags, counts: ImportCounts
) -> Floats:
    """Return the start of each day with automatic insulin that is not listed dose by dose."""
    day_s = time_s // DAY_S * DAY_S
    is_total = table.matches("source", _DAILY_TOTAL) & (amounts_u > 0)
    if is_total.any():
        totals = np.unique(np.column_stack([day_s, amounts_u])[is_total], axis=0)
        days = np.unique(totals[:, 0]).size
        counts.not_read.add(
            f"CareLink's daily totals of automatic insulin: {totals[:, 1].sum():,.3f} U "
            f"in {days:,} {'day' if days == 1 else 'days'}"
        )
    in_closed_loop = table.matches("source", "^(closed.loop|cl_)") & ~table.matches("source", AUTOMATIC)
    return np.setdiff1d(day_s[is_total | in_closed_loop], day_s[micro])


def _micro_boluses(doses: Entries, counts: ImportCounts) -> Entries:
    """Return the rate at which each micro bolus is given over its five minutes."""
    spans = pump_basal.until_next(replace(doses, end_s=doses.start_s + STEP_S))
    u_per_h = cells.possible_rates(spans.value * HOUR_S / STEP_S, counts)
    return replace(spans, value=u_per_h * STEP_S / (spans.end_s - spans.start_s))


def _already_applied(shares: Entries, schedule: Entries) -> bool:
    """Return whether the logged rates include the temporary percentages.

    Some exports log the rate that results, and others the schedule's. The rates around each start tell.
    """
    before, after = (
        pump_basal.value_at(schedule, shares.start_s + shift_s)
        for shift_s in (-_LOGGED_WITHIN_S, _LOGGED_WITHIN_S)
    )
    expected = before * shares.value
    telling = np.abs(expected - before) > 0
    applied = (after != before) & (np.abs(after - expected) <= _STROKE_U_PER_H + 1e-9)
    return bool(np.sum(telling & applied) > np.sum(telling & (after == before)))

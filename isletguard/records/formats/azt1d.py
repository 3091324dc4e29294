"""Reads the tables of the AZT1D data set (Khamesian et al. 2025, doi:10.17632/gk9m674wcx.1)."""

import numpy as np

from isletguard.core.signals import Floats
from isletguard.records import cells, unread
from isletguard.records.import_report import ImportCounts, SkipReason
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import Header

# `Basal` sums up its clock hour, and first appears on the row nearest to the hour's start, which
# can lie in the step before it. From that step to the hour's end is 65 minutes.
_BASAL_LATE_MIN = 65
_TANDEM_MAX_U_PER_H = 15
_TIME = "^event_?date_?time$"
_GLUCOSE = "^(readings_)?cgm"


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header has AZT1D's columns for time and glucose, and is not t:connect's own."""
    from_pump = header.find("^device_?type$") is not None
    return header.find(_TIME) is not None and header.find(_GLUCOSE) is not None and not from_pump


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read glucose, basal rates, boluses and meals from one row for each step."""
    indices = {
        "time": header.find(_TIME),
        "glucose": header.find(_GLUCOSE),
        "basal": header.find("^basal$"),
        "bolus_u": header.find("^total_?bolus_?insulin_?delivered$"),
        "carbs_g": header.find("^carb_?size$"),
        "kind": header.find("^bolus_?type$"),
    }
    table, times = cells.timed(header.read(indices), options, counts)
    # The insulin for food and for correction are the two parts of the total.
    parts = [header.find("^food_?delivered$"), header.find("^correction_?delivered$")]
    unread.name_columns(header, [*indices.values(), *(parts if "bolus_u" in table else ())], counts)
    time_s, end_s = times.seconds, cells.row_ends(times.seconds)
    named = cells.header_unit(header, indices["glucose"])
    mg_dl, unit = cells.glucose(table, "glucose", named, options, counts)
    rates, has_rate = cells.numbers(table, "basal", counts)
    if table.matches("kind", "extended").any():
        counts.notes.add("AZT1D gives no duration for an extended bolus; what it lists stands at its row")
    return Recording(
        times.zoned,
        unit,
        glucose_mg_dl=cells.readings(time_s, mg_dl),
        basal_u_per_h=Entries.over(time_s, end_s, _possible(rates, counts))[has_rate],
        bolus_u=cells.doses(table, "bolus_u", time_s, counts),
        carbs_g=cells.doses(table, "carbs_g", time_s, counts),
        activity=Entries.over(time_s, end_s) if "bolus_u" in table else Entries.none(),
        exact_activity=True,
        continuous=True,
        basal_late_min=_BASAL_LATE_MIN,
    )


def _possible(u_per_h: Floats, counts: ImportCounts) -> Floats:
    """Return the basal rates, with NaN for those that are impossible or lost their decimal point.

    Where decimal points were lost, 0.009 has become 9 as 2.022 has become 2022.
    """
    wrong, whole = (u_per_h < 0) | (u_per_h > _TANDEM_MAX_U_PER_H), u_per_h == np.round(u_per_h)
    if (wrong & whole).any() and (intact := u_per_h[~whole & ~wrong & ~np.isnan(u_per_h)]).size:
        wrong |= whole & (u_per_h > np.ceil(intact.max()))
    return cells.without(u_per_h, wrong, SkipReason.BASAL, counts)

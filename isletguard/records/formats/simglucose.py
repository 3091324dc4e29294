"""Reads the results of the simulator simglucose, whose carbohydrate and insulin are per minute."""

import numpy as np
import pandas as pd

from isletguard.records import cells, unread
from isletguard.records.import_report import ImportCounts
from isletguard.records.options import ReadOptions
from isletguard.records.recording import Entries, Recording
from isletguard.records.tables import Header

_KEYS = {"time": "time", "glucose": "cgm", "carbs": "cho", "insulin": "insulin"}
_USUAL_OVER_ROWS = 21
_MAX_BASAL_U_PER_MIN = 0.25
_MIN_BOLUS_U_PER_MIN = 0.01


def recognises(header: Header, options: ReadOptions) -> bool:
    """Return whether the header has the columns that simglucose writes."""
    return {*_KEYS.values(), "bg"} <= set(header.keys)


def read(header: Header, options: ReadOptions, counts: ImportCounts) -> Recording:
    """Read glucose and meals, and split the one column of insulin into basal and boluses."""
    indices = {name: header.keys.index(key) for name, key in _KEYS.items()}
    table, times = cells.timed(header.read(indices), options, counts)
    unread.name_columns(header, indices.values(), counts)
    mg_dl, unit = cells.glucose(table, "glucose", None, options, counts)
    time_s, end_s = times.seconds, cells.row_ends(times.seconds)
    minutes = (end_s - time_s) / 60
    carbs_g = cells.possible(cells.numbers(table, "carbs", counts)[0] * minutes, "carbs_g", counts)
    insulin_u = cells.possible(cells.numbers(table, "insulin", counts)[0] * minutes, "bolus_u", counts)
    # One column holds all insulin. A bolus is a leap above what the rows up to it have been giving.
    rate = insulin_u / minutes
    _, first_rows, rows = np.unique(time_s, return_index=True, return_inverse=True)
    usual = pd.Series(rate[first_rows]).rolling(_USUAL_OVER_ROWS, min_periods=1).median().to_numpy()[rows]
    usual = np.minimum(usual, _MAX_BASAL_U_PER_MIN)
    leaps = (rate > 2 * usual + _MIN_BOLUS_U_PER_MIN) | (rate > _MAX_BASAL_U_PER_MIN)
    basal = np.where(leaps, usual, rate)
    known = ~np.isnan(rate)
    return Recording(
        times.zoned,
        unit,
        glucose_mg_dl=cells.readings(time_s, mg_dl.round(2)),
        basal_u_per_h=Entries.over(time_s, end_s, 60 * basal)[known],
        bolus_u=Entries.over(time_s, end_s, (rate - basal) * minutes)[leaps],
        carbs_g=Entries.over(time_s, end_s, carbs_g)[~np.isnan(carbs_g)],
        activity=Entries.over(time_s, end_s)[known],
        exact_activity=True,
        continuous=True,
    )

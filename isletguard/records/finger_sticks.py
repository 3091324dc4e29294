"""Gives each finger-stick a step of its own, since one that repeats another must count as a second."""

import numpy as np

from isletguard.core.signals import Floats, Integers
from isletguard.records.import_report import ImportCounts, SkipReason

MAX_WAIT_STEPS = 2  # any later, and it could not be compared with the sensor's reading


def queued(mg_dl: Floats, steps: Integers, earliest: Integers, length: int, counts: ImportCounts) -> Floats:
    """Return a column with each of these ordered finger-sticks in the first free step from its `earliest`.

    `steps` are those in which they were taken.
    """
    column, free = np.full(length, np.nan), 0
    for value, step, first in zip(mg_dl.tolist(), steps.tolist(), earliest.tolist(), strict=True):
        at = max(min(first, length - 1), free)
        if at < min(step + MAX_WAIT_STEPS + 1, length):
            column[at], free = value, at + 1
    counts.skip(SkipReason.SAME_STEP, len(mg_dl) - np.count_nonzero(~np.isnan(column)))
    return column

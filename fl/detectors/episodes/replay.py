"""Notices readings that repeat, change for change, a stretch that the monitor has already seen."""

from copy import copy
from itertools import islice
from typing import Self

import numpy as np

from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY, Floats, Integers
from isletguard.fl.detectors.episodes.sliding_window import SlidingWindow

STEPS = 14
REMEMBERED_STEPS = 90 * STEPS_PER_DAY
_HASH = stream(0, "echoes").integers(2**48, size=STEPS)


class ReplayDetector:
    """Remembers a hash of each run of 14 changes of glucose, for about 90 days."""

    def __init__(self) -> None:
        self._changes = SlidingWindow(STEPS, (np.nan,))
        self._first_seen: dict[int, int] = {}
        self._step = 0
        self._last_start = 0
        self._onsets: Integers | None = None

    def branch(self, starts: Integers) -> Self:
        """Return a detector with a row for each start, which knows what came before it and learns nothing."""
        branch = copy(self)
        branch._changes, branch._onsets = self._changes.branch(starts), self._last_start + starts
        return branch

    def update(self, glucose_mg_dl: Floats) -> Floats:
        """Take in readings as (row, time), and return how surprising a repeat is at each, or zero.

        The larger a repeated stretch's changes, the less likely it is to recur by chance.
        """
        changes = np.diff(self._changes.extend(glucose_mg_dl[..., None])[:, :, 0]).round()
        surprise = np.log1p(np.abs(changes)).mean(axis=-1)
        whole = ~np.isnan(surprise)
        keys = (changes[whole].astype(np.int64) @ _HASH).tolist()
        rows, times = np.nonzero(whole)
        before: Integers
        if self._onsets is None:
            before = self._step + times
            firsts = list(map(self._first_seen.setdefault, keys, before.tolist()))
            self._last_start, self._step = self._step, self._step + whole.shape[1]
            self._forget()
        else:
            before = self._onsets[rows]
            firsts = [self._first_seen.get(key, self._step) for key in keys]
        whole[whole] = firsts < before
        return np.where(whole, surprise, 0.0)

    def _forget(self) -> None:
        if len(self._first_seen) > REMEMBERED_STEPS + STEPS_PER_DAY:
            excess = len(self._first_seen) - REMEMBERED_STEPS
            self._first_seen = dict(islice(self._first_seen.items(), excess, None))

"""Keeps the recent past of a stream, so that the same code serves a single step and a whole history."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from isletguard.core.signals import Floats, Integers


class SlidingWindow:
    """Gives each step of a stream (row, time, channel) together with the `steps` before it."""

    def __init__(self, steps: int, blank: ArrayLike) -> None:
        """Start with a past in which each channel holds its value of `blank`."""
        self._steps = steps
        self._stream = np.tile(np.asarray(blank, np.float32), (1, steps, 1))

    @property
    def last(self) -> Floats:
        return self._stream[:, -1:]

    def extend(self, new: Floats) -> Floats:
        """Append steps, and return each one's window, oldest first, as (row, time, channel, step).

        A window ends in its own step.
        """
        joined = np.concatenate([self._stream[:, -self._steps :], new], axis=1, dtype=np.float32)
        self._stream = np.ascontiguousarray(joined)
        # As sliding_window_view, whose checks would take a fifth of a monitor's step.
        strides = (*self._stream.strides, self._stream.strides[1])
        return np.ndarray((*new.shape, self._steps + 1), np.float32, self._stream, strides=strides)

    def branch(self, starts: Integers) -> Self:
        """Return a copy with a row for each start, as it was before that step of the last extension."""
        branch = type(self)(self._steps, ())
        branch._stream = self._stream[0, starts[:, None] + np.arange(self._steps)]
        return branch

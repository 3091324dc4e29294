"""Keeps the steps that a monitor has seen, from which its model can be brought back to where it was."""

from dataclasses import replace

import numpy as np

from isletguard.core.signals import CHANNELS, STEPS_PER_DAY, STEPS_PER_HOUR, Flags, Floats, Signals
from isletguard.fl.detectors.base import BaseDetectorSpec
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes import replay
from isletguard.fl.detectors.online import OnlineDetector

# No model's score depends on a step further back, but for the last reading and for replays.
MEMORY_STEPS = 30 * STEPS_PER_HOUR
# After this many empty steps in a row, more of them change nothing.
MAX_GAP_STEPS = STEPS_PER_DAY
_SIGNALS = len(CHANNELS)
# A step has its signals as they came and as the model gets them, and then these.
ASKED, FLAGGED, FAILED, FORECAST_5, FORECAST_30 = range(2 * _SIGNALS, 2 * _SIGNALS + 5)
WIDTH = FORECAST_30 + 1
_MODEL_GLUCOSE = _SIGNALS + CHANNELS.index("glucose_mg_dl")


class History:
    """Holds the latest steps whole, and the readings alone of those before.

    ASKED marks the steps at which the model took in all that was new to it. Its results depend in their
    last digits on how its input was cut, so a restored model gets the same cuts.
    """

    def __init__(self, steps: Floats | None = None, older_mg_dl: Floats | None = None) -> None:
        self._buffer = (
            np.empty((WIDTH, 0)) if steps is None else steps.reshape(WIDTH, steps.size // WIDTH).copy()
        )
        self._length = self._buffer.shape[1]
        self.older_mg_dl = np.empty(0) if older_mg_dl is None else older_mg_dl

    @property
    def steps(self) -> Floats:
        """The whole steps, as a view (field, step)."""
        return self._buffer[:, : self._length]

    def seen(self, last: int | None = None) -> Signals:
        """Return the signals as they came, or the last of them."""
        return Signals(*self.steps[:_SIGNALS, -(last or 0) :])

    def for_model(self) -> Signals:
        """Return the signals as the model gets them."""
        return Signals(*self.steps[_SIGNALS : 2 * _SIGNALS])

    def marked(self, field: int) -> Flags:
        """Return which steps have a mark."""
        marks: Flags = self.steps[field] == 1
        return marks

    def append(self, values: Floats) -> None:
        """Add a step with these signals. An empty one is dropped once a gap is long enough."""
        if np.isnan(values).all():
            self.skip(1)
        else:
            self._grow(1)
        self.steps[:_SIGNALS, -1] = values

    def skip(self, steps: int) -> None:
        """Add empty steps at once, as `append` would one by one."""
        empty = np.isnan(self.steps[:_SIGNALS, -MAX_GAP_STEPS:][:, ::-1]).all(axis=0)
        self._grow(min(steps, MAX_GAP_STEPS - int(np.logical_and.accumulate(empty).sum())))

    def _grow(self, steps: int) -> None:
        self._length += steps
        if self._length > self._buffer.shape[1]:
            room = np.full((WIDTH, steps + MEMORY_STEPS), np.nan)
            self._buffer = np.concatenate([self._buffer, room], axis=1)

    def set_for_model(self, step: Signals, latest_mg_dl: Floats | None) -> None:
        """Record what the model gets of the last step, and the readings that were filled in before it."""
        self.steps[_SIGNALS : 2 * _SIGNALS, -1] = [getattr(step, name)[0] for name in CHANNELS]
        if latest_mg_dl is not None:
            self.steps[_MODEL_GLUCOSE, -len(latest_mg_dl) :] = latest_mg_dl

    def take_new(self) -> Signals:
        """Return the steps that the model has not taken in yet, and mark that it now does."""
        asked = self.steps[ASKED]
        start = len(asked) - 1 if len(asked) > 1 and asked[-2] == 1 else self._cut_before(len(asked))
        asked[-1] = 1
        return Signals(*self.steps[_SIGNALS : 2 * _SIGNALS, start:].copy())

    def forget(self, whole_steps: int) -> None:
        """Keep little more than this many steps whole."""
        if self._length < whole_steps + MEMORY_STEPS:
            return
        cut = self._cut_before(self._length - whole_steps)
        older_mg_dl = np.append(self.older_mg_dl, self.steps[_MODEL_GLUCOSE, :cut])
        self.older_mg_dl = older_mg_dl[-replay.REMEMBERED_STEPS :]
        self._buffer, self._length = self._buffer[:, cut:], self._length - cut

    def _cut_before(self, step: int) -> int:
        """Return the last step, up to this one, with which a stretch of the model's input began."""
        return int(np.flatnonzero(self.steps[ASKED, : max(step, 0)] == 1).max(initial=-1)) + 1

    def restart(self) -> None:
        """Mark the steps so far as two stretches of input, for a model that catches up with them at once."""
        asked = self.steps[ASKED]
        taken = self._cut_before(self._length)
        asked[:] = np.nan
        asked[[cut - 1 for cut in (taken - MEMORY_STEPS, taken) if cut > 0]] = 1

    def resumed(
        self, design: BaseDetectorSpec, models: Models, calibration: Signals, earlier_mg_dl: Floats
    ) -> OnlineDetector:
        """Return a detector that has taken in the marked steps. `earlier_mg_dl` came before them all."""
        signals, taken = self.for_model(), self._cut_before(self._length)
        start = self._cut_before(taken - MEMORY_STEPS)
        own_mg_dl = np.append(self.older_mg_dl, signals.glucose_mg_dl[:start])
        # A run of readings is remembered where it ends, so the past overlaps the steps that are taken again.
        overlap_mg_dl = signals.glucose_mg_dl[start : start + (replay.STEPS if own_mg_dl.size else 0)]
        past_mg_dl = np.concatenate([earlier_mg_dl, [np.nan], own_mg_dl, overlap_mg_dl])
        detector = design.online(models, calibration, _readings_alone(past_mg_dl))
        # The last reading stands for glucose throughout a gap, however long.
        last_mg_dl = own_mg_dl[~np.isnan(own_mg_dl)][-1:]
        if last_mg_dl.size:
            detector.assess(_readings_alone(np.append(last_mg_dl, np.nan)))
        for end in (start + 1 + np.flatnonzero(self.marked(ASKED)[start:])).tolist():
            detector.assess(signals[start:end])
            start = end
        return detector


def _readings_alone(glucose_mg_dl: Floats) -> Signals:
    return replace(Signals.unknown(len(glucose_mg_dl)), glucose_mg_dl=glucose_mg_dl)

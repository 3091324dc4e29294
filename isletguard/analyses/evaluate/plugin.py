"""A researcher's own detector, named as `module:callable`, put to the same cases as ours.

The callable takes a person's attack-free baseline and returns a function from a trace to one score a row.
Both are DataFrames with a trace's columns, and neither holds a label or the true glucose.
"""

import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from isletguard.analyses.evaluate.cases import Case
from isletguard.analyses.evaluate.judging import Scored
from isletguard.core.errors import InputError
from isletguard.core.signals import STEPS_PER_DAY, Floats, Signals
from isletguard.records.traces import trace_frame

Watch = Callable[[pd.DataFrame], Any]
# An episode comes after this much of the history before it.
LEAD_STEPS = STEPS_PER_DAY
_CAUSALITY_CUTS = 8


@dataclass(frozen=True)
class Plugin:
    name: str
    calibrate: Callable[[pd.DataFrame], Watch]

    @classmethod
    def load(cls, name: str) -> Self:
        """The module may lie in the current folder."""
        sys.path.append(str(Path.cwd()))
        try:
            found = pkgutil.resolve_name(name)
        except (AttributeError, ImportError, SyntaxError, ValueError) as error:
            raise InputError(f"cannot load the detector {name!r} (write module:callable): {error}") from error
        if not callable(found):
            raise InputError(f"the detector {name!r} is not callable (write module:callable)")
        return cls(name, found)

    def scores(self, case: Case) -> Scored:
        history, attack_episodes = case.watched.history, case.watched.attack_episodes
        watch = self._calibrated(case)
        whole = self._score(watch, history)
        for cut in np.linspace(case.calibration_steps, history.steps - 1, _CAUSALITY_CUTS).astype(int):
            if not np.allclose(self._score(watch, history[:cut]), whole[:cut], 1e-4, 1e-6, equal_nan=True):
                raise InputError(
                    f"{self.name} scores a row differently when later rows are cut off; it must not"
                )
        # Afresh, since the first has seen what really followed each onset.
        watch, episodes = self._calibrated(case), np.empty(attack_episodes.signals.glucose_mg_dl.shape)
        for row, onset in enumerate(attack_episodes.onsets):
            start = max(onset - LEAD_STEPS, 0)
            episodes[row] = self._score(
                watch, Signals.joined([history[start:onset], attack_episodes.signals[row]]), start
            )[onset - start :]
        return Scored(case, whole, episodes)

    def _calibrated(self, case: Case) -> Watch:
        watch = self._guarded(self.calibrate, trace_frame(case.watched.history[: case.calibration_steps]))
        if not callable(watch):
            raise InputError(f"{self.name} must take a baseline and return a function that scores a trace")
        return watch

    def _score(self, watch: Watch, signals: Signals, first_step: int = 0) -> Floats:
        answer = self._guarded(watch, trace_frame(signals, first_step=first_step))
        scores = self._guarded(np.asarray, answer, float)
        if scores.shape != (signals.steps,):
            raise InputError(f"{self.name} gave scores of shape {scores.shape} for {signals.steps} rows")
        return scores

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            raise InputError(f"{self.name} failed with {type(error).__name__}: {error}") from error

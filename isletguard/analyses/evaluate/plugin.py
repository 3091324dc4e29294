"""Loads a researcher's own detector, named as `module:callable`, and scores the same cases with it.

The callable takes a person's attack-free baseline and returns a function from a trace to one score a row.
Both are DataFrames with a trace's columns, and neither holds a label or the true glucose.
"""

import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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

ScoreTrace = Callable[[pd.DataFrame], Any]
# An episode comes after this much of the history before it.
LEAD_STEPS = STEPS_PER_DAY
_CAUSALITY_CUTS = 8


@dataclass(frozen=True)
class Plugin:
    """Wraps a user's detector, and reports its failures as bad input."""

    name: str
    calibrate: Callable[[pd.DataFrame], ScoreTrace]
    folder: Path  # where it was loaded from, and where it may import more from while it is called

    @classmethod
    def load(cls, name: str) -> Self:
        """Import the callable that `module:callable` names. The working folder is searched first."""
        folder = Path.cwd()
        try:
            with _importing_from(folder, first=True):
                found = pkgutil.resolve_name(name)
        except (AttributeError, ImportError, SyntaxError, ValueError) as error:
            raise InputError(f"cannot load the detector {name!r} (write module:callable): {error}") from error
        if not callable(found):
            raise InputError(f"the detector {name!r} is not callable (write module:callable)")
        return cls(name, found, folder)

    def scores(self, case: Case) -> Scored:
        """Score a case's history and episodes, refusing a detector whose scores depend on later rows."""
        history, attack_episodes = case.watched.history, case.watched.attack_episodes
        score_trace = self._calibrated(case)
        whole = self._score(score_trace, history)
        for cut in np.linspace(case.calibration_steps, history.steps - 1, _CAUSALITY_CUTS).astype(int):
            if not np.allclose(
                self._score(score_trace, history[:cut]), whole[:cut], 1e-4, 1e-6, equal_nan=True
            ):
                raise InputError(
                    f"{self.name} scores a row differently when later rows are cut off; it must not"
                )
        # Calibrate again, since the first scorer has seen what really followed each onset.
        score_trace, episodes = self._calibrated(case), np.empty(attack_episodes.signals.glucose_mg_dl.shape)
        for row, onset in enumerate(attack_episodes.onsets):
            start = max(onset - LEAD_STEPS, 0)
            episodes[row] = self._score(
                score_trace, Signals.joined([history[start:onset], attack_episodes.signals[row]]), start
            )[onset - start :]
        return Scored(case, whole, episodes)

    def _calibrated(self, case: Case) -> ScoreTrace:
        score_trace = self._guarded(
            self.calibrate, trace_frame(case.watched.history[: case.calibration_steps])
        )
        if not callable(score_trace):
            raise InputError(f"{self.name} must take a baseline and return a function that scores a trace")
        return score_trace

    def _score(self, score_trace: ScoreTrace, signals: Signals, first_step: int = 0) -> Floats:
        answer = self._guarded(score_trace, trace_frame(signals, first_step=first_step))
        scores = self._guarded(np.asarray, answer, float)
        if scores.shape != (signals.steps,):
            raise InputError(f"{self.name} gave scores of shape {scores.shape} for {signals.steps} rows")
        return scores

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with _importing_from(self.folder, first=False):
                return function(*arguments)
        except Exception as error:
            raise InputError(f"{self.name} failed with {type(error).__name__}: {error}") from error


@contextmanager
def _importing_from(folder: Path, *, first: bool) -> Iterator[None]:
    """Put the folder on `sys.path` for the length of the block: before all other entries, or after them."""
    entry = str(folder)
    if not first and entry in sys.path:
        yield
        return
    sys.path.insert(0 if first else len(sys.path), entry)
    try:
        yield
    finally:
        # Only this entry goes: a plug-in may have changed the path for its own later imports.
        if entry in sys.path:
            sys.path.remove(entry)

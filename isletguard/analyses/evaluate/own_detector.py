"""Scores the cases with a researcher's own detector.

The detector takes a person's attack-free baseline and returns a function from a trace to one score a row.
Both are DataFrames with a trace's columns, and neither holds a label or the true glucose.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from isletguard.analyses.evaluate.cases import Case
from isletguard.analyses.evaluate.judging import Scored
from isletguard.core.plugins import Plugin
from isletguard.core.signals import STEPS_PER_DAY, Floats, Integers, Signals
from isletguard.records.traces import trace_frame

ScoreTrace = Callable[[pd.DataFrame], Any]
# An episode comes after this much of the history before it.
LEAD_STEPS = STEPS_PER_DAY
_CAUSALITY_CUTS = 8


class OwnStream:
    """Implements `ScoredStream` for a user's detector, which never asks for a finger-stick."""

    def __init__(self, detector: Plugin, baseline: Signals, signals: Signals) -> None:
        self._detector, self._baseline, self._signals = detector, baseline, signals
        self.scores = _calibrated(detector, baseline)(signals, 0)
        self.doubts = np.full(signals.steps, -np.inf)

    def branch(self, onsets: Integers, branches: Signals) -> tuple[Floats, Floats]:
        # Calibrate again, since an earlier scorer has seen what really followed each onset.
        score, scores = _calibrated(self._detector, self._baseline), np.empty(branches.glucose_mg_dl.shape)
        for row, onset in enumerate(onsets):
            start = max(onset - LEAD_STEPS, 0)
            scores[row] = score(Signals.joined([self._signals[start:onset], branches[row]]), start)[
                onset - start :
            ]
        return scores, np.full(scores.shape, -np.inf)


def score_case(detector: Plugin, case: Case) -> Scored:
    """Score a case's history and episodes, refusing a detector whose scores depend on later rows."""
    history, attack_episodes = case.watched.history, case.watched.attack_episodes
    baseline = history[: case.calibration_steps]
    stream, score = OwnStream(detector, baseline, history), _calibrated(detector, baseline)
    for cut in np.linspace(case.calibration_steps, history.steps - 1, _CAUSALITY_CUTS).astype(int):
        if not np.allclose(score(history[:cut], 0), stream.scores[:cut], 1e-4, 1e-6, equal_nan=True):
            raise detector.fault("scores a row differently when later rows are cut off; it must not")
    return Scored(case, stream.scores, stream.branch(attack_episodes.onsets, attack_episodes.signals)[0])


def _calibrated(detector: Plugin, baseline: Signals) -> Callable[[Signals, int], Floats]:
    """Calibrate the detector, and return a function that scores signals which begin at a given step."""
    score_trace: ScoreTrace = detector(trace_frame(baseline))
    if not callable(score_trace):
        raise detector.fault("must take a baseline and return a function that scores a trace")

    def score(signals: Signals, first_step: int) -> Floats:
        trace = trace_frame(signals, first_step=first_step)
        with detector.guard():
            scores = np.asarray(score_trace(trace), float)
        if scores.shape != (signals.steps,):
            raise detector.fault(f"gave scores of shape {scores.shape} for {signals.steps} rows")
        return scores

    return score

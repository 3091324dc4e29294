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
from isletguard.core.signals import STEPS_PER_DAY, Floats, Signals
from isletguard.records.traces import trace_frame

ScoreTrace = Callable[[pd.DataFrame], Any]
# An episode comes after this much of the history before it.
LEAD_STEPS = STEPS_PER_DAY
_CAUSALITY_CUTS = 8


def score_case(detector: Plugin, case: Case) -> Scored:
    """Score a case's history and episodes, refusing a detector whose scores depend on later rows."""
    history, attack_episodes = case.watched.history, case.watched.attack_episodes
    score = _calibrated(detector, case)
    whole = score(history, 0)
    for cut in np.linspace(case.calibration_steps, history.steps - 1, _CAUSALITY_CUTS).astype(int):
        if not np.allclose(score(history[:cut], 0), whole[:cut], 1e-4, 1e-6, equal_nan=True):
            raise detector.fault("scores a row differently when later rows are cut off; it must not")
    # Calibrate again, since the first scorer has seen what really followed each onset.
    score, episodes = _calibrated(detector, case), np.empty(attack_episodes.signals.glucose_mg_dl.shape)
    for row, onset in enumerate(attack_episodes.onsets):
        start = max(onset - LEAD_STEPS, 0)
        signals = Signals.joined([history[start:onset], attack_episodes.signals[row]])
        episodes[row] = score(signals, start)[onset - start :]
    return Scored(case, whole, episodes)


def _calibrated(detector: Plugin, case: Case) -> Callable[[Signals, int], Floats]:
    """Calibrate the detector, and return a function that scores signals which begin at a given step."""
    score_trace: ScoreTrace = detector(trace_frame(case.watched.history[: case.calibration_steps]))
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

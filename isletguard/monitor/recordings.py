"""Scores whole recordings, and branches off them, as a monitor does step by step."""

from dataclasses import replace

import numpy as np

from isletguard.core.signals import Floats, Integers, Signals
from isletguard.fl.detectors.base import BaseDetectorSpec
from isletguard.fl.detectors.dataset import Models
from isletguard.monitor.checks import LEAD_STEPS, Findings, Tolerances
from isletguard.monitor.sensor import MAX_INTERVAL_STEPS


def model_signals(signals: Signals, tolerances: Tolerances | None = None) -> Signals:
    """Return a whole recording as a monitor gives it to its model."""
    return _filled(Findings(signals, tolerances or Tolerances())) if signals.steps else signals


def _filled(findings: Findings) -> Signals:
    signals = findings.for_model()
    return replace(signals, glucose_mg_dl=findings.readings.for_model_mg_dl()[..., -signals.steps :])


class MonitoredStream:
    """Implements `ScoredStream` for a design together with the monitor's checks.

    Scores count against `models.threshold`. They are those of a monitor with this `baseline`, if that is
    long enough to need no further calibration.
    """

    def __init__(
        self, design: BaseDetectorSpec, models: Models, baseline: Signals, past: Signals, signals: Signals
    ) -> None:
        self._signals, self._threshold = signals, models.threshold
        self._tolerances = Tolerances.of(baseline)
        findings = Findings(signals, self._tolerances)
        self._filled_steps = MAX_INTERVAL_STEPS if findings.readings.is_slow.any() else 0
        baseline, past = (model_signals(each, self._tolerances) for each in (baseline, past))
        self._scored = design.score(models, baseline, past, _filled(findings))
        self.scores, self.doubts = self._joined(self._scored.scores, self._scored.doubts, findings)

    def branch(self, onsets: Integers, branches: Signals) -> tuple[Floats, Floats]:
        """Return each row's scores and doubts, as if it had followed the recording up to its onset."""
        scores, doubts = np.empty((2, *branches.glucose_mg_dl.shape))
        # A branch from the recording's first steps has a shorter past, as it would in a monitor.
        leads = np.minimum(onsets, LEAD_STEPS)
        for lead in np.unique(leads).tolist():
            rows = leads == lead
            before = self._signals[onsets[rows, None] + np.arange(-lead, 0)]
            # A slow sensor's steps since its last reading are filled in from the branch's first one.
            back = min(lead, self._filled_steps)
            findings = Findings(Signals.joined([before, branches[rows]]), self._tolerances, start=lead - back)
            modelled = self._scored.branch(onsets[rows] - back, _filled(findings))
            scores[rows], doubts[rows] = (each[:, back:] for each in self._joined(*modelled, findings))
        return scores, doubts

    def _joined(self, scores: Floats, doubts: Floats, findings: Findings) -> tuple[Floats, Floats]:
        joined = np.fmax(np.where(findings.asks_model, scores, np.nan), self._threshold + findings.scores)
        return joined, findings.doubts(doubts)

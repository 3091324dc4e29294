"""Runs the paper's detector one step at a time, and names the signal that looks wrong."""

import numpy as np

from isletguard.core.signals import Flags, Floats, Signals
from isletguard.fl.detectors.online import RecordingResult, StepResult
from isletguard.fl.detectors.paper.scoring import PaperScorer, sensor_doubts
from isletguard.fl.detectors.paper.tampering import FEATURES

_DOUBTFUL_SHARE = 0.1  # the plain rule's limit on an error: the least change of the paper's eq. 22


class OnlinePaperDetector:
    """Implements `OnlineDetector` for the paper's design.

    Its estimator has one horizon, so there is no forecast for 30 minutes.
    """

    def __init__(self, scorer: PaperScorer, threshold: float) -> None:
        self._scorer, self._threshold = scorer, threshold
        self._recent = Signals.unknown(0)

    def assess(self, signals: Signals) -> StepResult:
        self._recent = Signals.joined([self._recent, signals])[-self._scorer.lead_steps - 1 :]
        seen = self._scorer.observe(self._recent)
        score = self._scorer.scores(seen, start=self._recent.steps - 1).item()
        suspect, doubted = _blame(seen.errors[:, -1])
        forecast_mg_dl, judged = float(seen.forecast_mg_dl[-1]), not np.isnan(seen.errors[0, -1])
        # Some error is always the largest, so it does not show that its signal is wrong by itself.
        return StepResult(
            forecast_mg_dl,
            np.nan,
            score,
            str(suspect),
            bool(doubted),
            specific=False,
            judged_reading=judged,
            sensor_doubt=sensor_doubts(seen, np.array([score - self._threshold])).item(),
        )

    def review(self, signals: Signals) -> RecordingResult:
        seen = self._scorer.observe(signals)
        return RecordingResult(self._scorer.scores(seen) - self._threshold, *_blame(seen.errors))


def _blame(errors: Floats) -> tuple[np.ndarray, Flags]:
    """Return the signal with the largest error at each step, and whether the plain rule doubts the step."""
    sizes = np.nan_to_num(np.abs(errors))
    return np.take(FEATURES, sizes.argmax(axis=0)), sizes.max(axis=0) > _DOUBTFUL_SHARE

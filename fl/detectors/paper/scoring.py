"""Scores a person's signals with the paper's detector, for the monitor and for every analysis alike."""

import numpy as np

from isletguard.core.signals import Floats, Integers, Signals
from isletguard.fl.detectors.paper.features import PaperFeatures, PaperObservation
from isletguard.fl.examples import Predictor, predict_each


class PaperScorer:
    """Fits the paper's detector to one person's attack-free baseline.

    A monitor does not know the pump's settings, so a dose is checked against its command.
    """

    def __init__(self, window: int, baseline: Signals, estimator: Predictor, classifier: Predictor) -> None:
        self._features = PaperFeatures(window, baseline, therapy=None)
        self._estimator, self._classifier = estimator, classifier
        self._warm_up_steps = 2 * window
        # No score depends on a step further back: both tiers' windows, and a bridged reading.
        self.lead_steps = 2 * window + 3

    def observe(self, signals: Signals) -> PaperObservation:
        """Compute the forecasts, errors and windows at each step."""
        return self._features.observe(signals, self._estimator)

    def scores(self, observation: PaperObservation, start: int = 0) -> Floats:
        """Return the classifier's logit at each step from `start` on, or NaN while its windows fill."""
        logits = predict_each(self._classifier, observation.windows[..., start:, :, :])[..., 0]
        ready = start + np.arange(logits.shape[-1]) >= self._warm_up_steps
        return np.where(ready, logits.astype(float), np.nan)


def sensor_doubts(observation: PaperObservation, margins: Floats) -> Floats:
    """Return the last steps' margins over the threshold where glucose has the largest error, or else NaN."""
    sizes = np.nan_to_num(np.abs(observation.errors[..., -margins.shape[-1] :]))
    return np.where(sizes.argmax(axis=-2) == 0, margins, np.nan)


class ScoredPaperStream:
    """Implements `ScoredStream` for the paper's design."""

    def __init__(self, scorer: PaperScorer, threshold: float, signals: Signals) -> None:
        self._scorer, self._threshold, self._signals = scorer, threshold, signals
        seen = scorer.observe(signals)
        self.scores = scorer.scores(seen)
        self.doubts = sensor_doubts(seen, self.scores - threshold)

    def branch(self, onsets: Integers, branches: Signals) -> tuple[Floats, Floats]:
        scores, doubts = np.empty((2, *branches.glucose_mg_dl.shape))
        # A branch from the recording's first steps has a shorter past, as it would in a monitor.
        leads = np.minimum(onsets, self._scorer.lead_steps)
        for lead in np.unique(leads).tolist():
            rows = leads == lead
            before = self._signals[onsets[rows, None] + np.arange(-lead, 0)]
            seen = self._scorer.observe(Signals.joined([before, branches[rows]]))
            scores[rows] = self._scorer.scores(seen, start=lead)
            doubts[rows] = sensor_doubts(seen, scores[rows] - self._threshold)
        return scores, doubts

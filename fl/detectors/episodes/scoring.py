"""Scores a person's signals with the default detector: both tiers, their calibration and the usual score."""

import numpy as np

from isletguard.core.signals import STEPS_PER_DAY, Floats, Integers, Signals
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor, Observation
from isletguard.fl.examples import Predictor, predict_each

MAX_DAYS = 30  # of history, the latest
_USUAL_QUANTILE = 0.9


class Scorer:
    """Fits the default detector to one person's attack-free history.

    Some people always look a little suspicious, so scores count from what is usual for this one.
    """

    def __init__(self, history: Signals, estimator: Predictor, classifier: Predictor) -> None:
        history = history[-MAX_DAYS * STEPS_PER_DAY :]
        self._estimator, self._classifier = estimator, classifier
        self._calibration = Calibration.fit(history, estimator)
        self._usual = 0.0
        if history.steps:
            scores = self.scores(self.extractor().observe(history[None]))[0]
            scores = scores[~np.isnan(scores + history.glucose_mg_dl)]
            if scores.size:
                self._usual = self._calibration.stats.experience * float(np.quantile(scores, _USUAL_QUANTILE))

    def extractor(self, past: Signals | None = None) -> FeatureExtractor:
        """Start a feature extractor for this person, which recognises a replay of `past`."""
        return FeatureExtractor(self._calibration, self._estimator, past)

    def scores(self, observation: Observation, windows: Floats | None = None) -> Floats:
        """Return the scores as (row, time), NaN while warming up. `windows` replace the observation's."""
        logits = predict_each(self._classifier, observation.windows() if windows is None else windows)[..., 0]
        return np.where(observation.ready, logits - self._usual, np.nan)


class ScoredEpisodeStream:
    """Implements `ScoredStream` for the default design."""

    def __init__(self, scorer: Scorer, past: Signals, signals: Signals) -> None:
        self._scorer, self._extractor = scorer, scorer.extractor(past)
        self.scores: Floats = scorer.scores(self._extractor.observe(signals[None]))[0]

    def branch_scores(self, onsets: Integers, branches: Signals) -> Floats:
        return self._scorer.scores(self._extractor.branch(onsets).observe(branches))

"""Scores a person's signals with the default detector: both tiers, the plain checks and their thresholds."""

from itertools import pairwise

import numpy as np

from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Floats, Integers, Signals
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.checks import CHECK_LIMITS
from isletguard.fl.detectors.episodes.features import DOSE, FeatureExtractor, Observation
from isletguard.fl.detectors.episodes.personal_threshold import is_rough, personal_limit, personal_threshold
from isletguard.fl.detectors.episodes.trigger import DOUBTS_PER_DAY, stored_trigger
from isletguard.fl.examples import Predictor, predict_each

MAX_DAYS = 30  # of history, the latest
# Everyday life seldom takes an error past this many usual sizes. If no other is, glucose is to blame.
TELLING_ERROR = 5.0
_USUAL_QUANTILE = 0.9
_FOLDS, _FOLD_LEAD_STEPS = 4, 12 * STEPS_PER_HOUR
# A check's score rises by this many logits from zero to its limit, so it counts only near that limit.
_CHECK_LOGITS = 20.0


class Scorer:
    """Fits the default classifier to one person's attack-free history.

    Some people always look a little suspicious, so scores count from what is usual for this one.
    """

    def __init__(self, history: Signals, estimator: Predictor, classifier: Predictor) -> None:
        history = history[-MAX_DAYS * STEPS_PER_DAY :]
        self._estimator, self._classifier = estimator, classifier
        self._calibration = Calibration.fit(history, estimator)
        self._usual = 0.0
        if history.steps:
            scores = self.logits(self.extractor().observe(history[None]))[0]
            scores = scores[~np.isnan(scores + history.glucose_mg_dl)]
            if scores.size:
                self._usual = self._calibration.stats.experience * float(np.quantile(scores, _USUAL_QUANTILE))

    def extractor(self, past: Signals | None = None) -> FeatureExtractor:
        """Start a feature extractor for this person, which recognises a replay of `past`."""
        return FeatureExtractor(self._calibration, self._estimator, past)

    def logits(self, observation: Observation, windows: Floats | None = None) -> Floats:
        """Return the logits as (row, time), NaN while warming up. `windows` replace the observation's."""
        logits = predict_each(self._classifier, observation.windows() if windows is None else windows)[..., 0]
        return np.where(observation.ready, logits, np.nan)

    def scores(self, observation: Observation, windows: Floats | None = None) -> Floats:
        """Return the scores that count against the run's threshold, as `logits` does."""
        return self.logits(observation, windows) - self._usual

    def doubts(self, observation: Observation, scores: Floats) -> Floats:
        """Return the doubts about the sensor, given `scores`. Without a threshold there are none."""
        return np.full_like(scores, np.nan)


class PersonalScorer(Scorer):
    """Adds the plain checks and the person's own thresholds, which are shifted to lie at the run's."""

    def __init__(
        self, history: Signals, models: Models, alerts_per_day: float, doubts_per_day: float = DOUBTS_PER_DAY
    ) -> None:
        """Aim at these rates. With less than a day of history, nothing is the person's own."""
        history = history[-MAX_DAYS * STEPS_PER_DAY :]
        super().__init__(history, models.estimator, models.classifier)
        self._threshold, self._shift = models.threshold, 0.0
        self._limits = np.array(list(CHECK_LIMITS.values()))
        # Before a day's calibration, the trigger would ask as often as it may.
        self._trigger, self._check_threshold = stored_trigger(models.left_out), np.inf
        if np.count_nonzero(~np.isnan(history.glucose_mg_dl)) < STEPS_PER_DAY:
            return
        scores, triggers, checks = self._cross_fitted(history)
        if days := np.count_nonzero(~np.isnan(scores)) / STEPS_PER_DAY:
            rough = is_rough(checks[:, list(CHECK_LIMITS).index("jump")])
            own = personal_threshold(scores, days, self._threshold, alerts_per_day, rough)
            self._shift = own - self._threshold
            run_threshold = (
                self._trigger.threshold if models.check_threshold is None else models.check_threshold
            )
            self._check_threshold = personal_threshold(triggers, days, run_threshold, doubts_per_day, rough)
            pairs = zip(checks.T, self._limits, strict=True)
            self._limits = np.array(
                [personal_limit(each, days, limit, alerts_per_day) for each, limit in pairs]
            )

    def scores(self, observation: Observation, windows: Floats | None = None) -> Floats:
        return self.personal_scores(observation, super().scores(observation, windows))

    def personal_scores(self, observation: Observation, classifier_scores: Floats) -> Floats:
        """Return the higher of the classifier's score and the checks', by the person's thresholds."""
        nearest = (observation.checks / self._limits).max(axis=-1)
        checked = self._threshold + _CHECK_LOGITS * (nearest - 1)
        return np.maximum(classifier_scores - self._shift, checked)

    def doubts(self, observation: Observation, scores: Floats) -> Floats:
        """Return the doubts about the sensor, given `scores`. Above zero, a finger-stick is wanted."""
        pump_errors = np.abs(observation.errors[..., DOSE:]).max(axis=-1)
        doubts = np.fmax(self._trigger.judge(observation) - self._check_threshold, scores - self._threshold)
        return np.where(pump_errors > TELLING_ERROR, np.nan, doubts)

    def _cross_fitted(self, history: Signals) -> tuple[Floats, Floats, Floats]:
        """Return the history's scores, triggers and checks, each part under a calibration without it.

        A calibration fits its own days better than any to come, which would set the thresholds too low.
        """
        read_at = np.flatnonzero(~np.isnan(history.glucose_mg_dl))
        cuts = [0, *read_at[np.arange(1, _FOLDS) * len(read_at) // _FOLDS], history.steps]
        parts = [slice(*each) for each in pairwise(cuts)]
        judged, checks = [], []
        for part, fitted in zip(parts, Calibration.fit_without(history, self._estimator, parts), strict=True):
            lead = min(part.start, _FOLD_LEAD_STEPS)
            seen = FeatureExtractor(fitted, self._estimator).observe(
                history[None, part.start - lead : part.stop]
            )
            judged.append(np.concatenate([super().scores(seen), self._trigger.judge(seen)])[:, lead:])
            checks.append(seen.checks[0, lead:])
        scores, triggers = np.where(np.isnan(history.glucose_mg_dl), np.nan, np.concatenate(judged, axis=1))
        return scores, triggers, np.concatenate(checks)


class ScoredEpisodeStream:
    """Implements `ScoredStream` for the default design."""

    def __init__(self, scorer: Scorer, past: Signals, signals: Signals) -> None:
        self._scorer, self._extractor = scorer, scorer.extractor(past)
        self.scores, self.doubts = (each[0] for each in self._judged(self._extractor.observe(signals[None])))

    def branch(self, onsets: Integers, branches: Signals) -> tuple[Floats, Floats]:
        return self._judged(self._extractor.branch(onsets).observe(branches))

    def _judged(self, observation: Observation) -> tuple[Floats, Floats]:
        scores = self._scorer.scores(observation)
        return scores, self._scorer.doubts(observation, scores)

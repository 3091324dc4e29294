"""Scores a case with a trained detector, or with one of the plain baselines."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from isletguard.analyses.evaluate.cases import Case
from isletguard.analyses.evaluate.forecasting import no_change
from isletguard.analyses.evaluate.judging import Scored
from isletguard.core.signals import STEPS_PER_DAY, STEPS_PER_HOUR, Floats, Signals
from isletguard.fl.detectors.base import ScoredStream
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor
from isletguard.fl.detectors.episodes.scoring import ScoredEpisodeStream, Scorer
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Predictor
from isletguard.fl.windows import earlier, trailing
from isletguard.monitor.recordings import MonitoredStream

CUSUM_ALLOWANCES = (1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0)
_JUMP_MG_DL = 38


def detector_scores(design: DetectorSpec, models: Models, case: Case) -> Scored:
    """Score a case's history and episodes as a monitor of this design would, with all its checks."""
    return _scored(case, partial(MonitoredStream, design, models))


def classifier_scores(design: DetectorSpec, models: Models, case: Case) -> Scored:
    """Score a case with the classifier alone: without checks, and without a threshold for the person."""
    if isinstance(design, EpisodeSpec):
        scorer = Scorer(case.watched.history[: case.calibration_steps], models.estimator, models.classifier)
        return _scored(case, lambda _, past, signals: ScoredEpisodeStream(scorer, past, signals))
    return _scored(case, partial(design.score, models))


def _scored(case: Case, start: Callable[[Signals, Signals, Signals], ScoredStream]) -> Scored:
    """Score a case with the stream that `start` makes from a baseline, a past and the signals."""
    history, episodes = case.watched.history, case.watched.attack_episodes
    stream = start(history[: case.calibration_steps], Signals.unknown(0), history)
    return Scored(case, stream.scores, stream.branch(episodes.onsets, episodes.signals)[0], stream.doubts)


def without_device_signals(case: Case) -> Case:
    """Return the case as a real record would show it: glucose, insulin and food, and nothing else."""

    def recorded(signals: Signals) -> Signals:
        kept = {name: getattr(signals, name) for name in ("glucose_mg_dl", "basal_u", "bolus_u", "carbs_g")}
        return replace(Signals.unknown(*signals.glucose_mg_dl.shape), **kept)

    attack_episodes = case.watched.attack_episodes
    return replace(
        case,
        watched=LabelledHistory(
            recorded(case.watched.history),
            replace(attack_episodes, signals=recorded(attack_episodes.signals)),
        ),
    )


def rule_flags(case: Case) -> Scored:
    """Flag a jump of 38 mg/dL, a flat hour, or an hour of the same changes as yesterday."""

    def flags(glucose_mg_dl: Floats) -> Floats:
        change = (glucose_mg_dl - earlier(glucose_mg_dl)).round()
        flat = (trailing(change, STEPS_PER_HOUR) == 0).all(axis=-1)
        repeated = (trailing(change - earlier(change, STEPS_PER_DAY), STEPS_PER_HOUR) == 0).all(axis=-1)
        return 1.0 * ((np.abs(change) >= _JUMP_MG_DL) | flat | repeated)

    lead = STEPS_PER_DAY + STEPS_PER_HOUR + 1
    attacked = flags(case.watched.with_lead(lead).glucose_mg_dl)[:, lead:]
    return Scored(case, flags(case.watched.history.glucose_mg_dl), attacked)


def random_scores(rng: np.random.Generator, case: Case) -> Scored:
    """Score each step at random, to show what chance catches."""
    episodes = case.watched.attack_episodes.signals.glucose_mg_dl
    return Scored(case, rng.random(case.watched.history.steps), rng.random(episodes.shape))


@dataclass(frozen=True)
class CalibratedErrors:
    """Holds the calibrated errors that the default classifier reads, for plain rules to judge instead."""

    case: Case
    history: Floats  # (step, error)
    episodes: Floats  # (episode, step, error)
    forecasts_mg_dl: Floats  # (step, for 5 and 30 minutes on)

    @classmethod
    def of(cls, estimator: Predictor | None, case: Case) -> "CalibratedErrors":
        """Compute a case's errors. Without an estimator, only the calibration's linear forecasts serve."""
        estimator = estimator or no_change
        calibration = Calibration.fit(case.watched.history[: case.calibration_steps], estimator)
        quiet, attacked = case.watched.observe(FeatureExtractor(calibration, estimator))
        return cls(case, quiet.errors[0], attacked.errors, quiet.forecasts_mg_dl[0])

    def largest(self) -> Scored:
        """Score each step by the size of its largest error."""
        return Scored(self.case, np.abs(self.history).max(axis=-1), np.abs(self.episodes).max(axis=-1))

    def cusum(self, allowance: float) -> Scored:
        """Score each step by the largest of Page's two-sided sums of the errors beyond `allowance`."""

        def sums(errors: Floats, before: Floats) -> Floats:
            totals = before + np.cumsum(
                np.concatenate([errors, -errors], axis=-1) - allowance, axis=-2, dtype=float
            )
            return totals - np.minimum(np.minimum.accumulate(totals, axis=-2), 0)

        history = sums(self.history, np.zeros(1))
        episodes = sums(self.episodes, history[self.case.watched.attack_episodes.onsets - 1, None])
        return Scored(self.case, history.max(axis=-1), episodes.max(axis=-1))

"""Either design, run one step at a time on one person's signals."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from isletguard.core.dosing import MEMORY_STEPS
from isletguard.core.signals import Flags, Floats, Integers, Signals
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.episodes import features
from isletguard.fl.detectors.episodes.calibration import HORIZONS
from isletguard.fl.detectors.episodes.scoring import Scorer
from isletguard.fl.detectors.paper.features import PaperFeatures
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.detectors.paper.tampering import FEATURES
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.monitor.drift import NORMAL

# Everyday life seldom takes these errors past this many usual sizes. If none is, glucose is to blame.
_TELLING_ERROR = 5.0
_DEVICE_SIGNALS = {
    features.DOSE: "dose",
    features.RESERVOIR: "reservoir",
    features.TIMING: "timing",
    features.DROPOUTS: "missing_readings",
}
# The plain rule that gives a second opinion. It doubts about one ordinary step in ten, and never alerts.
_DOUBTFUL_ERROR = 2.5
_DOUBTFUL_SHARE = 0.1  # for the paper's design: the least change of its eq. 22


@dataclass(frozen=True)
class StepResult:
    forecast_5_mg_dl: float
    forecast_30_mg_dl: float
    score: float  # NaN while warming up
    suspect: str  # the signal that looks most wrong
    doubted: bool  # by the plain rule


@dataclass(frozen=True)
class LabelPairs:
    """The labels that the classifier and the plain rule give, at the steps that could be checked."""

    steps: Integers
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, signals: Signals, scores: Floats, suspects: np.ndarray, doubted: Flags) -> "LabelPairs":
        """Scores count from the threshold."""
        steps = np.flatnonzero(~np.isnan(scores + signals.glucose_mg_dl))
        return cls(steps, *(np.where(flags, suspects, NORMAL)[steps] for flags in (scores > 0, doubted)))


class OnlineDetector(Protocol):
    def assess(self, signals: Signals) -> StepResult:
        """Take in these steps, one or more, and judge the last."""

    def review(self, signals: Signals) -> LabelPairs:
        """Label a whole recording at once, apart from the steps that were taken in."""


def online_detector(design: DetectorSpec, models: Models, history: Signals, past: Signals) -> OnlineDetector:
    """It calibrates on `history`, and knows `past` again if that is replayed."""
    if isinstance(design, PaperSpec):
        return _OnlinePaperDetector(design, models, history)
    return _OnlineEpisodeDetector(models, history, past)


class _OnlineEpisodeDetector:
    def __init__(self, models: Models, history: Signals, past: Signals) -> None:
        self._scorer = Scorer(history, models.estimator, models.classifier)
        self._extractor = self._scorer.extractor(past)
        self._threshold = models.threshold

    def assess(self, signals: Signals) -> StepResult:
        seen = self._extractor.observe(signals[None])
        soon, in_30_min = seen.forecasts_mg_dl[0, -1].tolist()
        score = float(self._scorer.scores(seen)[0, -1])
        return StepResult(soon, in_30_min, score, *self._blame(seen.errors[0, -1].tolist()))

    def review(self, signals: Signals) -> LabelPairs:
        seen = self._scorer.extractor().observe(signals[None])
        suspects, doubted = map(np.array, zip(*map(self._blame, seen.errors[0].tolist()), strict=True))
        return LabelPairs.of(signals, self._scorer.scores(seen)[0] - self._threshold, suspects, doubted)

    @staticmethod
    def _blame(errors: list[float]) -> tuple[str, bool]:
        for index, name in _DEVICE_SIGNALS.items():
            if abs(errors[index]) > _TELLING_ERROR:
                return name, True
        return "glucose", max(map(abs, errors[: len(HORIZONS)])) > _DOUBTFUL_ERROR


class _OnlinePaperDetector:
    """The paper's estimator has one horizon, so there is no forecast for 30 minutes."""

    def __init__(self, design: PaperSpec, models: Models, history: Signals) -> None:
        self._window, self._models = design.window, models
        self._features = PaperFeatures(design.window, history, therapy=None)
        self._recent = Signals.unknown(0)

    def assess(self, signals: Signals) -> StepResult:
        self._recent = Signals.joined([self._recent, signals])[-MEMORY_STEPS:]
        forecast_mg_dl = self._features.forecast_mg_dl(self._recent, self._models.estimator)
        errors = self._features.errors(self._recent, forecast_mg_dl)
        score = self._models.classifier(self._features.classifier_windows(errors)[-1:]).item()
        suspect, doubted = self._blame(errors[:, -1])
        ready = self._recent.steps > 2 * self._window
        return StepResult(
            float(forecast_mg_dl[-1]), np.nan, score if ready else np.nan, str(suspect), bool(doubted)
        )

    def review(self, signals: Signals) -> LabelPairs:
        errors = self._features.errors(
            signals, self._features.forecast_mg_dl(signals, self._models.estimator)
        )
        scores = self._models.classifier(self._features.classifier_windows(errors))[:, 0].astype(float)
        scores[: 2 * self._window] = np.nan
        return LabelPairs.of(signals, scores - self._models.threshold, *self._blame(errors))

    @staticmethod
    def _blame(errors: Floats) -> tuple[np.ndarray, Flags]:
        sizes = np.nan_to_num(np.abs(errors))
        return np.take(FEATURES, sizes.argmax(axis=0)), sizes.max(axis=0) > _DOUBTFUL_SHARE

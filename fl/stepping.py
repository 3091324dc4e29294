"""Either design, run one step at a time on one person's signals."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fl.designs import Design
from fl.dosing import MEMORY_STEPS
from fl.episodes import features
from fl.episodes.scoring import Scorer
from fl.paper.design import PaperDesign
from fl.paper.features import PaperFeatures
from fl.paper.tampering import FEATURES
from fl.signals import Signals
from fl.study import Models

# Everyday life seldom takes these errors past this many usual sizes. If none is, glucose is to blame.
_TELLING_ERROR = 5.0
_DEVICE_SIGNALS = {
    features.DOSE: "dose",
    features.RESERVOIR: "reservoir",
    features.TIMING: "timing",
    features.DROPOUTS: "missing_readings",
}


@dataclass(frozen=True)
class Assessment:
    forecast_5_mg_dl: float
    forecast_30_mg_dl: float
    score: float  # NaN while warming up
    suspect: str  # the signal that looks most wrong


class Stepper(Protocol):
    def assess(self, signals: Signals) -> Assessment:
        """Take in these steps, one or more, and judge the last."""


def stepper(design: Design, models: Models, history: Signals, past: Signals) -> Stepper:
    """It calibrates on `history`, and knows `past` again if that is replayed."""
    if isinstance(design, PaperDesign):
        return _PaperStepper(design, models, history)
    return _EpisodeStepper(models, history, past)


class _EpisodeStepper:
    def __init__(self, models: Models, history: Signals, past: Signals) -> None:
        self._scorer = Scorer(history, models.estimator, models.classifier)
        self._watcher = self._scorer.watcher(past)

    def assess(self, signals: Signals) -> Assessment:
        seen = self._watcher.observe(signals[None])
        errors = seen.errors[0, -1].tolist()
        telling = (name for place, name in _DEVICE_SIGNALS.items() if abs(errors[place]) > _TELLING_ERROR)
        soon, in_30_min = seen.forecasts_mg_dl[0, -1].tolist()
        return Assessment(soon, in_30_min, float(self._scorer.scores(seen)[0, -1]), next(telling, "glucose"))


class _PaperStepper:
    """The paper's estimator has one horizon, so there is no forecast for 30 minutes."""

    def __init__(self, design: PaperDesign, models: Models, history: Signals) -> None:
        self._window, self._models = design.window, models
        self._features = PaperFeatures(design.window, history, therapy=None)
        self._recent = Signals.unknown(0)

    def assess(self, signals: Signals) -> Assessment:
        self._recent = Signals.joined([self._recent, signals])[-MEMORY_STEPS:]
        forecast_mg_dl = self._features.forecast_mg_dl(self._recent, self._models.estimator)
        errors = self._features.errors(self._recent, forecast_mg_dl)
        score = self._models.classifier(self._features.classifier_windows(errors)[-1:]).item()
        suspect = FEATURES[np.nan_to_num(np.abs(errors[:, -1])).argmax()]
        ready = self._recent.steps > 2 * self._window
        return Assessment(float(forecast_mg_dl[-1]), np.nan, score if ready else np.nan, suspect)

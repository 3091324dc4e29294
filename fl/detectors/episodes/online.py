"""Runs the default detector one step at a time, and names the signal that looks wrong."""

import numpy as np

from isletguard.core.signals import Signals
from isletguard.fl.detectors.episodes import features
from isletguard.fl.detectors.episodes.scoring import TELLING_ERROR, Scorer
from isletguard.fl.detectors.online import RecordingResult, StepResult

_DEVICE_SIGNALS = {
    features.DOSE: "dose",
    features.RESERVOIR: "reservoir",
    features.TIMING: "timing",
    features.DROPOUTS: "missing_readings",
}
(_REPLAY,) = features.indices_of("replay")
# The plain rule's limit on a glucose error. It doubts about one ordinary step in ten.
_DOUBTFUL_ERROR = 2.5


class OnlineEpisodeDetector:
    """Implements `OnlineDetector` for the default design."""

    def __init__(self, scorer: Scorer, threshold: float, past: Signals) -> None:
        self._scorer = scorer
        self._extractor = self._scorer.extractor(past)
        self._threshold = threshold

    def assess(self, signals: Signals) -> StepResult:
        seen = self._extractor.observe(signals[None])
        if signals.steps > 1:
            seen = type(seen)(**{name: values[:, -1:] for name, values in vars(seen).items()})
        in_5_min, in_30_min = seen.forecasts_mg_dl[0, -1].tolist()
        scores = self._scorer.scores(seen)
        score, doubt = scores.item(), self._scorer.doubts(seen, scores).item()
        errors = seen.errors[0, -1].tolist()
        suspect, doubted = _blame(errors)
        repeats = bool(seen.features[0, -1, _REPLAY, -1] > 0)
        specific = suspect != "glucose" or repeats or abs(errors[0]) > TELLING_ERROR
        return StepResult(in_5_min, in_30_min, score, suspect, doubted, specific, repeats, sensor_doubt=doubt)

    def review(self, signals: Signals) -> RecordingResult:
        seen = self._scorer.extractor().observe(signals[None])
        suspects, doubted = map(np.array, zip(*map(_blame, seen.errors[0].tolist()), strict=True))
        return RecordingResult(self._scorer.scores(seen)[0] - self._threshold, suspects, doubted)


def _blame(errors: list[float]) -> tuple[str, bool]:
    """Return the signal that looks most wrong at a step, and whether the plain rule doubts the step."""
    for index, name in _DEVICE_SIGNALS.items():
        if abs(errors[index]) > TELLING_ERROR:
            return name, True
    return "glucose", max(map(abs, errors[: features.DROPOUTS])) > _DOUBTFUL_ERROR

"""Builds one device's examples and scores for the paper's detector."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from isletguard.core import dosing
from isletguard.core.seeds import stream
from isletguard.core.signals import Flags, Floats, Integers, Signals
from isletguard.fl import baselines
from isletguard.fl.detectors.dataset import THRESHOLDS, Models, Spans
from isletguard.fl.detectors.paper.features import PaperFeatures
from isletguard.fl.detectors.paper.tampering import BENIGN, FEATURES, tamper
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.metrics import Confusion, Mean, Scores
from isletguard.fl.network import Tier
from isletguard.fl.windows import later

# The first steps of a span only give the later ones their history.
WARM_UP_STEPS = dosing.MEMORY_STEPS


class _Windowed(Protocol):
    """Names the one setting of `PaperSpec` that is needed here. That class imports this module."""

    @property
    def window(self) -> int: ...


@dataclass(frozen=True)
class _Tampered:
    """Holds the classifier's input for a tampered span, and which feature was changed at each step."""

    windows: Floats
    errors: Floats  # (step, feature)
    changed: Integers

    @property
    def malicious(self) -> Flags:
        return self.changed != BENIGN

    @property
    def examples(self) -> Examples:
        return Examples(self.windows, self.malicious[:, None].astype(np.float32))


class PaperDataset:
    """Implements `LocalDataset` for the paper's design.

    With `therapy`, the expected dose is the control law applied to the forecast, as in the paper.
    """

    def __init__(
        self, design: _Windowed, spans: Spans[Signals], therapy: dosing.Therapy | None, seed: int
    ) -> None:
        self._spans = spans
        self._features = PaperFeatures(design.window, spans.training, therapy)
        self._seed = seed

    def size(self, tier: Tier) -> int:
        return self._spans.training.steps - WARM_UP_STEPS

    def training(self, estimator: Predictor | None, rng: np.random.Generator) -> Examples:
        """Return the training span's examples. The classifier's are tampered afresh in each round."""
        return self._examples(self._spans.training, estimator, rng)

    def validation(self, estimator: Predictor | None) -> Examples:
        return self._examples(self._spans.validation, estimator, stream(self._seed, "validation"))

    def sweep(self, estimator: Predictor, classifier: Predictor) -> Floats:
        """Count attacks caught, attacks missed and false alarms at each threshold, and no doubts."""
        examples = self.validation(estimator)
        flagged, malicious = classifier(examples.windows) > THRESHOLDS, examples.targets == 1
        outcomes = flagged & malicious, ~flagged & malicious, flagged & ~malicious, np.zeros_like(flagged)
        return np.sum(outcomes, axis=1)

    def squared_error(self, estimator: Predictor) -> Mean:
        """Return an estimator's mean squared error on the test span, before any tampering."""
        return self._squared_error(self._features.forecast_mg_dl(self._spans.test, estimator))

    def test(self, trained: Models, exported: Models) -> Scores:
        signals = self._spans.test
        forecasts = {
            "last_value": signals.glucose_mg_dl,
            "linear": baselines.linear_forecast_mg_dl(self._spans.training, signals, ahead=1),
        }
        flagged = {}
        for name, models in (("float", trained), ("exported", exported)):
            forecasts[name] = self._features.forecast_mg_dl(signals, models.estimator)
            test = self._tampered(signals, models.estimator, stream(self._seed, "test"))
            flagged[name] = models.classifier(test.windows)[:, 0] > models.threshold

        validation = self._tampered(
            self._spans.validation, exported.estimator, stream(self._seed, "validation")
        )
        limits = baselines.fit_limits(validation.errors, validation.malicious)
        flagged["threshold"] = baselines.exceeds(test.errors, limits)
        of_feature = {name: test.changed == index for index, name in enumerate(FEATURES)}
        return Scores(
            squared_errors={name: self._squared_error(forecast) for name, forecast in forecasts.items()},
            confusions={name: Confusion.of(test.malicious, flags) for name, flags in flagged.items()},
            by_attack={
                name: Confusion.of(test.malicious[steps], flagged["exported"][steps])
                for name, steps in of_feature.items()
            },
        )

    def _squared_error(self, forecast_mg_dl: Floats) -> Mean:
        return Mean.of((forecast_mg_dl - later(self._spans.test.glucose_mg_dl, 1))[WARM_UP_STEPS:] ** 2)

    def _examples(self, signals: Signals, estimator: Predictor | None, rng: np.random.Generator) -> Examples:
        if estimator is None:
            return self._features.estimator_examples(signals)[WARM_UP_STEPS:]
        return self._tampered(signals, estimator, rng).examples

    def _tampered(self, signals: Signals, estimator: Predictor, rng: np.random.Generator) -> _Tampered:
        """Tamper with a span. The estimator reads the tampered stream, as it would on a device."""
        signals, changed = tamper(signals, rng)
        seen, kept = self._features.observe(signals, estimator), slice(WARM_UP_STEPS, None)
        return _Tampered(seen.windows[kept], np.nan_to_num(seen.errors.T[kept]), changed[kept])

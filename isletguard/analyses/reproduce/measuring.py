"""Exports trained models, and measures them on the test spans."""

import time
from statistics import median

from isletguard.analyses.reproduce.federations import TrainedClassifier, TrainedFederation
from isletguard.analyses.reproduce.results import Classification, Footprint, ForecastErrors
from isletguard.analyses.retraining import predictor
from isletguard.fl.detectors.dataset import Models
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.examples import Predictor
from isletguard.fl.export import probes, to_litert
from isletguard.fl.metrics import Mean, Scores
from isletguard.fl.network import Architecture, Tier
from isletguard.fl.runtime import LiteModel


class ModelBenchmark:
    """Exports a federation's models, and measures their quality, size and latency.

    Use it from one thread: the converter keeps global state, and latency needs a quiet process.
    """

    def __init__(self, trained: TrainedFederation) -> None:
        design = PaperSpec(window=trained.federation.window)
        shape = design.architecture(Tier.ESTIMATOR)
        self._datasets = trained.federation.group.datasets(design)
        self._float = predictor(design, Tier.ESTIMATOR, trained.estimator)
        self._int8 = LiteModel(to_litert(shape, trained.estimator, probes(shape)))

    def forecast(self) -> ForecastErrors:
        """Measure the estimator's RMSE in int8 and in float32."""
        return ForecastErrors(
            int8_mg_dl=self._rmse_mg_dl(self._int8), float32_mg_dl=self._rmse_mg_dl(self._float)
        )

    def classification(self, classifier: TrainedClassifier) -> Classification:
        """Measure a classifier's scores, size and latency in int8 and in float32."""
        design, weights = classifier.design, classifier.weights
        shape = design.architecture(Tier.CLASSIFIER)
        int8, float32 = to_litert(shape, weights, probes(shape)), to_litert(shape, weights, None)
        trained = Models(self._float, predictor(design, Tier.CLASSIFIER, weights), classifier.threshold)
        exported = Models(self._int8, LiteModel(int8), classifier.threshold)
        return Classification(
            scores=sum((dataset.test(trained, exported) for dataset in self._datasets), Scores()),
            int8=_footprint(int8, shape),
            float32=_footprint(float32, shape),
        )

    def _rmse_mg_dl(self, estimator: Predictor) -> float:
        return sum((dataset.squared_error(estimator) for dataset in self._datasets), Mean()).root


def _footprint(content: bytes, shape: Architecture) -> Footprint:
    model, seconds = LiteModel(content), []
    for window in probes(shape):
        started = time.perf_counter()
        model(window[None])
        seconds.append(time.perf_counter() - started)
    return Footprint(size_bytes=len(content), latency_ms=1000 * median(seconds))

"""What a federation asks of one device's data, whichever detector it trains."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from isletguard.core.signals import Floats
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier

# The classifier's logits at which validation is counted. The provider picks one from the sums.
THRESHOLDS = np.linspace(-4, 12, 161)

Data = TypeVar("Data")


@dataclass(frozen=True)
class Spans(Generic[Data]):
    """A history cut by time, in this order, before any window is cut from it."""

    training: Data
    validation: Data
    test: Data


@dataclass(frozen=True)
class Models:
    estimator: Predictor
    classifier: Predictor
    threshold: float


class LocalDataset(Protocol):
    """`estimator` is None for the first tier. For the second it is the finished first."""

    def size(self, tier: Tier) -> int:
        """The training examples that count in a round. A very short history may draw more."""

    def training(self, estimator: Predictor | None, rng: np.random.Generator) -> Examples: ...

    def validation(self, estimator: Predictor | None) -> Examples: ...

    def sweep(self, estimator: Predictor, classifier: Predictor) -> Floats:
        """Counts on the validation span with a column for each of THRESHOLDS, for the design to choose by."""

    def test(self, trained: Models, exported: Models) -> Scores:
        """Both forms of the detector, and the baselines, on the test span."""

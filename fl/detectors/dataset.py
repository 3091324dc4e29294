"""Defines what a federation asks of one device's data, whichever detector it trains."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from isletguard.core.signals import STEPS_PER_DAY, Floats
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier

# The classifier's logits at which validation is counted. The provider picks one from the sums.
THRESHOLDS = np.linspace(-4, 12, 161)

Data = TypeVar("Data")


def lowest_within(counts: Floats, steps: Floats, per_day: float) -> int:
    """Return the index of the lowest threshold whose count, like all above it, keeps to a rate."""
    over = counts > per_day * steps / STEPS_PER_DAY
    return min(int(np.flatnonzero(over).max(initial=-1)) + 1, len(steps) - 1)


@dataclass(frozen=True)
class Spans(Generic[Data]):
    """Holds a history's three spans. It is cut by time, in this order, before any window is taken."""

    training: Data
    validation: Data
    test: Data


@dataclass(frozen=True)
class Models:
    """Holds both tiers as predictors, and the score above which a step is flagged."""

    estimator: Predictor
    classifier: Predictor
    threshold: float
    check_threshold: float | None = None  # for asking for a finger-stick; by default, the design's
    left_out: str | None = None  # a kind of attack that nothing may have been fitted on


class LocalDataset(Protocol):
    """Supplies one device's examples and scores.

    Where a method takes `estimator`, None asks for the first tier's examples. The finished first tier asks
    for the second's.
    """

    def size(self, tier: Tier) -> int:
        """Return the number of training examples that count in a round. A short history may draw more."""

    def training(self, estimator: Predictor | None, rng: np.random.Generator) -> Examples:
        """Draw one round's examples from the training span."""

    def validation(self, estimator: Predictor | None) -> Examples:
        """Return the validation span's examples, which are the same in every round."""

    def sweep(self, estimator: Predictor, classifier: Predictor) -> Floats:
        """Count outcomes on the validation span at each of THRESHOLDS, for the design to choose by."""

    def test(self, trained: Models, exported: Models) -> Scores:
        """Score the float and the exported detector, and the baselines, on the test span."""


def draw(
    dataset: LocalDataset, estimator: Predictor | None, count: int, rng: np.random.Generator
) -> Examples:
    """Draw exactly `count` training examples, whatever the number that the dataset draws for a round."""
    parts = [dataset.training(estimator, rng)]
    while sum(map(len, parts)) < count:
        parts.append(dataset.training(estimator, rng))
    examples = Examples.joined(parts)
    return examples[rng.permutation(len(examples))[:count]]

"""Scores each update on the provider's own validation data, which are of a simulated person.

Devices could judge better, but no device may see another's update.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from isletguard.fl.detectors.dataset import LocalDataset
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Examples
from isletguard.fl.messages import Validation
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import trainer

_EXAMPLES = 1024


class ValidationSet:
    """A sample of the provider's validation examples for each tier, made when first needed."""

    def __init__(self, design: DetectorSpec, dataset: LocalDataset) -> None:
        self._design, self._dataset = design, dataset
        self._examples: dict[Tier, Examples] = {}

    def loss(self, tier: Tier, models: Mapping[Tier, Weights]) -> Callable[[Weights], float]:
        """Return the function that gives the loss of weights for this tier.

        For the classifier, `models` must hold the final estimator, on which its examples depend.
        """
        first_tier, this_tier = (trainer(self._design.architecture(each)) for each in (Tier.ESTIMATOR, tier))
        if tier not in self._examples:
            estimator = (
                partial(first_tier.predict, models[Tier.ESTIMATOR]) if tier is Tier.CLASSIFIER else None
            )
            examples = self._dataset.validation(estimator)
            self._examples[tier] = examples[:: max(len(examples) // _EXAMPLES, 1)]
        windows, targets = self._examples[tier].windows, self._examples[tier].targets

        def loss(weights: Weights) -> float:
            outputs = this_tier.predict(weights, windows).astype(float)
            return Validation.of(tier, outputs, targets).loss.value if np.isfinite(outputs).all() else np.inf

        return loss

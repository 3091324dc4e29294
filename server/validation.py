"""The provider's own validation data, of a simulated person, on which it tries each update.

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
    def __init__(self, design: DetectorSpec, dataset: LocalDataset) -> None:
        self._design, self._dataset = design, dataset
        self._examples: dict[Tier, Examples] = {}

    def loss(self, tier: Tier, models: Mapping[Tier, Weights]) -> Callable[[Weights], float]:
        """For the weights of the last of these tiers. A first tier before it is finished."""
        first, last = (trainer(self._design.architecture(each)) for each in (Tier.ESTIMATOR, tier))
        if tier not in self._examples:
            estimator = partial(first.predict, models[Tier.ESTIMATOR]) if tier is Tier.CLASSIFIER else None
            examples = self._dataset.validation(estimator)
            self._examples[tier] = examples[:: max(len(examples) // _EXAMPLES, 1)]
        windows, targets = self._examples[tier].windows, self._examples[tier].targets

        def loss(weights: Weights) -> float:
            outputs = last.predict(weights, windows).astype(float)
            return Validation.of(tier, outputs, targets).loss.value if np.isfinite(outputs).all() else np.inf

        return loss

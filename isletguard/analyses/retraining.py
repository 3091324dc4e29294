"""Trains models for comparisons, with the federation's rounds and FedAvg but without messages or a chain."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from isletguard.core.seeds import stream
from isletguard.fl.detectors.dataset import LocalDataset
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import initial_weights, trainer


def rounds_of(
    design: DetectorSpec,
    datasets: Sequence[LocalDataset],
    estimator: Predictor | None,
    rounds: int,
    seed: int,
    *,
    pooled: bool = False,
) -> Iterator[Weights]:
    """Yield the weights after each round: the first tier's without an estimator, else the second's.

    `pooled` trains one model on all devices' examples together, which a federation must not do.
    """
    tier = Tier.ESTIMATOR if estimator is None else Tier.CLASSIFIER
    shape, schedule = design.architecture(tier), design.schedule(tier)
    weights = initial_weights(shape, stream(seed, "initial", tier))
    for done in range(rounds):
        rng = stream(seed, "retraining", tier, done)
        parts = [dataset.training(estimator, rng) for dataset in datasets]
        parts = [Examples.joined(parts)] if pooled else parts
        updates = [trainer(shape).train(weights, part, schedule, done / rounds, rng) for part in parts]
        counts = np.array([len(part) for part in parts], np.float32)
        weights = {name: np.average([update[name] for update in updates], 0, counts) for name in weights}
        yield weights


def predictor(design: DetectorSpec, tier: Tier, weights: Weights) -> Predictor:
    """Return the function that runs a tier's model with these weights."""
    return partial(trainer(design.architecture(tier)).predict, weights)


def trained(
    design: DetectorSpec,
    datasets: Sequence[LocalDataset],
    rounds: int,
    seed: int,
    *,
    estimator: Predictor | None = None,
    pooled: bool = False,
) -> tuple[Predictor, Predictor]:
    """Train both tiers, or only the second if `estimator` is given, and return them as predictors."""
    if estimator is None:
        *_, weights = rounds_of(design, datasets, None, rounds, seed, pooled=pooled)
        estimator = predictor(design, Tier.ESTIMATOR, weights)
    *_, weights = rounds_of(design, datasets, estimator, rounds, seed, pooled=pooled)
    return estimator, predictor(design, Tier.CLASSIFIER, weights)

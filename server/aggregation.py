"""Combines a round's accepted updates by a Flower strategy. FedAvg is eq. 1 of Rahmadika et al."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict

from isletguard.fl.messages import SAMPLES
from isletguard.fl.network import Weights
from isletguard.flower.internals import unsent_message
from isletguard.flower.weight_records import record_of, weights_of
from isletguard.server.strategies import STRATEGIES, AggregationPolicy


@dataclass(frozen=True)
class WeightedUpdate:
    """A device's update: its trained weights, and the sample count by which they are weighted."""

    name: str
    weights: Weights
    samples: int
    train_loss: float | None = None  # of the global model on its data, which only a user's strategy asks for


def find_malformation(update: Weights, model: Weights) -> str | None:
    """Return why an update of this model is malformed, or None if it is well-formed."""
    if update.keys() != model.keys():
        return "its arrays are not the model's"
    for name, values in update.items():
        if values.shape != model[name].shape or values.dtype != np.float32:
            return f"{name} is {values.dtype} {values.shape}, not float32 {model[name].shape}"
        if not np.isfinite(values).all():
            return f"{name} holds a value that is not finite"
    return None


def aggregate(policy: AggregationPolicy, weighted_updates: Sequence[WeightedUpdate], refused: int) -> Weights:
    """Combine the accepted updates into the next global model, by a strategy that keeps no state.

    They are taken in the order of their names, since floating-point sums depend on their order. Each of the
    `refused` updates counts as one of the Byzantine ones that the strategy was to withstand.
    """
    num_byzantine = max(policy.tolerated - refused, 0)
    strategy = STRATEGIES[str(policy.strategy)].build(len(weighted_updates), num_byzantine)
    replies = [as_reply(each) for each in sorted(weighted_updates, key=lambda each: each.name)]
    return weights_of(strategy.aggregate_train(0, replies)[0] or ArrayRecord())


def as_reply(weighted_update: WeightedUpdate, node: int = 0) -> Message:
    """Wrap an update in a message, since strategies take messages and an audit has only the updates."""
    metrics = MetricRecord({SAMPLES: weighted_update.samples})
    if weighted_update.train_loss is not None:
        metrics["train_loss"] = weighted_update.train_loss
    content = RecordDict({"arrays": record_of(weighted_update.weights), "metrics": metrics})
    return unsent_message(content, node)

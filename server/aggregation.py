"""Which updates are fit to use, and their weighted mean (Rahmadika et al., eq. 1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flwr.app import Array, ArrayRecord, MetricRecord, RecordDict
from flwr.serverapp.strategy.strategy_utils import aggregate_arrayrecords

from fl.messages import SAMPLES
from fl.network import Weights


@dataclass(frozen=True)
class Contribution:
    name: str
    weights: Weights
    samples: int


def fault(update: Weights, model: Weights) -> str | None:
    """Why an update of this model must be refused, if it must."""
    if update.keys() != model.keys():
        return "its arrays are not the model's"
    for name, values in update.items():
        if values.shape != model[name].shape or values.dtype != np.float32:
            return f"{name} is {values.dtype} {values.shape}, not float32 {model[name].shape}"
        if not np.isfinite(values).all():
            return f"{name} holds a value that is not finite"
    return None


def federated_average(contributions: Sequence[Contribution]) -> Weights:
    """Flower's FedAvg, summed in the order of names, since floating-point sums depend on their order."""
    records = [
        RecordDict({"arrays": to_record(each.weights), "metrics": MetricRecord({SAMPLES: each.samples})})
        for each in sorted(contributions, key=lambda each: each.name)
    ]
    return from_record(aggregate_arrayrecords(records, SAMPLES))


def to_record(weights: Weights) -> ArrayRecord:
    return ArrayRecord({name: Array(values) for name, values in weights.items()})


def from_record(record: ArrayRecord) -> Weights:
    return {name: array.numpy() for name, array in record.items()}

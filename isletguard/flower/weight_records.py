"""Converts a model's weights to and from the record that carries them in a Flower message."""

from flwr.app import Array, ArrayRecord

from isletguard.core.arrays import NPY_LOCK
from isletguard.fl.network import Weights


def record_of(weights: Weights) -> ArrayRecord:
    """Convert weights to Flower's record, in the order of their names."""
    return ArrayRecord({name: Array(weights[name]) for name in sorted(weights)})


def weights_of(record: ArrayRecord) -> Weights:
    """Convert Flower's record to weights. Threads may call this at once."""
    with NPY_LOCK:
        return {name: array.numpy() for name, array in record.items()}

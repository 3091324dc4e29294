"""Describes a model's shape, and encodes its weights as the bytes that are hashed, stored and recorded."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import numpy as np
import safetensors.numpy

from isletguard.core.plugins import Plugin
from isletguard.core.signals import Floats

Weights = Mapping[str, Floats]
Backbone = Literal["bilstm", "cnn", "mlp"]
WEIGHTS_FORMAT = "isletguard-weights/1"
# Every input of a model lies within this distance of zero, whoever the patient is.
INPUT_LIMIT = 4.0


class Tier(StrEnum):
    """Names a detector's two models: the first forecasts glucose, and the second judges its errors."""

    ESTIMATOR = "estimator"
    CLASSIFIER = "classifier"


@dataclass(frozen=True)
class Architecture:
    """Describes a model that reads a window of `steps` by `features` and gives `outputs` numbers."""

    tier: Tier
    steps: int
    features: int
    outputs: int
    units: int
    hidden: int = 0  # a rectified layer between the body and the outputs
    body: Backbone = "bilstm"
    own: Plugin | None = None  # a user's model, in place of the body and the layers after it


def squash(values: Floats) -> Floats:
    """Bring values of any size within the input limit, keeping small ones apart. Unknown becomes zero."""
    squashed = np.clip(np.arcsinh(values), -INPUT_LIMIT, INPUT_LIMIT)
    return np.where(np.isnan(squashed), 0.0, squashed).astype(np.float32)


def clipped(update: Weights, model: Weights, max_norm: float) -> Weights:
    """Move an update towards the model, until their Euclidean distance is at most `max_norm`."""
    norm = float(np.linalg.norm([np.linalg.norm(update[name] - model[name]) for name in model]))
    if norm <= max_norm:
        return update
    return {name: model[name] + max_norm / norm * (update[name] - model[name]) for name in model}


def flatten(weights: Weights) -> Floats:
    """Return all weights as one vector of doubles, in the order of their names."""
    return np.concatenate([weights[name].ravel() for name in sorted(weights)], dtype=np.float64)


def encode(weights: Weights) -> bytes:
    """Encode weights canonically, as a safetensors file, which holds numbers and nothing executable."""
    tensors = {name: np.ascontiguousarray(values, np.float32) for name, values in weights.items()}
    return safetensors.numpy.save(tensors, {"format": WEIGHTS_FORMAT})


def decode(content: bytes) -> Weights:
    """Read encoded weights, in the order of their names."""
    return dict(sorted(safetensors.numpy.load(content).items()))


def digest(weights: Weights) -> bytes:
    """Return the SHA-256 of the weights' canonical encoding."""
    return hashlib.sha256(encode(weights)).digest()

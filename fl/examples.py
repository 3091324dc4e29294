"""Defines a model's training examples, and the schedule on which it learns from them in a round."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from isletguard.core.signals import Floats

# From a batch of windows (example, step, feature) to a row of outputs for each.
Predictor = Callable[[Floats], Floats]
_FINAL_RATE_SHARE = 0.05
MOMENTUM = 0.9  # of Adam's mean gradient
LocalEpochs = Annotated[float, Field(gt=0, le=100)]
LearningRate = Annotated[float, Field(gt=0, le=1)]
BatchSize = Annotated[int, Field(ge=1, le=8192)]


@dataclass(frozen=True)
class Examples:
    """Holds a model's input windows, each with its targets."""

    windows: Floats
    targets: Floats  # (example, output); NaN where there is nothing to learn

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        """Concatenate several sets of examples."""
        return cls(
            np.concatenate([each.windows for each in parts]), np.concatenate([each.targets for each in parts])
        )

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: Any) -> "Examples":
        return Examples(self.windows[index], self.targets[index])


@dataclass(frozen=True)
class TrainingSchedule:
    """Sets how a device trains in one round.

    `learning_rate` is that of round one. It falls along a cosine over the later rounds.
    """

    learning_rate: float
    batch_size: int
    epochs: float = 1.0
    weight_decay: float = 0.0
    proximal_mu: float = 0.0  # the loss gains mu / 2 times the squared distance from the global model

    def batches(self, examples: int) -> int:
        """Return the number of the optimiser's steps in a round on this many examples."""
        return max(1, round(examples * self.epochs / self.batch_size))

    def rate(self, progress: float) -> float:
        """Return the learning rate when this share of the rounds is done."""
        share = _FINAL_RATE_SHARE + (1 - _FINAL_RATE_SHARE) * (1 + math.cos(math.pi * progress)) / 2
        return self.learning_rate * share

    def changed(self, **fields: Any) -> Self:
        """Return a copy with those of the given fields that are not None."""
        return replace(self, **{name: value for name, value in fields.items() if value is not None})


def predict_each(predictor: Predictor, windows: Floats) -> Floats:
    """Run a predictor on windows that have any number of leading axes."""
    outputs = predictor(windows.reshape(-1, *windows.shape[-2:]))
    return outputs.reshape(*windows.shape[:-2], outputs.shape[-1])

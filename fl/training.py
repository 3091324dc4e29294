"""Builds the Keras models (Rahmadika et al., eq. 8 to 10), and runs one round of local training."""

import math
from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from isletguard.core.signals import Floats
from isletguard.fl.examples import Examples, TrainingSchedule
from isletguard.fl.network import Architecture, Tier, Weights

_FINAL_RATE_SHARE = 0.05
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99
_PREDICTION_BATCH = 2048


class _State(NamedTuple):
    """Holds the weights and AdamW's moments between steps."""

    steps: tf.Tensor
    flat: tf.Tensor  # all weights as one vector
    mean: tf.Tensor
    square: tf.Tensor


def build(shape: Architecture, seed: int = 0) -> keras.Model:
    """Build the Keras model of an architecture, with initial weights that follow from `seed`."""
    seeds = iter(range(seed, seed + 8))

    def glorot() -> keras.Initializer:
        return keras.initializers.GlorotUniform(next(seeds))

    def lstm(name: str, backwards: bool) -> keras.Layer:
        return keras.layers.LSTM(
            shape.units,
            kernel_initializer=glorot(),
            recurrent_initializer=keras.initializers.Orthogonal(seed=next(seeds)),
            go_backwards=backwards,
            unroll=True,
            name=name,
        )

    windows = keras.Input((shape.steps, shape.features))
    if shape.body == "bilstm":
        both_ways = keras.layers.Bidirectional(
            lstm("lstm", False), backward_layer=lstm("reverse", True), name="bilstm"
        )
        summary = both_ways(windows)
    elif shape.body == "cnn":
        filters = keras.layers.Conv1D(
            shape.units, 3, activation="relu", kernel_initializer=glorot(), name="cnn"
        )
        summary = keras.layers.Flatten()(filters(windows))
    else:
        dense = keras.layers.Dense(shape.units, "relu", kernel_initializer=glorot(), name="mlp")
        summary = dense(keras.layers.Flatten()(windows))
    if shape.hidden:
        summary = keras.layers.Dense(shape.hidden, "relu", kernel_initializer=glorot(), name="hidden")(
            summary
        )
    return keras.Model(
        windows, keras.layers.Dense(shape.outputs, kernel_initializer=glorot(), name="out")(summary)
    )


def run(model: keras.Model, weights: Sequence[tf.Tensor], windows: tf.Tensor) -> tf.Tensor:
    """Return the model's outputs under these weights, whatever its own variables hold."""
    unused = [np.zeros(variable.shape, variable.dtype) for variable in model.non_trainable_variables]
    return model.stateless_call(weights, unused, windows)[0]


def initial_weights(shape: Architecture, rng: np.random.Generator) -> Weights:
    """Draw the weights from which a tier's training starts."""
    model = build(shape, int(rng.integers(2**30)))
    return {variable.path: variable.numpy() for variable in model.weights}


class Trainer:
    """Trains and runs one architecture. It keeps no weights and no optimiser state, so devices share it."""

    def __init__(self, shape: Architecture) -> None:
        self._tier = shape.tier
        self._model = build(shape)
        self._shapes = {variable.path: tuple(variable.shape) for variable in self._model.weights}
        self._sizes = [math.prod(dimensions) for dimensions in self._shapes.values()]
        flat, number = tf.TensorSpec([sum(self._sizes)]), tf.TensorSpec([])
        windows, targets = (
            tf.TensorSpec([None, shape.steps, shape.features]),
            tf.TensorSpec([None, shape.outputs]),
        )
        self._predict = tf.function(self._forward, autograph=False).get_concrete_function(flat, windows)
        # XLA compiles once for each input shape, so it gets one batch, not a device's whole data set.
        self._step = tf.function(self._adam, autograph=False, jit_compile=True)
        self._descend = tf.function(self._all_steps, autograph=False).get_concrete_function(
            flat, windows, targets, tf.TensorSpec([None, None], tf.int64), number, number
        )

    def predict(self, weights: Weights, windows: Floats) -> Floats:
        """Return the model's outputs for a batch of windows."""
        flat = self._flatten(weights)
        parts = np.array_split(windows, len(windows) // _PREDICTION_BATCH + 1)
        return np.concatenate([self._predict(flat, tf.constant(part, tf.float32)).numpy() for part in parts])

    def train(
        self,
        weights: Weights,
        examples: Examples,
        schedule: TrainingSchedule,
        progress: float,
        rng: np.random.Generator,
    ) -> Weights:
        """Train for one round, and return the new weights.

        `progress` runs from 0 in the first round towards 1 in the last.
        """
        batches = max(1, round(len(examples) * schedule.epochs / schedule.batch_size))
        passes = math.ceil(batches * schedule.batch_size / len(examples))
        order = np.concatenate([rng.permutation(len(examples)) for _ in range(passes)])
        share = _FINAL_RATE_SHARE + (1 - _FINAL_RATE_SHARE) * (1 + math.cos(math.pi * progress)) / 2
        flat = self._descend(
            self._flatten(weights),
            tf.constant(examples.windows, tf.float32),
            tf.constant(examples.targets, tf.float32),
            tf.constant(order[: batches * schedule.batch_size].reshape(batches, -1), tf.int64),
            tf.constant(schedule.learning_rate * share, tf.float32),
            tf.constant(schedule.weight_decay, tf.float32),
        )
        parts = np.split(flat.numpy(), np.cumsum(self._sizes)[:-1])
        return {
            name: part.reshape(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }

    def _flatten(self, weights: Weights) -> tf.Tensor:
        return tf.constant(np.concatenate([weights[name].ravel() for name in self._shapes]), tf.float32)

    def _forward(self, flat: tf.Tensor, windows: tf.Tensor) -> tf.Tensor:
        parts = map(tf.reshape, tf.split(flat, self._sizes), self._shapes.values())
        return run(self._model, list(parts), windows)

    def _loss(self, outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        known = tf.math.is_finite(targets)
        targets = tf.where(known, targets, 0.0)
        if self._tier is Tier.ESTIMATOR:
            losses = tf.square(outputs - targets)
        else:
            losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, outputs)
        return tf.reduce_mean(tf.where(known, losses, 0.0))

    def _adam(
        self, state: _State, windows: tf.Tensor, targets: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor
    ) -> _State:
        """Take one step of AdamW.

        It is written out because Keras's optimisers keep state in variables, which devices could not share.
        """
        with tf.GradientTape() as tape:
            tape.watch(state.flat)
            loss = self._loss(self._forward(state.flat, windows), targets)
        gradient = tape.gradient(loss, state.flat)
        mean = _MOMENTUM * state.mean + (1 - _MOMENTUM) * gradient
        square = _SQUARE_MOMENTUM * state.square + (1 - _SQUARE_MOMENTUM) * gradient**2
        count = tf.cast(state.steps + 1, tf.float32)
        unbiased = tf.sqrt(1 - _SQUARE_MOMENTUM**count) / (1 - _MOMENTUM**count)
        change = unbiased * mean / (tf.sqrt(square) + 1e-8) + decay * state.flat
        return _State(state.steps + 1, state.flat - rate * change, mean, square)

    def _all_steps(
        self,
        flat: tf.Tensor,
        windows: tf.Tensor,
        targets: tf.Tensor,
        batches: tf.Tensor,
        rate: tf.Tensor,
        decay: tf.Tensor,
    ) -> tf.Tensor:
        def step(state: _State) -> list[_State]:
            batch = batches[state.steps]
            return [self._step(state, tf.gather(windows, batch), tf.gather(targets, batch), rate, decay)]

        fresh = _State(tf.constant(0), flat, tf.zeros_like(flat), tf.zeros_like(flat))
        (last,) = tf.while_loop(lambda state: state.steps < tf.shape(batches)[0], step, [fresh])
        return last.flat


_trainers = cache(Trainer)
_building = Lock()


def trainer(shape: Architecture) -> Trainer:
    """Return the process's one trainer of this architecture. Any thread may call it."""
    with _building:
        return _trainers(shape)

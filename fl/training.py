"""Builds the Keras models (Rahmadika et al., eq. 8 to 10), and runs one round of local training."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from threading import Lock
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from isletguard.core.signals import Floats
from isletguard.fl.examples import MOMENTUM, Examples, TrainingSchedule
from isletguard.fl.network import Architecture, Tier, Weights
from isletguard.fl.own_model import build_own
from isletguard.fl.runtime import stderr_discarded

_SQUARE_MOMENTUM = 0.99
_PREDICTION_BATCH = 2048


class _State(NamedTuple):
    """Holds the weights and AdamW's moments between steps."""

    steps: tf.Tensor
    flat: tf.Tensor  # all trainable weights as one vector
    mean: tf.Tensor
    square: tf.Tensor
    untrained: list[tf.Tensor]  # the model's other variables


class _Rates(NamedTuple):
    """Holds the learning rate, the weight decay and FedProx's mu."""

    learning: tf.Tensor
    decay: tf.Tensor
    proximal: tf.Tensor


def build(shape: Architecture, seed: int = 0) -> keras.Model:
    """Build the Keras model of an architecture, with initial weights that follow from `seed`."""
    if shape.own:
        return build_own(shape.own, shape, seed)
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


def _named_weights(shape: Architecture, model: keras.Model) -> dict[str, keras.Variable]:
    """Return the variables that devices and provider exchange, by names that are the same in any process.

    A single number travels as an array of one.
    """
    if shape.own is None:
        return {variable.path: variable for variable in model.weights}
    # Keras numbers a layer without a name by how many of its kind the process has made.
    return {
        f"{index:03}/{variable.name.rstrip('_0123456789')}": variable
        for index, variable in enumerate(model.weights)
        if variable.dtype == "float32"
    }


def initial_weights(shape: Architecture, rng: np.random.Generator) -> Weights:
    """Draw the weights from which a tier's training starts."""
    model = build(shape, int(rng.integers(2**30)))
    return {name: np.atleast_1d(each.numpy()) for name, each in _named_weights(shape, model).items()}


def own_faults(shape: Architecture) -> AbstractContextManager[None]:
    """Report an error in the block as the fault of the user's model, if the architecture has one."""
    return shape.own.guard() if shape.own else nullcontext()


@cache
def _start_xla() -> None:
    """Compile once with no output, since XLA announces its first use if the caller imported TensorFlow."""
    with stderr_discarded():
        tf.function(lambda x: tf.nn.softplus(x) + 1, autograph=False, jit_compile=True)(tf.constant([1.0]))


class Trainer:
    """Trains and runs one architecture. It keeps no weights and no optimiser state, so devices share it."""

    def __init__(self, shape: Architecture) -> None:
        _start_xla()
        self._shape, self._model = shape, build(shape)
        names = {id(variable): name for name, variable in _named_weights(shape, self._model).items()}
        self._shapes = {names[id(each)]: tuple(each.shape) for each in self._model.trainable_variables}
        self._sizes = [math.prod(dimensions) for dimensions in self._shapes.values()]
        # Moving averages and frozen layers are among the weights. The state of a generator has no name.
        self._untrained = [(names.get(id(each)), each) for each in self._model.non_trainable_variables]
        flat, number = tf.TensorSpec([sum(self._sizes)]), tf.TensorSpec([])
        untrained = [tf.TensorSpec(each.shape, each.dtype) for _, each in self._untrained]
        windows, targets = (
            tf.TensorSpec([None, shape.steps, shape.features]),
            tf.TensorSpec([None, shape.outputs]),
        )
        batches, rates = tf.TensorSpec([None, None], tf.int64), _Rates(number, number, number)
        # XLA compiles once for each input shape, so it gets one batch, not a device's whole data set.
        self._step = tf.function(self._adam, autograph=False, jit_compile=True)
        with own_faults(shape):
            self._predict = tf.function(self._forward, autograph=False).get_concrete_function(
                flat, untrained, windows
            )
            self._descend = tf.function(self._all_steps, autograph=False).get_concrete_function(
                flat, untrained, windows, targets, batches, rates
            )

    @property
    def trains_every_weight(self) -> bool:
        """Whether the model has neither moving averages nor frozen layers."""
        return not any(name for name, _ in self._untrained)

    def predict(self, weights: Weights, windows: Floats) -> Floats:
        """Return the model's outputs for a batch of windows."""
        given = self._flatten(weights), list(map(tf.constant, self._untrained_values(weights)))
        parts = np.array_split(windows, len(windows) // _PREDICTION_BATCH + 1)
        with own_faults(self._shape):
            outputs = [self._predict(*given, tf.constant(part, tf.float32)).numpy() for part in parts]
        return np.concatenate(outputs)

    def frozen(self, weights: Weights) -> Callable[[tf.Tensor], tf.Tensor]:
        """Return the model as a function of its windows, in which these weights are constants."""
        trainable = [weights[name].reshape(shape) for name, shape in self._shapes.items()]
        constants = trainable, self._untrained_values(weights)
        return lambda windows: self._model.stateless_call(*constants, windows, training=False)[0]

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
        batches = schedule.batches(len(examples))
        passes = math.ceil(batches * schedule.batch_size / len(examples))
        order = np.concatenate([rng.permutation(len(examples)) for _ in range(passes)])
        rates = schedule.rate(progress), schedule.weight_decay, schedule.proximal_mu
        # The built-in models have no dropout, so they leave `rng` to its next user.
        untrained = self._untrained_values(weights, rng if self._shape.own else None)
        with own_faults(self._shape):
            flat, untrained = self._descend(
                self._flatten(weights),
                list(map(tf.constant, untrained)),
                tf.constant(examples.windows, tf.float32),
                tf.constant(examples.targets, tf.float32),
                tf.constant(order[: batches * schedule.batch_size].reshape(batches, -1), tf.int64),
                _Rates(*(tf.constant(each, tf.float32) for each in rates)),
            )
        parts = np.split(flat.numpy(), np.cumsum(self._sizes)[:-1])
        trained = {
            name: part.reshape(shape or 1)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }
        return trained | {
            name: np.atleast_1d(values.numpy())
            for (name, _), values in zip(self._untrained, untrained, strict=True)
            if name
        }

    def _flatten(self, weights: Weights) -> tf.Tensor:
        return tf.constant(np.concatenate([weights[name].ravel() for name in self._shapes]), tf.float32)

    def _untrained_values(self, weights: Weights, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        """Return a value for each variable that no gradient changes. `rng` seeds dropout's generators."""
        values = []
        for name, variable in self._untrained:
            if name is None and rng is not None and variable.name == "seed_generator_state":
                values.append(np.array([rng.integers(2**30), 0], variable.dtype))
            elif name is None:
                values.append(variable.numpy())
            elif name.endswith("moving_variance"):
                # A strategy that takes steps of its own, such as FedAdam, can push it under zero.
                values.append(np.maximum(weights[name], 0))
            else:
                values.append(weights[name].reshape(variable.shape))
        return values

    def _split(self, flat: tf.Tensor) -> list[tf.Tensor]:
        return list(map(tf.reshape, tf.split(flat, self._sizes), self._shapes.values()))

    def _forward(self, flat: tf.Tensor, untrained: list[tf.Tensor], windows: tf.Tensor) -> tf.Tensor:
        return self._model.stateless_call(self._split(flat), untrained, windows, training=False)[0]

    def _loss(self, outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        known = tf.math.is_finite(targets)
        targets = tf.where(known, targets, 0.0)
        if self._shape.tier is Tier.ESTIMATOR:
            losses = tf.square(outputs - targets)
        else:
            losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, outputs)
        return tf.reduce_mean(tf.where(known, losses, 0.0))

    def _adam(
        self, state: _State, start: tf.Tensor, windows: tf.Tensor, targets: tf.Tensor, rates: _Rates
    ) -> _State:
        """Take one step of AdamW. `start` is the global model, towards which the proximal term pulls.

        It is written out because Keras's optimisers keep state in variables, which devices could not share.
        """
        with tf.GradientTape() as tape:
            tape.watch(state.flat)
            outputs, untrained, penalties = self._model.stateless_call(
                self._split(state.flat), state.untrained, windows, training=True, return_losses=True
            )
            loss = sum(map(tf.reduce_sum, penalties), self._loss(outputs, targets))
        gradient = tape.gradient(loss, state.flat)
        gradient = tf.where(rates.proximal > 0, gradient + rates.proximal * (state.flat - start), gradient)
        mean = MOMENTUM * state.mean + (1 - MOMENTUM) * gradient
        square = _SQUARE_MOMENTUM * state.square + (1 - _SQUARE_MOMENTUM) * gradient**2
        count = tf.cast(state.steps + 1, tf.float32)
        unbiased = tf.sqrt(1 - _SQUARE_MOMENTUM**count) / (1 - MOMENTUM**count)
        change = unbiased * mean / (tf.sqrt(square) + 1e-8) + rates.decay * state.flat
        return _State(state.steps + 1, state.flat - rates.learning * change, mean, square, untrained)

    def _all_steps(
        self,
        flat: tf.Tensor,
        untrained: list[tf.Tensor],
        windows: tf.Tensor,
        targets: tf.Tensor,
        batches: tf.Tensor,
        rates: _Rates,
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        def step(state: _State) -> list[_State]:
            batch = batches[state.steps]
            return [self._step(state, flat, tf.gather(windows, batch), tf.gather(targets, batch), rates)]

        fresh = _State(tf.constant(0), flat, tf.zeros_like(flat), tf.zeros_like(flat), untrained)
        (last,) = tf.while_loop(lambda state: state.steps < tf.shape(batches)[0], step, [fresh])
        return last.flat, last.untrained


_built_in = cache(Trainer)
_building = Lock()


@lru_cache(maxsize=len(Tier))
def _own(shape: Architecture, plugin_id: int) -> Trainer:
    """Keep the latest trainers of users' models. Two plug-ins of one name, as in a notebook, may differ."""
    return Trainer(shape)


def trainer(shape: Architecture) -> Trainer:
    """Return the process's one trainer of this architecture. Any thread may call it."""
    with _building:
        return _own(shape, id(shape.own)) if shape.own else _built_in(shape)

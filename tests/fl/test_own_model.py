"""Training a user's Keras model, and FedProx's term on the device."""

from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from isletguard.core.errors import PluginError
from isletguard.core.plugins import Plugin
from isletguard.fl.examples import Examples, TrainingSchedule
from isletguard.fl.export import check_export
from isletguard.fl.network import Architecture, Tier, digest, flatten
from isletguard.fl.training import initial_weights, trainer

WINDOWS = 1 + np.random.default_rng(0).normal(size=(1024, 3, 2)).astype(np.float32)
EXAMPLES = Examples(WINDOWS, (WINDOWS[:, -1, :1] > 1).astype(np.float32))
SCHEDULE = TrainingSchedule(0.05, 32, epochs=2)


def shape_of(*parts):
    def build(shape):
        return keras.Sequential([part() for part in parts])

    return Architecture(Tier.CLASSIFIER, 3, 2, 1, 0, own=Plugin.load(build, "classifier", "classifier"))


def test_dropout_and_moving_averages_train_and_repeat_and_the_proximal_term_pulls_back():
    shape = shape_of(
        layers.Flatten,
        lambda: layers.BatchNormalization(momentum=0.8),
        lambda: layers.Dropout(0.3),
        lambda: layers.Dense(1),
    )

    def trained(schedule=SCHEDULE, examples=EXAMPLES, seed=1):
        start = initial_weights(shape, np.random.default_rng(0))
        update = trainer(shape).train(start, examples, schedule, 0, np.random.default_rng(seed))
        return update, flatten(update) - flatten(start)

    update, change = trained()
    assert digest(update) == digest(trained()[0])
    np.testing.assert_allclose(update["002/moving_mean"], 1, atol=0.3)
    assert np.mean((trainer(shape).predict(update, WINDOWS) > 0) == EXAMPLES.targets) > 0.9
    # With one example, only dropout can make two seeds differ.
    assert len({digest(trained(examples=EXAMPLES[[0] * 64], seed=seed)[0]) for seed in (1, 2)}) == 2
    assert np.abs(trained(replace(SCHEDULE, proximal_mu=10))[1][:12]).max() < np.abs(change[:12]).max() / 5


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([lambda: layers.Dense(1)], r"gives shape \(3, 1\) for a window, but it must give shape \(1,\)"),
        ([lambda: keras.Input((4, 2)), lambda: layers.Dense(1)], r"takes windows of shape \(4, 2\)"),
        ([layers.Flatten, lambda: layers.Dense(1, "sigmoid")], "ends in a sigmoid"),
        (
            [layers.Flatten, lambda: layers.Lambda(tf.math.bessel_i0e), lambda: layers.Dense(1)],
            "cannot be exported to LiteRT: .*BesselI0e",
        ),
    ],
)
def test_a_model_that_does_not_fit_is_refused(parts, cause):
    with pytest.raises(PluginError, match=cause):
        check_export(shape_of(*parts))

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from isletguard.core.errors import InputError
from isletguard.fl import network
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.examples import Examples, TrainingSchedule
from isletguard.fl.export import probes, to_litert
from isletguard.fl.network import Tier
from isletguard.fl.runtime import LiteModel
from isletguard.fl.training import build, initial_weights, trainer

SHAPE = PaperSpec().architecture(Tier.CLASSIFIER)
WINDOWS = probes(SHAPE, 2000)
EXAMPLES = Examples(WINDOWS, (WINDOWS[:, 0, :1] > WINDOWS[:, -1, 1:2]).astype(np.float32))


def train():
    start = initial_weights(SHAPE, np.random.default_rng(0))
    return trainer(SHAPE).train(
        start, EXAMPLES[:1500], TrainingSchedule(0.02, 64, 8), 0, np.random.default_rng(1)
    )


@pytest.fixture(scope="module")
def trained():
    return train()


def test_training_learns_and_leaves_nothing_behind(trained):
    unseen = EXAMPLES[1500:]
    assert np.mean((trainer(SHAPE).predict(trained, unseen.windows) > 0) == unseen.targets) > 0.93
    assert network.digest(train()) == network.digest(trained)


@pytest.mark.slow
@pytest.mark.parametrize("tier", Tier)
def test_the_hand_written_adamw_takes_the_steps_of_keras(tier):
    """Eight steps on eight batches, with enough weight decay that a wrong or missing one would show."""
    shape, schedule = PaperSpec().architecture(tier), TrainingSchedule(0.02, 32, weight_decay=0.5)
    examples = Examples(probes(shape, 256), EXAMPLES.targets[:256])
    start = initial_weights(shape, np.random.default_rng(0))
    ours = trainer(shape).train(start, examples, schedule, 0, np.random.default_rng(1))

    model = build(shape)
    model.set_weights([start[variable.path] for variable in model.weights])
    optimiser = keras.optimizers.AdamW(0.02, weight_decay=0.5, beta_1=0.9, beta_2=0.99, epsilon=1e-8)
    loss = keras.losses.MeanSquaredError()
    if tier is Tier.CLASSIFIER:
        loss = keras.losses.BinaryCrossentropy(from_logits=True)
    for batch in np.random.default_rng(1).permutation(256).reshape(8, 32):
        with tf.GradientTape() as tape:
            value = loss(examples.targets[batch], model(examples.windows[batch]))
        optimiser.apply(tape.gradient(value, model.trainable_weights), model.trainable_weights)
    for variable in model.weights:
        assert np.abs(ours[variable.path] - start[variable.path]).max() > 0.01
        np.testing.assert_allclose(ours[variable.path], variable.numpy(), atol=2e-5)


def test_the_encoding_is_canonical(trained):
    content = network.encode(trained)
    assert network.encode(dict(reversed(trained.items()))) == content
    assert network.encode(network.decode(content)) == content


def test_the_export_is_int8_and_agrees_with_the_model(trained):
    content = to_litert(SHAPE, trained, probes(SHAPE))
    kinds = [tensor["dtype"] for tensor in Interpreter(model_content=content).get_tensor_details()]
    assert kinds.count(np.float32) == 2
    assert np.mean((LiteModel(content)(WINDOWS) > 0) == (trainer(SHAPE).predict(trained, WINDOWS) > 0)) > 0.98


def test_a_swapped_model_file_is_noticed():
    detector = Detector.assemble(PaperSpec(), 0.0, {Tier.ESTIMATOR: b"one", Tier.CLASSIFIER: b"two"})
    assert Detector.parse(detector.files) == detector
    with pytest.raises(InputError, match=r"classifier\.tflite is not the file"):
        Detector.parse({**detector.files, "classifier.tflite": b"three"})

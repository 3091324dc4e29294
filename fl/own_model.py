"""Builds a user's own Keras model for a tier, and checks that it fits."""

import keras
import numpy as np

from isletguard.core.plugins import Plugin
from isletguard.core.seeds import seeded_globals, stream
from isletguard.fl.network import Architecture


def build_own(plugin: Plugin, shape: Architecture, seed: int) -> keras.Model:
    """Return the model that the plug-in is, or that it builds for this shape with weights from `seed`."""
    windows = np.zeros((2, shape.steps, shape.features), np.float32)
    # Keras draws the seed of each initialiser from Python's generator.
    with seeded_globals(stream(seed, "model")):
        model = plugin.target if isinstance(plugin.target, keras.Model) else plugin(shape)
        if not isinstance(model, keras.Model):
            raise plugin.fault(f"must return a keras.Model, not {type(model).__name__}")
        # LiteRT has int8 kernels for the steps of a recurrent layer, but none for its loop.
        for layer in model._flatten_layers():
            if isinstance(layer, keras.layers.RNN):
                layer.unroll = True
        declared = getattr(model, "input_shape", None) if model.built else None
        if isinstance(declared, tuple) and not _fits(declared[1:], windows.shape[1:]):
            raise plugin.fault(f"takes windows of shape {declared[1:]}, but they have {windows.shape[1:]}")
        with plugin.guard():
            outputs = model(windows)
    if (found := getattr(outputs, "shape", None)) != (len(windows), shape.outputs):
        given = f"shape {tuple(found[1:])}" if found is not None else f"a {type(outputs).__name__}"
        raise plugin.fault(f"gives {given} for a window, but it must give shape {(shape.outputs,)}")
    if {variable.dtype for variable in model.trainable_variables} != {"float32"}:
        raise plugin.fault("must have trainable weights, all of them float32")
    if _ends_in_probability(model):
        raise plugin.fault("ends in a sigmoid or softmax; drop it, as the outputs must be unbounded")
    return model


def _fits(declared: tuple[int | None, ...], actual: tuple[int, ...]) -> bool:
    return len(declared) == len(actual) and all(
        size in (None, needed) for size, needed in zip(declared, actual, strict=True)
    )


def _ends_in_probability(model: keras.Model) -> bool:
    """Return whether the last layer squashes its outputs, which the loss would then squash again."""
    # A subclass lists its layers in the order in which they were made, not called.
    if not hasattr(model, "input_shape"):
        return False
    last = getattr(model.layers[-1], "activation", None)
    return last in (keras.activations.sigmoid, keras.activations.softmax)

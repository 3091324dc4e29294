"""Exports a model as an int8 LiteRT file, by post-training quantisation."""

import re
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from threading import Lock

import numpy as np
import tensorflow as tf
from ai_edge_litert.tools import flatbuffer_utils

from isletguard.core.errors import PluginError
from isletguard.core.plugins import Plugin
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.fl import network
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.network import Architecture, Tier, Weights, squash
from isletguard.fl.runtime import LiteModel, stderr_discarded
from isletguard.fl.training import initial_weights, own_faults, trainer

_converting = Lock()


def probes(shape: Architecture, count: int = 500) -> Floats:
    """Make up windows, of small and of large values, from which to set the int8 ranges.

    They are made up because the provider holds no patient's data.
    """
    rng = stream(0, "probes")
    loudness = rng.lognormal(size=(count, 1, shape.features))
    return squash(loudness * rng.normal(size=(count, shape.steps, shape.features)))


def to_litert(shape: Architecture, weights: Weights, probes: Floats | None) -> bytes:
    """Convert a model to a LiteRT file that takes one float window and returns float outputs.

    Weights and arithmetic are int8, over the ranges that `probes` reach. Without probes they stay float,
    as does an operation of a user's model that has no int8 kernel.
    """
    forward = tf.function(trainer(shape).frozen(weights), autograph=False)
    with own_faults(shape):
        graph = forward.get_concrete_function(tf.TensorSpec([1, shape.steps, shape.features]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], tf.Module())
    if probes is not None:

        def one_by_one() -> Iterator[list[Floats]]:
            return ([window[None].astype(np.float32)] for window in probes)

        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = one_by_one
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        # A scale for each channel of each unrolled step would outweigh the weights themselves.
        converter._experimental_disable_per_channel = True
        converter.experimental_new_quantizer = shape.own is not None
        if shape.own:
            converter.target_spec.supported_ops.append(tf.lite.OpsSet.TFLITE_BUILTINS)
    try:
        with warnings.catch_warnings(action="ignore"), stderr_discarded():
            return _stripped(converter.convert())
    except Exception as error:
        if shape.own is None:
            raise
        raise _not_exportable(shape.own, error) from error


def export_tiers(design: DetectorSpec, models: Mapping[Tier, Weights]) -> dict[Tier, bytes]:
    """Return each tier's int8 file. Callers in one process that have the same models share the work."""
    with _converting:
        return {tier: _int8_file(design.architecture(tier), network.encode(models[tier])) for tier in Tier}


@lru_cache(maxsize=len(Tier))
def _int8_file(shape: Architecture, weights: bytes) -> bytes:
    return to_litert(shape, network.decode(weights), probes(shape))


def check_export(shape: Architecture) -> None:
    """Export a user's model before it is trained, and refuse it unless LiteRT can run the result."""
    if shape.own is None:
        return
    windows = probes(shape, 8)
    content = to_litert(shape, initial_weights(shape, stream(0, "probes")), windows)
    try:
        LiteModel(content)(windows)
    except (RuntimeError, ValueError) as error:
        raise _not_exportable(shape.own, error) from error


def _not_exportable(plugin: Plugin, error: Exception) -> PluginError:
    """Name the operations that LiteRT lacks, which the converter lists after pages of other text."""
    lacking = re.findall(r"(?:TF Select|Custom) ops: (.+)", str(error))
    cause = f"LiteRT has no {', '.join(lacking)}" if lacking else " ".join(str(error).split())[:300]
    return plugin.fault(f"cannot be exported to LiteRT: {cause}")


def _stripped(content: bytes) -> bytes:
    """Drop what the interpreter does not read: names, metadata, and an empty buffer for each tensor."""
    model = flatbuffer_utils.convert_bytearray_to_object(content)
    flatbuffer_utils.strip_strings(model)
    model.metadata = None
    kept = [0, *(index for index, buffer in enumerate(model.buffers) if buffer.data is not None)]
    for tensor in (each for subgraph in model.subgraphs for each in subgraph.tensors):
        tensor.name = None
        tensor.buffer = kept.index(tensor.buffer) if tensor.buffer in kept else 0
        if tensor.quantization is not None:
            tensor.quantization.min = tensor.quantization.max = None
    model.buffers = [model.buffers[index] for index in kept]
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))

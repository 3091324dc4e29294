"""Runs an exported model on LiteRT, without TensorFlow."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from isletguard.core.signals import Floats

_STDERR = 2
_STDERR_LOCK = threading.Lock()


@contextmanager
def stderr_discarded() -> Iterator[None]:
    """Discard what the process writes to standard error during the block."""
    with _STDERR_LOCK, Path(os.devnull).open("wb") as nowhere:
        original = os.dup(_STDERR)
        try:
            os.dup2(nowhere.fileno(), _STDERR)
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)


class LiteModel:
    """Predicts with a LiteRT file, one window at a time, as a controller does."""

    def __init__(self, content: bytes) -> None:
        self._interpreter = Interpreter(model_content=content, num_threads=1)
        # LiteRT's C++ announces its delegate here, and has no setting for that. Failures are exceptions.
        with stderr_discarded():
            self._interpreter.allocate_tensors()
        (window,), (output,) = self._interpreter.get_input_details(), self._interpreter.get_output_details()
        self._window, self._output, self._outputs = window["index"], output["index"], output["shape"][-1]

    def __call__(self, windows: Floats) -> Floats:
        outputs = np.empty((len(windows), self._outputs), np.float32)
        for row, window in enumerate(np.ascontiguousarray(windows, np.float32)):
            self._interpreter.set_tensor(self._window, window[None])
            self._interpreter.invoke()
            outputs[row] = self._interpreter.get_tensor(self._output)
        return outputs

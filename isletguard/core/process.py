"""Process-wide settings for Flower, TensorFlow and BLAS. Entry points apply them; importing never does."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def configure_process() -> None:
    """Switch Flower's telemetry off, and make training reproducible on the CPU.

    Call this before Flower or TensorFlow is imported, since they read the environment once. Child processes
    inherit it.
    """
    os.environ.update(
        FLWR_TELEMETRY_ENABLED="0",
        FLWR_DISABLE_UPDATE_CHECK="1",
        KERAS_BACKEND="tensorflow",
        # One seed gives one model hash only while the kernels and their order of summing stay the same.
        TF_ENABLE_ONEDNN_OPTS="0",
        TF_NUM_INTRAOP_THREADS="1",
        OPENBLAS_NUM_THREADS="1",
        CUDA_VISIBLE_DEVICES="-1",
    )
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("FLWR_LOG_LEVEL", "ERROR")
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1, user_api="blas")


@contextmanager
def keeping_recursion_limit() -> Iterator[None]:
    """Undo what the imports in the block do to Python's recursion limit."""
    limit = sys.getrecursionlimit()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)

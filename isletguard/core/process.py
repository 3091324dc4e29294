"""Process-wide settings for Flower, TensorFlow and BLAS. Entry points apply them; importing never does."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


def configure_process() -> None:
    """Switch Flower's telemetry off, keep loopback from proxies, and make training reproducible on the CPU.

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
    _exempt_loopback_from_proxies()
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1, user_api="blas")


def _exempt_loopback_from_proxies() -> None:
    """Add loopback to the hosts that are reached directly. Neither httpx nor requests does so itself."""
    if not any(os.environ.get(name) or os.environ.get(name.upper()) for name in _PROXY_VARIABLES):
        return
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if listed != "*":
        hosts = ",".join(dict.fromkeys([*filter(None, listed.split(",")), "127.0.0.1", "localhost", "::1"]))
        os.environ.update(no_proxy=hosts, NO_PROXY=hosts)


@contextmanager
def keeping_recursion_limit() -> Iterator[None]:
    """Undo what the imports in the block do to Python's recursion limit."""
    limit = sys.getrecursionlimit()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)

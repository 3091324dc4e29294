"""Measurements behind the figures in the docs. Run one with `python -m benchmarks.NAME`."""

from isletguard.core.process import configure_process

configure_process()

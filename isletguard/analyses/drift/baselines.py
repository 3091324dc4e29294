"""Lists our drift detector beside River's, each with its default settings and fed the same disagreements."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from river.drift import ADWIN, PageHinkley
from river.drift.binary import DDM

from isletguard.monitor.drift import DriftDetector


class _Ours:
    """Gives our detector the interface of River's."""

    def __init__(self) -> None:
        self._detector, self.drift_detected = DriftDetector(), False

    def update(self, disagreed: bool) -> None:
        self.drift_detected = self._detector.update(disagreed, False) is not None


DETECTORS: dict[str, Callable[[], Any]] = {
    "isletguard": _Ours,
    "page_hinkley": partial(PageHinkley, mode="up"),  # the paper's test, with nothing added
    "adwin": ADWIN,
    "ddm": DDM,
}


def signal_rows(detector: Any, disagreements: Iterable[bool]) -> list[int]:
    """Feed the disagreements to a detector, and return the rows at which it signals drift."""
    rows = []
    for row, disagreed in enumerate(disagreements):
        detector.update(disagreed)
        if detector.drift_detected:
            rows.append(row)
    return rows

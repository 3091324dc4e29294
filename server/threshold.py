"""Chooses the detector's threshold from the devices' counts, so that no one device decides it."""

import logging
from collections.abc import Mapping

import numpy as np

from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.messages import Sweep

MAX_SHIFT = 3.0  # in logits
_log = logging.getLogger(__name__)


def choose_threshold(design: DetectorSpec, sweeps: Mapping[str, Sweep], tolerated: int) -> float:
    """Return the alert threshold, in logits, that the design chooses from the devices' summed counts.

    Up to `tolerated` devices are left out, and never half of them, if each alone moves it by over MAX_SHIFT.
    A device that reports false alerts at every threshold could otherwise silence the detector for all.
    """
    counts = {name: np.array(sweep.counts) for name, sweep in sweeps.items()}

    def chosen(total: np.ndarray) -> float:
        return float(THRESHOLDS[design.choose_threshold(total)])

    for _ in range(min(tolerated, (len(counts) - 1) // 2)):
        total = np.sum(list(counts.values()), axis=0)
        shift, name = max((abs(chosen(total - own) - chosen(total)), name) for name, own in counts.items())
        if shift <= MAX_SHIFT:
            break
        _log.warning("%s alone would move the threshold by %.1f, so its counts are left out", name, shift)
        del counts[name]
    return round(chosen(np.sum(list(counts.values()), axis=0)), 6)

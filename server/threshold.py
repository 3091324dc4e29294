"""Chooses the detector's threshold from the devices' counts, so that no one device decides it."""

import logging
from collections.abc import Mapping

import numpy as np

from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.messages import Sweep

MAX_SHIFT, MAX_SHIFT_FROM_VOTE = 3.0, 1.5  # in logits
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


def choose_voted_threshold(design: DetectorSpec, total: Sweep, mean_vote: float) -> float:
    """Return the threshold that the design chooses from a sum of counts, if the devices' votes allow it.

    In private training no device's counts can be left out. Each also votes for the index that it would
    choose alone, which is proved to be in range, so one device of n moves the mean by under 16 / n logits.
    """
    voted = float(np.interp(mean_vote, np.arange(len(THRESHOLDS)), THRESHOLDS))
    allowed = np.flatnonzero(np.abs(THRESHOLDS - voted) <= MAX_SHIFT_FROM_VOTE)
    chosen = design.choose_threshold(np.array(total.counts))
    if chosen not in allowed:
        _log.warning(
            "The counts give the threshold %.1f; keeping it near the members' mean vote of %.1f",
            THRESHOLDS[chosen],
            voted,
        )
    return round(float(THRESHOLDS[np.clip(chosen, allowed[0], allowed[-1])]), 6)

"""Chooses the detector's threshold from the devices' counts, so that no one device decides it."""

import logging
from collections.abc import Mapping

import numpy as np

from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.messages import Sweep

MAX_SHIFT, MAX_SHIFT_FROM_VOTE = 3.0, 1.5  # in logits
_log = logging.getLogger(__name__)


def choose_thresholds(
    design: DetectorSpec, sweeps: Mapping[str, Sweep], tolerated: int
) -> tuple[float, float | None]:
    """Return the thresholds for alerts and for finger-sticks, from the devices' summed counts.

    Up to `tolerated` devices are left out, and never half of them, if each alone moves the first by over
    MAX_SHIFT. A device that reports false alerts at every threshold could otherwise silence the detector.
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
    total = np.sum(list(counts.values()), axis=0)
    return round(chosen(total), 6), design.choose_check_threshold(total)


def voted_threshold(mean_vote: float) -> float:
    """Return the threshold at a mean of indices in THRESHOLDS, or the nearer end if noise took it beyond."""
    return float(np.interp(mean_vote, np.arange(len(THRESHOLDS)), THRESHOLDS))


def choose_voted_thresholds(
    design: DetectorSpec, total: Sweep, mean_vote: float
) -> tuple[float, float | None]:
    """Return both thresholds from a sum of counts, keeping that for alerts near the devices' votes.

    In private training no device's counts can be left out. Each also votes for the index that it would
    choose alone, which is proved to be in range, so one device of n moves the mean by under 16 / n logits.
    """
    voted = voted_threshold(mean_vote)
    allowed = np.flatnonzero(np.abs(THRESHOLDS - voted) <= MAX_SHIFT_FROM_VOTE)
    chosen = design.choose_threshold(np.array(total.counts))
    if chosen not in allowed:
        _log.warning(
            "The counts give the threshold %.1f; keeping it near the members' mean vote of %.1f",
            THRESHOLDS[chosen],
            voted,
        )
    threshold = round(float(THRESHOLDS[np.clip(chosen, allowed[0], allowed[-1])]), 6)
    return threshold, design.choose_check_threshold(np.array(total.counts))

"""Puts the scores of unlike models on one scale: how seldom a normal row scores as high."""

import numpy as np

from isletguard.core.signals import Floats


def rarity(scores: Floats, normal_scores: Floats) -> Floats:
    """Return minus the logarithm of each score's conformal p-value among the normal scores.

    The normal rows must be new to the model.
    """
    as_high = len(normal_scores) - np.searchsorted(np.sort(normal_scores), scores)
    return -np.log((as_high + 1) / (len(normal_scores) + 1))


def limit(normal_scores: Floats, false_alarm_share: float) -> float:
    """Return the score that at most this share of the normal rows exceeds."""
    return float(np.quantile(normal_scores, 1 - false_alarm_share, method="higher"))

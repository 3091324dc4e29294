"""Classifies a stream in order, and retrains on a drift signal or by the calendar.

The drift test sees no true label. A retraining is given those of past rows only, and serves from the next.
"""

from dataclasses import dataclass

import numpy as np

from isletguard.analyses.drift.pair import FeatureRows, OpenSetRegression, Trees
from isletguard.core.signals import STEPS_PER_DAY, Flags
from isletguard.monitor.drift import Drift, DriftDetector

WEEK_ROWS = 7 * STEPS_PER_DAY


@dataclass(frozen=True)
class Labelling:
    """What the two classifiers said of each row, when it came."""

    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(cls, training: FeatureRows, watched: FeatureRows, seed: int) -> "Labelling":
        pair = Trees(training, seed), OpenSetRegression(training)
        return cls(*(each.predict(watched.features).astype(object) for each in pair))

    @property
    def disagreements(self) -> Flags:
        return self.first != self.second


def on_signal(
    training: FeatureRows, watched: FeatureRows, untouched: Labelling, seed: int
) -> tuple[Labelling, list[Drift], int]:
    """Each signal asks for the labels since its onset. Also gives the signals, and the rows labelled."""
    first, second = untouched.first.copy(), untouched.second.copy()
    labelled, drifts, detector = np.zeros(len(watched), bool), [], DriftDetector()
    for row in range(len(watched)):
        if drift := detector.update(first[row], second[row]):
            drifts.append(drift)
            labelled[drift.onset_row : row + 1] = True
            if row + 1 < len(watched):
                since = Labelling.of(training + watched[labelled], watched[row + 1 :], seed)
                first[row + 1 :], second[row + 1 :] = since.first, since.second
    return Labelling(first, second), drifts, int(labelled.sum())


def weekly(
    training: FeatureRows, watched: FeatureRows, untouched: Labelling, seed: int
) -> tuple[np.ndarray, range]:
    """The first classifier's labels if it learns all the past once a week, and the rows where it does."""
    first, starts = untouched.first.copy(), range(WEEK_ROWS, len(watched), WEEK_ROWS)
    for start in starts:
        week = slice(start, start + WEEK_ROWS)
        first[week] = Trees(training + watched[:start], seed).predict(watched.features[week])
    return first, starts

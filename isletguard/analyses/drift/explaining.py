"""Says what lies behind a signal, from the contingency table of Mahdi et al. (their Table 2)."""

from collections import Counter

import numpy as np

from isletguard.analyses.drift.results import Disagreement, DriftSignal
from isletguard.core.signals import Integers
from isletguard.monitor.drift import Drift

_LONGEST_LABEL = 40


def commonest(first: np.ndarray, second: np.ndarray, count: int) -> list[Disagreement]:
    """Return the `count` pairs of different labels that the two classifiers give most often."""
    differ = first != second
    cells = Counter(zip(first[differ].tolist(), second[differ].tolist(), strict=True))
    return [
        Disagreement(first=one[:_LONGEST_LABEL], second=other[:_LONGEST_LABEL], rows=rows)
        for (one, other), rows in cells.most_common(count)
    ]


def explain(drift: Drift, first: np.ndarray, second: np.ndarray, rows: Integers) -> DriftSignal:
    """Describe a drift signal by its rows and its commonest disagreement.

    The labels are those that the detector was given, and `rows` are their indices in the stream.
    """
    since = slice(drift.onset_row, drift.row + 1)
    return DriftSignal(
        row=int(rows[drift.row]),
        onset_row=int(rows[drift.onset_row]),
        usual=drift.usual,
        recent=drift.recent,
        commonest=commonest(first[since], second[since], 1)[0],
    )

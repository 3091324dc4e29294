"""Defines our own classifier: a forest for known attacks, and the distance from normal rows for new ones.

benchmarks/choose_classifier.py chose its parts and its limit, on attack types held out of KDDTrain+.
"""

import math
from typing import Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import NearestNeighbors

from isletguard.analyses.classifiers.rarity import limit, rarity
from isletguard.core.seeds import stream
from isletguard.core.signals import Flags, Floats

FALSE_ALARM_SHARE = 0.05
CALIBRATION_SHARE = 0.2  # of normal rows, which neither part learns
REFERENCE_ROWS, NEIGHBOURS = 10_000, 10
FOREST = {"n_estimators": 100, "min_samples_leaf": 3, "bootstrap": True, "max_samples": 0.3}


class Hybrid:
    """Combines a random forest with a nearest-neighbour novelty score, behind scikit-learn's interface."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def fit(self, rows: Floats, malicious: Flags) -> Self:
        """Train both parts, and set the limit on normal rows that neither has seen."""
        normal = stream(self._seed, "calibration").permutation(np.flatnonzero(~malicious))
        aside, learnt = np.split(normal, [math.ceil(CALIBRATION_SHARE * len(normal))])
        self._forest = RandomForestClassifier(**FOREST, random_state=self._seed)
        self._forest.fit(np.delete(rows, aside, axis=0), np.delete(malicious, aside))
        self._neighbours = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(learnt)))
        self._neighbours.fit(rows[learnt[:REFERENCE_ROWS]])
        self._usual = self._scores(rows[aside])
        self._limit = limit(self._joined(self._usual), FALSE_ALARM_SHARE)
        return self

    def decision_function(self, rows: Floats) -> Floats:
        """Return a score for each row, which is above zero for an attack."""
        return self._joined(self._scores(rows)) - self._limit

    def _scores(self, rows: Floats) -> list[Floats]:
        return [self._forest.predict_proba(rows)[:, 1], self._neighbours.kneighbors(rows)[0].mean(axis=1)]

    def _joined(self, scores: list[Floats]) -> Floats:
        """Combine the two parts' p-values by Fisher's method."""
        return np.sum([rarity(*pair) for pair in zip(scores, self._usual, strict=True)], axis=0)

"""Defines the drift experiment's two classifiers, which name each step's attack from the detector's features.

Two learners trained on the same labels tend to give a new attack the same wrong name, and then nothing
shows. So the second one refuses to name a step unlike any that it was trained on.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from isletguard.analyses.drift.streams import Labelled
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor
from isletguard.fl.examples import Predictor

UNFAMILIAR = "unfamiliar"
_MARGIN = 0.05  # of a feature's range in training, on either side
_STRIDE = 2  # neighbouring steps are so alike that every other one is enough to learn from


@dataclass(frozen=True)
class FeatureRows:
    """Holds the default detector's features at each step of a recording, with the step's label."""

    features: Floats  # (step, feature), each from its own step and earlier ones
    labels: np.ndarray

    @classmethod
    def of(cls, recording: Labelled, calibration: Calibration, estimator: Predictor) -> "FeatureRows":
        """Extract the features of a labelled recording."""
        seen = FeatureExtractor(calibration, estimator).observe(recording.signals[None])
        return cls(seen.features[0, ..., -1].astype(float), recording.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> "FeatureRows":
        return FeatureRows(self.features[index], self.labels[index])

    def __add__(self, other: "FeatureRows") -> "FeatureRows":
        return FeatureRows(np.vstack([self.features, other.features]), np.append(self.labels, other.labels))


class Trees:
    """Classifies with extremely randomised trees. It is the first classifier, whose accuracy counts."""

    def __init__(self, rows: FeatureRows, seed: int) -> None:
        state = int(stream(seed, "drift trees").integers(2**31))
        self._model = ExtraTreesClassifier(30, min_samples_leaf=2, random_state=state)
        self._model.fit(rows.features[::_STRIDE], rows.labels[::_STRIDE])

    def predict(self, features: Floats) -> np.ndarray:
        """Return a label for each row."""
        return self._model.predict(features)


class OpenSetRegression:
    """Classifies by logistic regression, as the second classifier."""

    def __init__(self, rows: FeatureRows) -> None:
        self._model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
        # From 1.10 on, scikit-learn asks for `alpha` in place of `C`, but 1.9 has none.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            self._model.fit(rows.features[::_STRIDE], rows.labels[::_STRIDE])
        classes = [rows.features[rows.labels == label] for label in self._model.classes_]
        least, most = (np.array([end(each, axis=0) for each in classes]) for end in (np.min, np.max))
        self._middle, self._reach = (least + most) / 2, (0.5 + _MARGIN) * (most - least) + 1e-3

    def predict(self, features: Floats) -> np.ndarray:
        """Return a label for each row, or UNFAMILIAR where a feature is outside that label's range."""
        named = self._model.predict_proba(features).argmax(axis=1)
        outside = (np.abs(features - self._middle[named]) > self._reach[named]).any(axis=1)
        return np.where(outside, UNFAMILIAR, self._model.classes_[named])

"""Turns all that a run's second tier reads into rows, with one column for each step and feature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from isletguard.analyses.classifiers.rows import LabelledRows
from isletguard.clients.storage import DeviceFolder
from isletguard.core.seeds import stream
from isletguard.core.signals import Floats
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Examples, Predictor

_NORMAL, _ATTACK = "normal", "attack"


@dataclass(frozen=True)
class Windows:
    """Draws rows from one device's windows.

    Its spans were cut by time, so no test window shares a step with a training window.
    """

    device: DeviceFolder
    design: DetectorSpec
    estimator: Predictor
    seed: int

    def training(self, count: int) -> LabelledRows:
        """Draw training rows as the device drew them for the run's classifier, round after round."""
        dataset, rng = self.device.dataset(self.design, self.seed), self._rng("training")
        rounds: list[Examples] = []
        while sum(map(len, rounds)) < count:
            rounds.append(dataset.training(self.estimator, rng))
        return _unnamed(Examples.joined(rounds)).sample(count, rng)

    def test(self, count: int) -> LabelledRows:
        """Draw rows evenly from every watched step of the test span, an attack's faint first ones too."""
        spans, therapy = self.device.spans(self.design), self.device.profile().therapy
        parts = [
            _rows(windows, np.where(kinds == "", _NORMAL, kinds))
            for windows, kinds in self.design.test_windows(spans, therapy, self.estimator, self._rng)
        ]
        return LabelledRows.joined(parts).sample(count, self._rng("test"))

    def _rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, "windows", purpose, self.device.folder.name)


def _unnamed(examples: Examples) -> LabelledRows:
    return _rows(examples.windows, np.where(examples.targets[:, 0] == 1, _ATTACK, _NORMAL))


def _rows(windows: Floats, labels: np.ndarray) -> LabelledRows:
    flat = windows.reshape(len(windows), windows.shape[1] * windows.shape[2]).astype(np.float32)
    return LabelledRows(pd.DataFrame(flat), labels.astype(object), labels != _NORMAL)
